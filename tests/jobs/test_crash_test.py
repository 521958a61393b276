"""`crash-test` and `calibrate`, from the command line."""

import json

import pytest
from PIL import Image

from real2sim import SceneStage
from real2sim.cli.main import main
from real2sim.stage.shapes import read_dents


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(words):
        status, printed = main([*words.split(), "--cell", "0.4", "--json"]), capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return command


def test_a_calibrated_preset_crushes_as_was_wanted(run, tmp_path):
    run("calibrate --vehicle van --mass 2500 --speed 12 --crush 0.35 -o stiff.usda")
    result = run("crash-test --vehicle stiff.usda --speed 12 -o test")
    assert (result["mass"], result["simulated"]["crush"]) == pytest.approx((2500, 0.35), rel=0.02)
    scene = SceneStage.open(result["layer"])
    assert read_dents(scene.actors[0], 1.0)[..., 0].min() < -0.2 and scene.stale_bake() is None

    plain = Image.open(tmp_path / "test/pulse.png").tobytes()
    again = run("crash-test --vehicle stiff.usda --measured test/pulse.csv -o again")
    assert again["speed"] == pytest.approx(12, abs=0.02) and again["rms"] < 0.05
    assert Image.open(tmp_path / "again/pulse.png").tobytes() != plain


def test_a_scenes_actor_is_tested_with_its_own_mass(run, scene_file):
    result = run(f"crash-test --vehicle van_0 --scene {scene_file} -o test")
    van = SceneStage.open(scene_file).actor("van_0")
    assert result["mass"] == pytest.approx(van.material().nominal_mass(van.size), rel=0.01)
    assert 0.3 < result["simulated"]["crush"] < 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("crash-test --vehicle limousine -o out", "choose one of sedan"),
        ("crash-test --vehicle sedan --speed 900 -o out", "speed 900: must be from"),
        ("crash-test --vehicle sedan --measured missing.csv -o out", "missing.csv"),
        ("crash-test --mass 1.7 -o out", "mass 1.7: a vehicle's is at least 50, in kg"),
        ("calibrate -o out.usda", "either a measured pulse or a wanted crush"),
        ("calibrate --crush 4 -o out.usda", "a third of the length"),
        ("calibrate --vehicle jelly --crush 0.5 -o out.usda", "has no zones"),
    ],
)
def test_a_slip_is_named_and_nothing_is_written(words, cause, run, tmp_path):
    assert cause in run(words) and not list(tmp_path.iterdir())
