"""The delegate's outputs, against the library's own render and against the scene's geometry."""

from dataclasses import replace

import numpy as np
import pytest
from pxr import Gf, Sdf, Usd, UsdGeom
from scipy.spatial.transform import Rotation

from real2sim import AddWall, Duplicate, SceneStage, Vector, edit_scene
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid
from real2sim.stage.write import write_scene
from tests.hydra.host import FRONT, SIZE, VAN, CameraUtil, Host, expected, psnr
from tests.scenes import scene_with_a_vehicle

SPLATS = f"{VAN}/Body/Splats"


def test_it_follows_time_forward_and_back(scene_file):
    host = Host(scene_file)
    for time_s in (0.0, 0.45, 1.0, 0.45, 0.1):
        assert psnr(host.draw(time_s), expected(host.stage, time_s).rgb) > 60
        assert (host.rgba()[..., 3] == 255).all()
        assert ("/World/Actors/pedestrian_2/Body/Splats" in host.prims()) == (time_s == 0.45)


def test_a_vehicles_shadow_and_recorded_light_are_the_librarys(tmp_path):
    scene = scene_with_a_vehicle()
    askew = scene.cameras[0].ego_from_camera @ rigid(Rotation.from_rotvec((0.0071, 0.0113, 0)))
    camera = replace(scene.cameras[0], lens=Lens(*SIZE, 120.0, 120.0, 83.25, 41.5), ego_from_camera=askew)
    write_scene(replace(scene, cameras=(camera,)), tmp_path / "scene.usdz")
    host = Host(
        edit_scene(tmp_path / "scene.usdz", [Duplicate("van_0", Vector(left=3.5))], tmp_path / "e.usda")
    )
    assert psnr(host.draw(0.45), expected(host.stage, 0.45).rgb) > 60
    assert not any(path.endswith("Shadow") for path in np.unique(host.prims()))


def test_depth_unprojects_onto_the_scene(scene_file):
    host = Host(scene_file)
    frustum = host.look_from(FRONT, 0.0)
    host.draw()
    depth = host.read("depth", np.float32)
    stage_from_clip = (frustum.ComputeViewMatrix() * frustum.ComputeProjectionMatrix()).GetInverse()

    def point(x, y):
        clip = 2 * (x + 0.5) / SIZE[0] - 1, 1 - 2 * (y + 0.5) / SIZE[1], 2 * float(depth[y, x]) - 1
        return stage_from_clip.Transform(Gf.Vec3d(*clip))

    assert 10 - 4.4 / 2 < point(83, 50)[0] < 8.2  # A little of its inside shows through its back.
    assert depth[2, 2] == 1
    metres = expected(host.stage).depth
    assert ((depth < 1) == (metres > 0)).mean() > 0.999
    for x, y in ((83, 50), (30, 70), (120, 50)):
        assert frustum.ComputeViewDirection() * (point(x, y) - frustum.position) == pytest.approx(
            metres[y, x], abs=0.001
        )


def test_prim_ids_name_what_is_at_each_pixel(scene_file):
    host = Host(scene_file)
    host.draw(0.45)
    prims, instances = host.prims(), expected(host.stage, 0.45).instance
    for actor in SceneStage(host.stage).actors:
        ours, theirs = prims == f"{actor.path}/Body/Splats", instances == actor.instance
        assert (ours & theirs).sum() > 0.95 * (ours | theirs).sum()
    assert (prims[85, 10], prims[2, 2]) == ("/World/Background", "")


