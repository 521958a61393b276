"""Inserting actors from other files: where they stand, how they are lit, and the files that are written."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from pxr import Usd, UsdValidation

from real2sim import (
    Duplicate,
    InputError,
    Insert,
    Move,
    Remove,
    SceneStage,
    SetVelocity,
    Vector,
    edit_scene,
    open_renderer,
    simulate_scene,
)
from real2sim.assets.inserting.modelled import guessed_label
from real2sim.assets.package import package_actor
from real2sim.scene.gaussians import harmonics_from_colours
from real2sim.scene.lenses import Lens
from real2sim.stage.write import write_scene
from tests.assets.models import boxes, few_samples  # noqa: F401
from tests.scenes import SUN, blobs, road_of, scene_with_a_vehicle, small_scene, straight_path


@pytest.fixture
def cone(tmp_path):
    """A block, 1 m tall, with a brim."""
    return boxes(
        tmp_path / "Traffic cone.glb", [(-0.2, 0, -0.2), (0.2, 1, 0.2)], [(-0.4, 0.9, -0.4), (0.4, 1, 0.4)]
    )


@pytest.fixture
def half_shaded(tmp_path):
    """The sun is on the right, and from x = 20 on the road lies in blue shade."""
    places = np.mgrid[0:30:0.25, -6:6:0.25, :1].reshape(3, -1).T
    colours = np.where(places[:, :1] < 20, 0.46, (0.25, 0.275, 0.34))
    road = replace(blobs(places, (0, 0, 0)), harmonics=harmonics_from_colours(colours))
    road.scales[:] = 0.2, 0.2, 0.005
    write_scene(replace(small_scene([]), background=road, sun=SUN), tmp_path / "sunny.usdz")
    return tmp_path / "sunny.usdz"


def edited(scene, *edits, name="out.usda"):
    return SceneStage.open(edit_scene(scene, edits, scene.with_name(name)))


def place(actor):
    """x, y, z and the heading in degrees."""
    pose = actor.world_from_body(0.0)
    return (*pose[:3, 3], np.degrees(np.arctan2(pose[1, 0], pose[0, 0])))


def colour_of(actor, way, heights=(0.2, 0.5)):
    """Of the block's side that faces that way in the world."""
    gaussians, pose = actor.gaussians(0.0), actor.world_from_body(0.0)
    up = gaussians.means[:, 2]
    side = (gaussians.means @ pose[:3, :3].T @ way > 0.195) & (heights[0] < up) & (up < heights[1])
    return np.median(gaussians.colours()[side], axis=0)


def test_it_stands_on_the_road_from_the_ego_an_actor_or_the_origin(tmp_path, cone):
    scene = replace(small_scene(), road=road_of(lambda x, y: 0.05 * x), ego=straight_path((1, 0, 0.9), 3, 90))
    write_scene(scene, tmp_path / "hill.usdz")
    stage = edited(
        tmp_path / "hill.usdz",
        Insert(cone, Vector(forward=2, left=-9), time=1),
        Insert(cone, Vector(x=12, y=1, z=0.5), degrees=-30),
        Insert(cone, Vector(lengths=1), "car_1"),
    )
    expected = [(10, 5, 0.5, 90), (12, 1, 1.1, 60), (14 + 12**0.5, -2, 0.7 + 0.03**0.5, 30)]
    np.testing.assert_allclose([place(actor) for actor in stage.actors[3:]], expected, atol=1e-3)
    assert [(a.name, a.instance) for a in stage.actors[3:5]] == [("Traffic_cone", 4), ("Traffic_cone_2", 5)]


def test_it_is_upright_and_at_its_size_in_any_units(composer_file, cone):
    stage = edited(composer_file, Insert(cone, Vector(forward=6), size=0.7, name="c"))
    actor = stage.actor("c")
    np.testing.assert_allclose(
        actor.world_from_body(0.0)[:3], [(1, 0, 0, 6), (0, 1, 0, 0), (0, 0, 1, 0)], atol=1e-5
    )
    assert actor.size == pytest.approx((0.56, 0.56, 0.7), abs=1e-3)
    assert (actor.label, actor.material().mass) == ("cone", 4)


def test_a_mesh_is_lit_as_its_place_is(half_shaded, cone, monkeypatch):
    monkeypatch.setattr("real2sim.assets.meshes.sampling.SAMPLES", 300_000)
    stage = edited(half_shaded, Insert(cone, Vector(x=10), degrees=90), Insert(cone, Vector(x=25)))
    (sunny, shaded), left, right = stage.actors, (0, 1, 0), (0, -1, 0)
    assert (colour_of(sunny, right) > 1.3 * colour_of(sunny, left)).all()
    assert (colour_of(sunny, right, (0.8, 0.88)) < 0.8 * colour_of(sunny, right)).all(), "under its brim"
    assert colour_of(shaded, right) == pytest.approx(colour_of(shaded, left), abs=0.03)
    assert colour_of(shaded, right)[2] > 1.15 * colour_of(shaded, right)[0]
    assert colour_of(shaded, right)[1] < 0.7 * colour_of(sunny, right)[1]


def test_a_mesh_that_is_inside_out_is_lit_the_same(half_shaded, cone):
    mesh = trimesh.load(cone, force="mesh")
    mesh.invert()
    mesh.export(inverted := cone.with_name("inverted.glb"))
    right, wrong = edited(half_shaded, *(Insert(file, Vector(x=10)) for file in (cone, inverted))).actors
    assert colour_of(wrong, (0, -1, 0)) == pytest.approx(colour_of(right, (0, -1, 0)), abs=0.02)


