"""What a baked layer holds, read with usd-core alone wherever a host would."""

import shutil

import numpy as np
import pytest
from pxr import Gf, Sdf, Usd, UsdGeom

from real2sim import (
    AddWall,
    Duplicate,
    Material,
    Move,
    Rotate,
    SceneStage,
    SetMaterial,
    SetVelocity,
    Vector,
    edit_scene,
)
from real2sim.physics.run import staged_run
from real2sim.physics.simulate import simulate_scene
from real2sim.physics.skin import FOLD_HEIGHT
from real2sim.scene.poses import transform_points
from real2sim.stage.schema import BAKE_KEY
from real2sim.stage.shapes import read_dents
from real2sim.stage.splats import HARMONICS
from real2sim.stage.write import write_scene
from tests.scenes import FRAME_TIMES, box_actor, small_scene, straight_path

SIZE = (2.4, 1.2, 0.9)
START, DURATION = 0.25, 0.3
BODY = "/World/Actors/car_0/Body"


def crash_edits(name="car_0"):
    return [
        SetMaterial(name, Material.preset("foam")),
        SetVelocity(name, Vector(forward=12), time=START),
        AddWall(Vector(forward=0.6), actor=name, time=START, degrees=20),
    ]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The car's track ends during the crash."""
    car = box_actor("car", "0", SIZE, straight_path((5, 0, 0), 4, 10, FRAME_TIMES[:5]))
    write_scene(small_scene([car]), path := tmp_path_factory.mktemp("bake") / "scene.usdz")
    return path


@pytest.fixture(scope="module")
def edited(scene):
    return edit_scene(scene, crash_edits(), scene.with_name("edits.usda"))


@pytest.fixture(scope="module")
def crash(edited):
    return simulate_scene(edited, edited.with_name("crash.usda"), start=START, duration=DURATION)


def means_in_world(layer, time_s):
    scene = SceneStage.open(layer)
    actor = scene.actor("car_0")
    return transform_points(actor.world_from_body(time_s), actor.gaussians(time_s).means)


def gaps_to_the_wall(layer, time_s):
    wall = SceneStage.open(layer).snapshot(time_s).parts[-1]
    ahead = transform_points(np.linalg.inv(wall.world_from_local), means_in_world(layer, time_s))[:, 0]
    return -ahead * np.sign(-ahead.mean()) - wall.gaussians.means[:, 0].max()


def test_the_layer_opens_on_its_own_wherever_its_folder_goes(crash, tmp_path):
    folder = shutil.copytree(crash.layer.parent, tmp_path / "moved")
    stage = Usd.Stage.Open(str(folder / "crash.usda"))
    assert not stage.GetCompositionErrors()
    assert (UsdGeom.GetStageUpAxis(stage), UsdGeom.GetStageMetersPerUnit(stage)) == ("Z", 1.0)
    assert stage.GetRootLayer().customLayerData[BAKE_KEY]["start"] == START
    assert stage.GetPrimAtPath(f"{BODY}/Splats").GetAttribute("positions").GetNumTimeSamples() > 4


def test_only_the_body_and_below_are_written_and_all_that_shows_is_standard(crash):
    def attributes(path):
        layer, found = Sdf.Layer.FindOrOpen(str(path)), []
        layer.Traverse("/", found.append)
        return {str(path).removeprefix(BODY) for path in found if path.IsPropertyPath()}

    body = {
        ".xformOp:translate",
        ".xformOp:orient",
        ".xformOpOrder",
        ".visibility",
        ".real2sim:dents",
        ".real2sim:dentLattice",
    }
    splats = {f"/Splats.{name}" for name in ("positions", "scales", "orientations", "extent", HARMONICS)}
    assert attributes(crash.layer.with_suffix(".usdc")) == body | splats | {"/Proxy.points", "/Proxy.extent"}
    assert not attributes(crash.layer)
    assert SceneStage.open(crash.layer).stale_bake() is None


