import numpy as np
import pytest
from numpy.testing import assert_allclose
from pxr import Gf, Sdf, Usd, UsdGeom, Vt

from real2sim.render.select import open_renderer
from real2sim.scene.cameras import View
from real2sim.scene.poses import rigid
from real2sim.stage.importing import reference_scene
from real2sim.stage.materials import bind_surface, surface_friction
from real2sim.stage.presets import material_preset
from real2sim.stage.read import SceneStage
from real2sim.stage.splats import define_splats
from real2sim.support.errors import InputError
from tests.scenes import EGO_FROM_CAMERA, FRAME_TIMES, LENS, random_gaussians

OUTSIDE = View(LENS, rigid(translation=(-7, 0, -1.6)) @ EGO_FROM_CAMERA)


def new_stage(path=None, up="Y", metres=0.01, default="/World"):
    """By default as Composer makes one."""
    stage = Usd.Stage.CreateNew(str(path)) if path else Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, up)
    UsdGeom.SetStageMetersPerUnit(stage, metres)
    if default:
        stage.SetDefaultPrim(stage.DefinePrim(default, "Xform"))
    return stage


def move(prim):
    xformable = UsdGeom.Xformable(prim)
    xformable.AddTranslateOp().Set(Gf.Vec3d(1, -0.5, 0.3))
    xformable.AddRotateXYZOp().Set(Gf.Vec3f(20, 30, 40))
    xformable.AddScaleOp().Set(Gf.Vec3f(1.2, 0.8, 1))


def assert_same_picture(stage, file, time_s=0.0, camera=None):
    renderer = open_renderer("cpu")
    found, wanted = (
        renderer.render(scene.snapshot(time_s), scene.view(camera, time_s) if camera else OUTSIDE).rgb
        for scene in (SceneStage(stage), SceneStage.open(file))
    )
    assert wanted.std() > 20
    assert np.abs(found.astype(int) - wanted).max() <= 1


def authored_text(stage):
    return [layer.ExportToString() for layer in stage.GetLayerStack()]


@pytest.mark.parametrize("host", ["Composer's", "Z up", "no default prim", "moved", "instanceable"])
def test_an_imported_scene_renders_like_the_original(scene_file, host):
    stage = {"Z up": new_stage(up="Z", metres=1), "no default prim": Usd.Stage.CreateInMemory()}.get(host)
    stage = stage or new_stage()
    if host == "moved":
        move(stage.GetDefaultPrim())
    if host == "instanceable":
        stage.GetDefaultPrim().GetInherits().AddInherit(stage.CreateClassPrim("/Kind").GetPath())
        stage.GetDefaultPrim().SetInstanceable(True)
    path = reference_scene(stage, scene_file)
    assert path == ("/scene" if host == "no default prim" else "/World/scene")
    for time_s in (0.0, FRAME_TIMES[5]):
        assert_same_picture(stage, scene_file, time_s, "front")
    scene = SceneStage(stage)
    assert scene.actor("van_0").path == f"{path}/Actors/van_0"
    assert scene.actor("van_0").material() == material_preset("van")
    assert_allclose(scene.frame_times, FRAME_TIMES, atol=1e-9)
    assert stage.GetEndTimeCode() == pytest.approx(24 * FRAME_TIMES[-1])
    assert stage.GetPrimAtPath(path.AppendChild("Background")).IsA(UsdGeom.Xformable)


def test_a_scene_that_is_already_in_centimetres(composer_file):
    stage = new_stage(up="Z", metres=1)
    reference_scene(stage, composer_file)
    assert_same_picture(stage, composer_file, FRAME_TIMES[5], "front")


@pytest.mark.parametrize(
    "layout", ["moved", "animated", "splat prim", "no default prim", "two roots", "nested"]
)
def test_other_tools_layouts_keep_their_transforms(tmp_path, layout):
    source = new_stage(tmp_path / "other.usda", metres=1, default=None)
    splats = "/Root" if layout == "splat prim" else "/Root/Splats"
    source.DefinePrim("/Root", "Xform")
    define_splats(source, Sdf.Path(splats), random_gaussians(200, 2))
    move(source.GetPrimAtPath("/Root"))
    if layout == "animated":
        source.GetAttributeAtPath("/Root.xformOp:translate").Set(Gf.Vec3d(0, 0, 0), 0)
        source.GetAttributeAtPath("/Root.xformOp:translate").Set(Gf.Vec3d(0, 2, 0), 24)
    if layout in ("no default prim", "two roots"):
        define_splats(source, Sdf.Path("/More"), random_gaussians(50, seed=1))
    if layout != "no default prim":
        source.GetRootLayer().defaultPrim = "/Root/Splats" if layout == "nested" else "Root"
    source.Save()
    stage = new_stage()
    reference_scene(stage, tmp_path / "other.usda")
    assert_same_picture(stage, tmp_path / "other.usda", 0.5)
    assert not stage.GetCompositionErrors()


def test_a_material_outside_the_default_prim_comes_along(tmp_path):
    source = new_stage(tmp_path / "other.usda")
    splats = define_splats(source, Sdf.Path("/World/Splats"), random_gaussians(5))
    bind_surface(splats, Sdf.Path("/Looks/Ice"), 0.05)
    source.DefinePrim("/Render", "Scope")
    source.Save()
    stage = new_stage()
    holder = stage.GetPrimAtPath(reference_scene(stage, tmp_path / "other.usda"))
    assert holder.GetChildrenNames() == ["World", "Looks"]
    assert surface_friction(holder.GetPrimAtPath("World/Splats"), 1.0) == 0.05


