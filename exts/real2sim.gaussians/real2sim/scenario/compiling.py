"""A scenario as a layer to open, without running any sensor."""

from pathlib import Path

from real2sim.compute.devices import Device
from real2sim.scenario.document import Scenario, as_scenario, scenes_of
from real2sim.scenario.format import BuiltIn
from real2sim.scenario.loop.episode import Episode
from real2sim.scenario.loop.observation import Observer
from real2sim.scenario.policies.replay import replay
from real2sim.scenario.results.layers import write_paths
from real2sim.scenario.sweeps.plan import drawn_values
from real2sim.scenario.venue.venue import Venue
from real2sim.stage.layers import check_layer_output
from real2sim.stage.read import SceneStage
from real2sim.support.errors import InputError


def compile_scenario(
    scenario: Scenario | Path | str,
    output: Path | str,
    *,
    scene: Path | str | None = None,
    seed: int = 0,
    device: Device | str = Device.AUTO,
) -> Path:
    """Write the layer `output`: the edits, weather, rig, road map and cast, and a chase camera.

    Everyone has the way that they take when the policy is `replay`, as time samples. Nothing is dented until
    the layer is simulated. `seed` draws the values of a sweep.
    """
    scenario, output = as_scenario(scenario), Path(output)
    chosen = Path(scene).absolute() if scene else scenes_of(scenario)[0]
    check_layer_output(SceneStage.open(chosen), output, arrays=True)
    scenario = scenario.changed(drawn_values(scenario, seed) | {"sweep": None, "scene": [chosen]})
    episode = Episode(Venue(scenario, chosen, device), scenario, seed)
    observer = Observer(episode, fast=True)
    while not episode.done:
        episode.order(replay(observer.observe()))
        episode.step()
    if not episode.glances:
        raise InputError(f"{scenario._source}: the ego starts outside the observed part of {chosen}")
    write_paths(episode, output, BuiltIn.REPLAY.value)
    return output
