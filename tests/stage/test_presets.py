"""Vehicle presets, as an artist overrides them."""

from dataclasses import replace

import pytest
from pxr import Usd

from real2sim import (
    InputError,
    Move,
    SceneStage,
    SetMaterial,
    TuneMaterial,
    Vector,
    edit_scene,
    material_preset,
)
from real2sim.physics.building import actor_structure
from real2sim.scene.materials import tuned
from real2sim.stage.presets import PRESETS, usual_material, write_preset


@pytest.mark.parametrize(
    ("label", "size", "preset"),
    [
        ("car", (4.6, 1.8, 1.4), "sedan"),
        ("car", (4.7, 1.9, 1.75), "suv"),
        ("van", (5.0, 1.9, 2.1), "van"),
        ("bus", (11.0, 2.5, 3.1), "truck"),
        ("pedestrian", (0.6, 0.6, 1.8), "rigid"),
    ],
)
def test_class_and_size_choose_the_preset(label, size, preset):
    assert usual_material(label, size).name == preset


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_its_file_and_an_actor(name, scene_file):
    material = tuned(material_preset(name), {"friction": 0.77})
    write_preset(material, path := scene_file.with_name("mine.usda"))
    layer = edit_scene(scene_file, [SetMaterial("car_1", material_preset(path))], path.with_name("edit.usda"))
    assert SceneStage.open(layer).actor("car_1").material() == material


def test_a_zone_and_a_mass_are_overridden_in_any_usd_tool(scene_file):
    layer = edit_scene(scene_file, [Move("car_1", Vector())], scene_file.with_name("edit.usda"))
    stage = Usd.Stage.Open(str(layer))
    stage.GetAttributeAtPath("/World/Actors/car_1/Materials/Doors.real2sim:yieldStress").Set(9e4)
    stage.GetAttributeAtPath("/World/Actors/car_1.physics:mass").Set(1234)
    stage.Save()
    car = SceneStage.open(layer).actor("car_1")
    assert car.material() == replace(
        tuned(material_preset("sedan"), {"yield_stress": 9e4}, "doors"), mass=1234
    )
    assert actor_structure(car, 0.0, 0.3).mass == pytest.approx(1234)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (TuneMaterial("car_1", {"yield_stress": 1e5}), "name a zone"),
        (TuneMaterial("car_1", {"yield_stress": 1e5}, "boot"), "zone 'boot': choose one of front"),
        (TuneMaterial("car_1", {"poissons_ratio": 0.5}, "front"), "Poisson's ratio 0.5"),
        (TuneMaterial("pedestrian_2", {"density": 9}, "front"), "rigid has no zones"),
    ],
)
def test_an_impossible_change_is_named(edit, cause, scene_file):
    with pytest.raises(InputError, match=cause):
        edit_scene(scene_file, [edit], scene_file.with_name("edit.usda"))