def test_a_scene_in_a_stage_of_other_units_with_instances(composer_file):
    stage = Usd.Stage.Open(str(composer_file))
    wall = UsdGeom.Cube.Define(stage, "/Set/Wall")
    wall.GetPrim().AddAppliedSchema("PhysicsCollisionAPI")
    wall.CreateSizeAttr(150)
    wall.AddTranslateOp().Set((1200, 75, -400))
    camera = "/Set/Drive/Ego/front"
    host = Host(stage)
    for time_s in (0.0, 0.45):
        # Hydra has no camera for one that is inside an instance, so this one stands in its place.
        lens = UsdGeom.Camera.Get(stage, camera).GetCamera(host.time_code(time_s))
        lens.clippingRange = Gf.Range1f(20, 1e6)
        lens.transform = lens.transform.RemoveScaleShear()
        UsdGeom.Camera.Define(stage, "/Camera").SetFromCamera(lens)
        host.engine.SetCameraPath("/Camera")
        host.engine.SetRendererAov("color")
        frame = expected(stage, time_s, "/Camera")
        assert psnr(host.draw(time_s), frame.rgb) > 50
        prims = host.prims()
        assert "/Set/Wall" in prims
        assert np.mean((prims == "/Set/Drive/Actors/van_0/Body/Splats") == (frame.instance == 1)) > 0.998
        host.engine.SetRendererAov("cameraDepth")
        host.render(time_s)
        assert np.isclose(host.read("cameraDepth", np.float32), 100 * frame.depth, atol=1).mean() > 0.999


def test_a_scaled_rig_camera_and_a_wall_in_a_centimetre_stage(scene_file):
    edit_scene(scene_file, [AddWall(Vector(x=9, y=3), width=2)], scene_file.with_name("wall.usda"))
    stage = Usd.Stage.CreateNew(str(scene_file.with_name("set.usda")))
    drive = UsdGeom.Xform.Define(stage, "/World")
    drive.GetPrim().GetReferences().AddReference("./wall.usda")
    drive.AddRotateXOp().Set(-90)
    drive.AddScaleOp().Set(Gf.Vec3f(100))
    host, metric = Host(stage), Host(scene_file.with_name("wall.usda"))
    assert psnr(host.draw(0.45), metric.draw(0.45)) > 50
    assert any("Walls" in path for path in np.unique(host.prims()))
    assert (
        np.isclose(host.read("depth", np.float32), metric.read("depth", np.float32), atol=1e-4).mean() > 0.999
    )


def test_a_layer_that_states_no_units_has_those_of_its_scene(scene_file):
    stage = Usd.Stage.CreateNew(str(scene_file.with_name("over.usda")))
    stage.GetRootLayer().subLayerPaths.append("./scene.usdz")
    assert psnr(Host(stage).draw(0.45), Host(scene_file).draw(0.45)) > 50


def test_instances_of_one_actor_are_drawn_and_picked_apart(scene_file):
    stage = Usd.Stage.Open(str(scene_file))
    stage.SetEditTarget(stage.GetSessionLayer())
    for name, y in (("left", 3.0), ("right", -2.5)):
        copy = stage.DefinePrim(f"/World/Actors/{name}")
        copy.GetReferences().AddReference(str(scene_file), VAN)
        copy.SetInstanceable(True)
        copy.GetAttribute("xformOp:translate").Set((9, y, 0))
    host = Host(stage)
    assert psnr(host.draw(0.2), expected(stage, 0.2).rgb) > 60
    assert list(host.prims()[52, [40, 120]]) == [f"/World/Actors/{n}/Body/Splats" for n in ("left", "right")]
    UsdGeom.Imageable.Get(stage, "/World/Actors/left").MakeInvisible()
    assert psnr(host.draw(0.2), expected(stage, 0.2).rgb) > 60
    assert "/World/Actors/left/Body/Splats" not in host.prims()


def test_a_point_instancer_draws_what_plain_copies_would(scene_file):
    places, scales = [(9, 3, 0), (8, -2.5, 0)], [(1, 1, 1), (0.5, 0.5, 1.5)]
    turns = [Gf.Quath(1), Gf.Quath(0.5, 0.5, 0.5, 0.5)]
    instanced, plain = Usd.Stage.Open(str(scene_file)), Usd.Stage.Open(str(scene_file))
    for stage in (instanced, plain):
        stage.SetEditTarget(stage.GetSessionLayer())
        UsdGeom.Xform.Define(stage, "/Lot").AddTranslateOp().Set((1, 0, 0))
    instancer = UsdGeom.PointInstancer.Define(instanced, "/Lot/Vans")
    instanced.DefinePrim("/Lot/Vans/Van").GetReferences().AddReference(str(scene_file), f"{VAN}/Body")
    instancer.CreatePrototypesRel().AddTarget("/Lot/Vans/Van")
    instancer.CreateProtoIndicesAttr([0, 0])
    instancer.CreatePositionsAttr(places)
    instancer.CreateOrientationsAttr(turns)
    instancer.CreateScalesAttr(scales)
    for index, (place, turn, scale) in enumerate(zip(places, turns, scales, strict=True)):
        copy = UsdGeom.Xform.Define(plain, f"/Lot/Copy{index}")
        copy.AddTranslateOp().Set(place)
        copy.AddOrientOp().Set(Gf.Quatf(turn))
        copy.AddScaleOp().Set(scale)
        plain.DefinePrim(f"/Lot/Copy{index}/Van").GetReferences().AddReference(str(scene_file), f"{VAN}/Body")
    host = Host(instanced)
    assert psnr(host.draw(0.2), expected(plain, 0.2).rgb) > 60
    assert {f"/Lot/Vans/Van/Splats[{index}]" for index in (0, 1)} < set(host.prims().flat)