@pytest.mark.parametrize(
    "change",
    [
        None,
        Move("car_0", Vector(left=0.01)),
        SetMaterial("car_0", Material()),
        SetVelocity("car_0", Vector(forward=3)),
        Duplicate("car_0"),
        AddWall(Vector(x=9)),
    ],
)
def test_a_bake_goes_stale_when_the_layer_under_it_is_written_again(change, crash, tmp_path):
    folder = shutil.copytree(crash.layer.parent, tmp_path / "moved")
    edit_scene(folder / "scene.usdz", [*crash_edits(), *filter(None, [change])], folder / "edits.usda")
    assert bool(SceneStage.open(folder / "crash.usda").stale_bake()) == bool(change)


def test_a_bake_goes_stale_when_a_group_of_walls_is_switched_off_but_not_for_a_camera(crash):
    scene = SceneStage.open(crash.layer)
    scene.stage.SetEditTarget(scene.stage.GetSessionLayer())
    UsdGeom.Camera.Define(scene.stage, "/World/Shot")
    assert scene.stale_bake() is None
    scene.stage.GetPrimAtPath("/World/Walls").SetActive(False)
    assert scene.stale_bake() == str(crash.layer)


def test_the_recording_plays_until_the_start_and_the_car_is_whole_until_the_blow(crash, edited):
    for time_s in (0.0, 0.15, 0.24, START):
        assert means_in_world(crash.layer, time_s) == pytest.approx(means_in_world(edited, time_s), abs=1e-5)
    scene = SceneStage.open(crash.layer)
    actor = scene.actor("car_0")
    just_before = crash.body("car_0").first_contact_time - 0.005
    assert actor.gaussians(just_before).means == pytest.approx(actor.gaussians(0).means, abs=1e-6)


def test_the_wreck_stays_after_its_track_has_ended(crash, edited):
    before, after = SceneStage.open(edited), SceneStage.open(crash.layer)
    assert not before.actor("car_0").visible(0.5)
    assert after.actor("car_0").visible(0.5)


def test_few_keys_give_the_shape_of_every_tick(crash, edited):
    run, baked = staged_run(SceneStage.open(edited), start=START, device="cpu"), SceneStage.open(crash.layer)
    body = run.world.participants[0].body
    while run.world.ticks < 60:
        run.run_to(run.world.ticks + 1)
        wanted = body.form.displacements[body.structure.solid.nearest]
        assert np.abs(read_dents(baked.actor("car_0"), run.world.time) - wanted).max() < 0.015
    assert body.form.deformation > 0.25
    assert baked.actor("car_0").splats[0].prim.GetAttribute("positions").GetNumTimeSamples() < 15


def test_quaternions_keep_their_sign_and_extents_and_proxy_follow(crash):
    stage = Usd.Stage.Open(str(crash.layer))
    splats, proxy = (stage.GetPrimAtPath(f"{BODY}/{name}") for name in ("Splats", "Proxy"))
    codes = splats.GetAttribute("orientations").GetTimeSamples()
    turns, means, extents = (
        np.array([splats.GetAttribute(name).Get(code) for code in codes])
        for name in ("orientations", "positions", "extent")
    )
    assert (turns[1:] * turns[:-1]).sum(axis=-1).min() > 0.5
    assert (means > extents[:, :1]).all() and (means < extents[:, 1:]).all()
    corners = np.array(proxy.GetAttribute("points").Get(codes[-1]))
    assert np.abs(corners - np.array(proxy.GetAttribute("points").Get(codes[0]))).max() > 0.1
    assert np.linalg.norm(corners[:, None] - means[-1], axis=-1).min(axis=1).max() < 2 * FOLD_HEIGHT


def test_the_gaussians_come_up_to_the_wall_and_not_through_it(crash):
    time_s = crash.body("car_0").first_contact_time + 0.0325
    assert gaps_to_the_wall(crash.layer, time_s).min() == pytest.approx(0, abs=0.04)


