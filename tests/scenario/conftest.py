import pytest

from real2sim.stage.write import write_scene
from tests.scenario.street import Player, street


@pytest.fixture(scope="session")
def street_scene(tmp_path_factory):
    write_scene(street(), path := tmp_path_factory.mktemp("scenario") / "street.usdz")
    return path


@pytest.fixture(scope="session")
def play(street_scene):
    return Player(street_scene)