@pytest.mark.parametrize("has_fallback", [True, False])
def test_a_splat_prims_own_transform_and_visibility(scene_file, has_fallback):
    stage = Usd.Stage.CreateNew(str(scene_file.with_name("over.usda")))
    stage.GetRootLayer().subLayerPaths.append("./scene.usdz")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    stage.SetTimeCodesPerSecond(60)
    if has_fallback:
        stage.SetMetadata(
            "fallbackPrimTypes", Usd.Stage.Open(str(scene_file)).GetMetadata("fallbackPrimTypes")
        )
        stage.Save()
        stage = Usd.Stage.Open(stage.GetRootLayer(), None)
    splats = stage.GetPrimAtPath(SPLATS)
    assert splats.IsA(UsdGeom.Xformable) == has_fallback
    host = Host(stage)
    before = host.draw()
    shift = UsdGeom.Xformable(splats).AddTranslateOp()
    shift.Set((0, 2, 0), 0)
    shift.Set((0, -2, 0), 30)
    visibility = splats.CreateAttribute("visibility", Sdf.ValueTypeNames.Token)
    visibility.Set("inherited", 0)
    visibility.Set("invisible", 45)
    assert psnr(host.draw(), before) < 30
    for time_s in (0.0, 0.5, 1.0, 0.2):
        assert psnr(host.draw(time_s), expected(stage, time_s).rgb) > 60
        assert (SPLATS in host.prims()) == (time_s < 0.75)


def test_the_host_chooses_the_purposes(scene_file):
    host = Host(scene_file)
    host.stage.SetEditTarget(host.stage.GetSessionLayer())
    UsdGeom.Imageable.Get(host.stage, VAN).CreatePurposeAttr("guide")
    for shown in (False, True, False):
        host.params.showGuides = shown
        host.draw()
        assert (SPLATS in host.prims()) == shown


def test_without_a_sky_the_hosts_backdrop_shows_through(scene_file):
    host = Host(scene_file)
    host.stage.SetEditTarget(host.stage.GetSessionLayer())
    host.draw()
    UsdGeom.Imageable.Get(host.stage, "/World/Sky").MakeInvisible()
    frame = expected(host.stage)
    assert psnr(host.draw(), frame.rgb) > 60
    assert np.abs(host.rgba()[..., 3] / 255 - frame.alpha).max() < 0.005
    host.look_from(FRONT, 0.0)
    host.params.clearColor = Gf.Vec4f(0, 1, 0, 1)
    host.draw()
    assert list(host.rgba()[2, 2]) == [0, 255, 0, 255]


def test_a_window_inside_a_larger_buffer_and_one_that_overhangs(scene_file):
    host = Host(scene_file)
    whole = host.draw()
    host.engine.SetRenderBufferSize(Gf.Vec2i(200, 120))
    host.engine.SetFraming(CameraUtil.Framing(Gf.Rect2i(Gf.Vec2i(30, 10), *SIZE)))
    assert psnr(host.draw()[10:100, 30:190], whole) > 60
    assert not host.rgba()[:10].any()
    assert (host.read("primId", np.int32)[100:] == -1).all()
    host.engine.SetFraming(CameraUtil.Framing(Gf.Rect2i(Gf.Vec2i(-20, 50), *SIZE)))
    assert psnr(host.draw()[50:, :140], whole[:70, 20:]) > 60