def test_a_centimetre_stage_with_y_up_gives_the_same_crash(scene, crash, tmp_path):
    stage = Usd.Stage.CreateNew(str(tmp_path / "host.usda"))
    UsdGeom.SetStageUpAxis(stage, "Y")
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    stage.SetTimeCodesPerSecond(24)
    stage.SetEndTimeCode(24)
    holder = UsdGeom.Xform.Define(stage, "/Set")
    holder.AddRotateXOp().Set(-90)
    holder.AddScaleOp().Set(Gf.Vec3f(100))
    stage.DefinePrim("/Set/Drive").GetReferences().AddReference(str(scene))
    stage.Save()
    edited = edit_scene(tmp_path / "host.usda", crash_edits(), tmp_path / "edits.usda")
    result = simulate_scene(edited, tmp_path / "crash.usda", start=START, duration=0.15)
    assert SceneStage.open(result.layer).stale_bake() is None
    for time_s in (0.1, 0.33, 0.4):
        assert means_in_world(result.layer, time_s) == pytest.approx(
            means_in_world(crash.layer, time_s), abs=0.01
        )


@pytest.mark.parametrize("scale", [(1, 1, 1), (1.3, -0.8, 1)])
def test_a_moved_turned_and_scaled_handle_crashes_where_it_stands(scale, scene, tmp_path):
    moves = [Move("car_0", Vector(left=2)), Rotate("car_0", 170, time=START)]
    stage = Usd.Stage.Open(str(moved := edit_scene(scene, moves, tmp_path / "moved.usda")))
    stage.GetPrimAtPath("/World/Actors/car_0").GetAttribute("xformOp:scale").Set(scale)
    stage.Save()
    edited = edit_scene(moved, crash_edits(), tmp_path / "edits.usda")
    result = simulate_scene(edited, tmp_path / "crash.usda", start=START, duration=0.15)
    assert means_in_world(result.layer, START) == pytest.approx(means_in_world(edited, START), abs=1e-4)
    assert gaps_to_the_wall(result.layer, 0.33).min() == pytest.approx(0, abs=0.04)


def test_an_instanced_actor_is_baked_too(scene, tmp_path):
    edited = edit_scene(scene, [AddWall(Vector(forward=0.1), actor="car_0")], tmp_path / "wall.usda")
    stage = Usd.Stage.CreateNew(str(tmp_path / "host.usda"))
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    drive = stage.DefinePrim("/Drive")
    drive.GetReferences().AddReference(str(edited))
    drive.SetInstanceable(True)
    stage.Save()
    result = simulate_scene(tmp_path / "host.usda", tmp_path / "crash.usda", duration=0.2)
    assert means_in_world(result.layer, 0.2)[:, 0].mean() < means_in_world(edited, 0.0)[:, 0].mean() + 0.1


def test_a_second_bake_carries_on_from_the_first_with_its_dents(crash, tmp_path):
    later = simulate_scene(crash.layer, tmp_path / "later.usda", start=START + DURATION, duration=0.6)
    body = later.body("car_0")
    assert body.initial_velocity[:2] == pytest.approx(crash.body("car_0").final_velocity[:2], abs=0.05)
    for time_s in (0.1, 0.31, START + DURATION):
        assert means_in_world(later.layer, time_s) == pytest.approx(
            means_in_world(crash.layer, time_s), abs=1e-4
        )
    scene = SceneStage.open(later.layer)
    assert scene.duration == pytest.approx(START + DURATION + 0.6)
    assert scene.stale_bake() is None
    first = SceneStage.open(crash.layer)
    dented = first.actor("car_0").gaussians(1.0).means
    assert scene.actor("car_0").gaussians(1.1).means == pytest.approx(dented, abs=0.02)


def test_simulating_again_after_the_wall_is_gone_leaves_no_old_dents(crash, tmp_path):
    stage = Usd.Stage.Open(str(edit_scene(crash.layer, [Move("car_0", Vector())], tmp_path / "edits.usda")))
    stage.GetPrimAtPath("/World/Walls").SetActive(False)
    stage.Save()
    result = simulate_scene(tmp_path / "edits.usda", tmp_path / "again.usda", start=START, duration=DURATION)
    scene = SceneStage.open(result.layer)
    actor = scene.actor("car_0")
    assert np.array_equal(actor.gaussians(0.5).means, actor.gaussians(0).means)
    assert result.body("car_0").final_speed == pytest.approx(12, abs=0.1)