def test_it_casts_a_shadow_from_the_sun_only_where_that_shines(half_shaded, cone):
    inserts = Insert(cone, Vector(x=10)), Insert(cone, Vector(x=25), name="shaded")
    stage = edited(half_shaded, *inserts, Duplicate("shaded", Vector(x=2)))
    shadows = [part.gaussians for part in stage.snapshot(0.0).parts if part.shadow]
    under, beside = (
        [discs.opacities[np.linalg.norm(discs.means[:, :2] - (0, y), axis=1).argmin()] for discs in shadows]
        for y in (0, 0.9)
    )
    assert min(under) > 0.3 and beside[0] > 0.15 and max(beside[1:]) < 0.05


def test_far_away_it_neither_swells_nor_fades(scene_file, cone, monkeypatch):
    monkeypatch.setattr("real2sim.assets.meshes.sampling.SAMPLES", 300_000)
    scene = small_scene([])
    camera = replace(scene.cameras[0], lens=Lens(400, 400, 720, 720, 200, 200))
    write_scene(replace(scene, cameras=(camera,)), scene_file)
    stage = edited(scene_file, Insert(cone, Vector(x=30, z=6), name="c"))
    frame = open_renderer("cpu").render(stage.snapshot(0.0), stage.view("front", 0.0), labels=True)
    mask = frame.instance == stage.actor("c").instance
    assert np.median(mask.sum(axis=1)[mask.any(axis=1)]) == pytest.approx(0.4 * 720 / 29.8, abs=2.5)
    assert np.median(frame.depth[mask]) == pytest.approx(29.8, abs=0.05)


def test_an_asset_of_a_mesh_is_lit_once_and_a_captured_actor_never(half_shaded, cone, tmp_path):
    asset = package_actor(cone, tmp_path / "asset.usdz")
    write_scene(scene_with_a_vehicle(), tmp_path / "other.usdz")
    first = edited(half_shaded, Insert(asset, Vector(x=10), name="c"), name="first.usda").actor("c")
    assert np.ptp(first.gaussians(0.0).colours()) > 0.2
    taken = ("first.usda", "c"), ("other.usdz", "van_0")
    stage = edited(half_shaded, *(Insert(tmp_path / file, Vector(x=25), actor=name) for file, name in taken))
    for file, name in taken:
        source, guest = SceneStage.open(tmp_path / file).actor(name), stage.actor(name)
        np.testing.assert_allclose(guest.gaussians(0.0).colours(), source.gaussians(0.0).colours(), atol=1e-5)
        assert (guest.material(), guest.label) == (source.material(), source.label)
    assert stage.actor("van_0").bodywork()


@pytest.mark.parametrize("side", [1, -1])
def test_a_person_who_was_modelled_sideways_faces_forward(scene_file, side):
    body, feet = (
        [(-0.1, 0, -0.25), (0.1, 1.75, 0.25)],
        np.sort([(0, 0, -0.2), (0.3 * side, 0.06, 0.2)], axis=0),
    )
    actor = edited(
        scene_file, Insert(boxes(scene_file.with_name("oldMan.obj"), body, feet), Vector(x=5))
    ).actors[-1]
    means = actor.gaussians(0.0).means
    assert actor.size == pytest.approx((0.4, 0.5, 1.75), abs=1e-3) and actor.material().mass == 75
    assert means[means[:, 0] > 0.1, 2].max() < 0.07


def test_a_class_is_read_from_whole_words():
    names = "CesiumMan", "traffic_cone-2", "SUV", "manhole", "scarf"
    assert [*map(guessed_label, names)] == ["pedestrian", "cone", "car", None, None]


def test_the_layer_moves_with_its_files_and_later_edits_name_the_actor(scene_file, cone, tmp_path):
    (folder := tmp_path / "before").mkdir()
    edits = (
        Insert(cone, Vector(x=5), name="a"),
        Duplicate("a", Vector(y=2), "b"),
        Move("b", Vector(x=1)),
        Remove("a"),
    )
    edit_scene(shutil.move(scene_file, folder), edits, folder / "out.usda")
    cone.unlink()
    moved = folder.rename(tmp_path / "after") / "out.usda"
    copy = SceneStage.open(moved).actor("b")
    assert (
        place(copy) == pytest.approx((6, 2, 0, 0), abs=1e-5)
        and copy.instance == 5
        and len(copy.gaussians(0.0))
    )
    assert len(list(moved.with_suffix(".assets").iterdir())) == 1
    validators = UsdValidation.ValidationContext(UsdValidation.ValidationRegistry().GetOrLoadAllValidators())
    assert not [error.GetMessage() for error in validators.Validate(Usd.Stage.Open(str(moved)))]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "van_0"}, "already in use"),
        ({"near": "van_9"}, "no actor named 'van_9'"),
        ({"at": Vector(lengths=1)}, "needs near="),
        ({"up": "w"}, "up axis"),
        ({"file": "absent.glb"}, "no such file"),
    ],
)
def test_a_refusal_writes_nothing(scene_file, cone, tmp_path, options, message):
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=message):
        edited(scene_file, Insert(cone), replace(Insert(cone), **options))
    assert set(tmp_path.iterdir()) == before


def test_a_mesh_in_other_units_needs_a_size(scene_file):
    with pytest.raises(InputError, match="would be 175 m long; give its size="):
        edited(scene_file, Insert(boxes(scene_file.with_name("man.obj"), [(0, 0, 0), (50, 175, 30)])))


def test_a_van_knocks_it_away(scene_file, cone):
    edited(
        scene_file,
        Insert(cone, Vector(forward=3), "van_0", name="c"),
        SetVelocity("van_0", Vector(forward=8)),
    )
    crash = scene_file.with_name("crash.usda")
    simulate_scene(scene_file.with_name("out.usda"), crash, duration=0.2, cell=0.4, device="cpu")
    assert SceneStage.open(crash).actor("c").world_from_body(0.2)[0, 3] > 13.8