def test_a_prim_that_resets_its_transform_is_named(tmp_path, caplog):
    source = new_stage(tmp_path / "other.usda")
    define_splats(source, Sdf.Path("/World/Part/Splats"), random_gaussians(5))
    UsdGeom.Xform.Define(source, "/World/Part").SetResetXformStack(True)
    source.Save()
    reference_scene(new_stage(), tmp_path / "other.usda")
    assert "/World/Part resets its transform" in caplog.text


def test_names_are_safe_and_unique(scene_file):
    file = scene_file.rename(scene_file.with_name("2 @über [a].usdz"))
    stage = new_stage()
    paths = [reference_scene(stage, file), reference_scene(stage, str(file))]
    assert paths == ["/World/_2___ber__a_", "/World/_2___ber__a__2"]
    assert len({actor.instance for actor in SceneStage(stage).actors}) == 6


def test_a_default_prim_that_is_splats_gains_no_child(scene_file):
    stage = new_stage(default=None)
    stage.SetDefaultPrim(define_splats(stage, Sdf.Path("/Splats"), random_gaussians(5)))
    assert reference_scene(stage, scene_file) == "/scene"


def test_the_prim_goes_in_the_edit_target_and_the_metadata_where_usd_reads_it(scene_file):
    stage, layer = new_stage(), Sdf.Layer.CreateAnonymous()
    root = stage.GetRootLayer()
    root.subLayerPaths.append(layer.identifier)
    root.pseudoRoot.SetInfo("fallbackPrimTypes", {"Theirs": Vt.TokenArray(["Xform"])})
    root.startTimeCode, root.endTimeCode = 10, 12
    stage.GetSessionLayer().endTimeCode = 11
    stage.SetEditTarget(layer)
    path = reference_scene(stage, scene_file)
    assert layer.GetPrimAtPath(path)
    assert not root.GetPrimAtPath(path)
    assert set(stage.GetMetadata("fallbackPrimTypes")) == {"Theirs", "ParticleField3DGaussianSplat"}
    assert (stage.GetStartTimeCode(), stage.GetEndTimeCode()) == pytest.approx((0, 24 * FRAME_TIMES[-1]))


def test_a_longer_time_range_is_kept(scene_file):
    stage = new_stage()
    stage.GetRootLayer().startTimeCode, stage.GetRootLayer().endTimeCode = -5, 100
    reference_scene(stage, scene_file)
    assert (stage.GetStartTimeCode(), stage.GetEndTimeCode()) == (-5, 100)


def test_a_saved_stage_moves_with_its_scene(tmp_path, scene_file, monkeypatch):
    (tmp_path / "old/shots").mkdir(parents=True)
    scene_file.rename(tmp_path / "old/scene.usdz")
    monkeypatch.chdir(tmp_path)
    stage = new_stage(tmp_path / "old/shots/shot.usda")
    reference_scene(stage, "old/scene.usdz")
    stage.Save()
    del stage
    (tmp_path / "old").rename(tmp_path / "new")
    assert "@../scene.usdz@" in (tmp_path / "new/shots/shot.usda").read_text()
    assert len(SceneStage.open(tmp_path / "new/shots/shot.usda").actors) == 3


def test_a_package_as_the_edit_target_gets_an_absolute_path(tmp_path, scene_file):
    other = tmp_path / "other.usdz"
    other.write_bytes(scene_file.read_bytes())
    stage = Usd.Stage.Open(str(scene_file))
    reference_scene(stage, other)
    assert len(SceneStage(stage).actors) == 6


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.usdz", "no such file"),
        ("broken.usda", "gone.usdz"),
        ("empty.usda", "has no ParticleField3DGaussianSplat"),
        ("host.usda", "is the open stage itself"),
        ("scene.usdz", "is the open stage itself"),
        ("link.usda", "is the open stage itself"),
        ("over.usda", "is built on the open stage"),
    ],
)
def test_a_refusal_names_the_file_and_authors_nothing(tmp_path, scene_file, name, cause):
    stage = new_stage(tmp_path / "host.usda")
    stage.GetRootLayer().subLayerPaths.append("./scene.usdz")
    stage.Save()
    (tmp_path / "link.usda").symlink_to("host.usda")
    (tmp_path / "empty.usda").write_text('#usda 1.0\ndef Mesh "Box" {}')
    (tmp_path / "broken.usda").write_text('#usda 1.0\ndef "A" (references = @./gone.usdz@) {}')
    (tmp_path / "over.usda").write_text('#usda 1.0\ndef "A" (references = @./host.usda@) {}')
    before = authored_text(stage)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        reference_scene(stage, tmp_path / name)
    assert authored_text(stage) == before


@pytest.mark.parametrize("cause", ["is locked", "/World has a scale of zero"])
def test_a_stage_that_cannot_take_it_is_left_alone(scene_file, cause):
    stage = new_stage()
    if cause == "is locked":
        stage.GetRootLayer().SetPermissionToEdit(False)
    else:
        UsdGeom.Xformable(stage.GetDefaultPrim()).AddScaleOp().Set(Gf.Vec3f(0))
    before = authored_text(stage)
    with pytest.raises(InputError, match=cause):
        reference_scene(stage, scene_file)
    assert authored_text(stage) == before
