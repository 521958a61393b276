"""The window, the property panel and File > Import, on NVIDIA's real omni.ui, worked with the mouse."""

import re

import av
import numpy as np
import pytest
from PIL import Image
from pxr import UsdShade

from real2sim import SceneStage, material_preset, render_scene
from tests.assets.drives import nurec_drive
from tests.assets.files import write_zip
from tests.assets.models import boxes, few_samples  # noqa: F401
from tests.editor.driving import text_of
from tests.kit.crash import END, actor, line_up, place_of
from tests.kit.sights import likeness, pixel_of, pixels, show_scene, wait_for_picture


@pytest.fixture
def kit(studio, scene_file):
    show_scene(studio, scene_file, "Y", 0.01)
    return studio


def names(kit):
    return [each.name for each in kit.editor.actors]


def test_the_list_selects_and_each_button_is_one_undo_step(kit):
    kit.screen.click("Duplicate")
    assert len(names(kit)) == 3, "nothing is selected yet"
    kit.screen.click("car_1")
    assert kit.selected == [actor(kit, "car_1").path]

    kit.screen.click("Duplicate")
    assert kit.screen.find("car_1_copy").checked
    kit.use_gizmo(by=(0, 150, 0))
    kit.screen.click("Drop onto road")
    assert place_of(kit, "car_1_copy")[2] == pytest.approx(0, abs=1e-3)
    kit.undo()
    assert place_of(kit, "car_1_copy")[2] == pytest.approx(1.5)
    kit.undo()

    kit.screen.click("van_0")
    kit.screen.click("Wall ahead")
    kit.screen.click("Remove")
    assert (sorted(names(kit)), kit.selected) == (["car_1", "car_1_copy", "pedestrian_2"], [])
    assert len(kit.editor.scene.colliders(0.0)) == 1 and kit.screen.find("van_0") is None
    kit.undo()
    kit.undo()
    assert "van_0" in names(kit) and not kit.editor.scene.colliders(0.0)
    kit.undo()
    assert names(kit) == ["van_0", "car_1", "pedestrian_2"]
    assert "car_1_copy" not in text_of(kit.stage)[1]


def test_a_mesh_is_inserted_ahead_of_the_selection_as_one_undo_step(kit, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    kit.screen.click("van_0")
    kit.screen.find("insert file").model.set_value(str(boxes(tmp_path / "crate.obj", [(0, 0, 0), (1, 1, 1)])))
    kit.screen.click("Insert")
    kit.settle()
    assert kit.selected == [actor(kit, "crate").path]
    np.testing.assert_allclose(place_of(kit, "crate"), (18, 0, 0), atol=1e-3)
    assert len(list(tmp_path.rglob("*.assets/crate-*.usdz"))) == 1
    kit.undo()
    assert "crate" not in names(kit)
    kit.redo()
    assert "crate" in names(kit)


def test_dragging_a_velocity_draws_its_arrow_and_is_one_edit(kit):
    kit.screen.click("car_1")
    steps, car, meanwhile = len(kit.commands._done), actor(kit, "car_1"), []
    assert not len(pixels(kit, "arrow"))

    def watch():
        meanwhile.append((kit.extension._session.viewports.draft_velocity, car.authored_velocity(0)))

    kit.screen.drag("left", (90, 0), watch=watch)
    assert any(draft is not None and draft.any() and stored is None for draft, stored in meanwhile)
    forward, left, up = car.authored_velocity(0) @ car.world_from_body(0)[:3, :3]
    assert left > 3 and (forward, up, len(kit.commands._done)) == pytest.approx((0, 0, steps + 1), abs=1e-4)

    kit.screen.type("left", "8")
    np.testing.assert_allclose(car.authored_velocity(0), (-4, 8 * np.cos(np.pi / 6), 0), atol=1e-4)
    along_the_shaft = (14, -4, 0.7) + car.authored_velocity(0) * (0.9 / 8 + 0.2)
    assert np.linalg.norm(pixels(kit, "arrow") - pixel_of(kit, along_the_shaft), axis=1).min() < 2
    assert "29 km/h, set" in kit.screen.text()

    kit.screen.click("Use recorded")
    assert car.authored_velocity(0) is None and not len(pixels(kit, "arrow"))


def test_the_window_and_the_property_panel_edit_one_material(kit):
    kit.screen.click("van_0")
    kit.screen.choose("material", "metal")
    kit.screen.type("density", "320", "Property")
    material = actor(kit, "van_0").material()
    assert (material.kind, material.density) == ("metal", 320)
    assert kit.screen.find("density").model.as_float == 320

    kit.screen.type("poissons_ratio", "0.5")
    assert "Poisson's ratio 0.5 is impossible" in kit.posted.pop()
    assert kit.screen.find("poissons_ratio").model.as_float == pytest.approx(material.poissons_ratio)
    kit.undo()
    kit.frame()
    assert kit.screen.find("density", "Property").model.as_float == 250

    kit.select("/World/scene/Road")
    assert kit.screen.find("density", "Property") is None


def test_a_vehicles_mass_and_zones_are_edited_over_its_preset(kit):
    kit.screen.click("car_1")
    kit.screen.choose("material", "suv")
    kit.screen.type("mass", "2222")
    assert kit.screen.find("yield_stress") is None
    kit.screen.choose("zone", "roof")
    kit.screen.type("yield_stress", "25")
    material = actor(kit, "car_1").material()
    assert (material.name, material.mass, material.zones["roof"].yield_stress) == ("suv", 2222, 25e3)
    assert material.zones["doors"] == material_preset("suv").zones["doors"]


def test_a_waypoint_is_dragged_along_the_road_and_the_path_is_retimed(kit):
    kit.screen.click("van_0")
    kit.use_gizmo(degrees=60)
    end, steps, locked = kit.editor.route.waypoint_times[-1], len(kit.commands._done), []
    before = place_of(kit, "van_0", end)
    start, wanted = pixel_of(kit, before), before + np.array([-2.0, 1.0, 0.0])
    by = np.subtract(pixel_of(kit, wanted), start)
    kit.screen.drag(start, by, watch=lambda: locked.append(len(kit.viewport._selection_locks)))
    kit.frames(2)
    assert place_of(kit, "van_0", end) == pytest.approx(wanted, abs=0.35)
    assert len(kit.commands._done) == steps + 1 and any(locked) and not kit.viewport._selection_locks
    kit.undo()
    np.testing.assert_allclose(place_of(kit, "van_0", end), before)

    kit.screen.click("Later")
    np.testing.assert_allclose(place_of(kit, "van_0", end + 0.25), before, atol=1e-5)


@pytest.mark.usefixtures("coarse_physics")
def test_aim_play_reset_bake_and_render(kit, tmp_path):
    line_up(kit)
    kit.undo()
    kit.screen.click("van_0")
    kit.screen.choose("target", "car_1")
    kit.screen.click("Aim")
    staged = text_of(kit.stage)

    kit.screen.click("Step")
    kit.settle()
    assert kit.timeline.get_current_time() == pytest.approx(1 / 30, abs=0.005)
    kit.screen.click("Play")
    kit.until(lambda: not kit.timeline.is_playing())
    kit.settle()
    struck = place_of(kit, "car_1", END)
    assert struck[0] > 15.5 and "2 simulated" in kit.screen.text()
    assert re.search(r"car_1: delta-v [1-4]\d km/h, crush 0\.\d\d m, peak \d+ g", kit.screen.text())
    kit.screen.click("Reset")
    assert (text_of(kit.stage), kit.timeline.get_current_time()) == (staged, 0)

    kit.screen.click("Bake")
    kit.settle()
    np.testing.assert_allclose(place_of(kit, "car_1", END), struck, atol=1e-5)
    kit.screen.choose("camera", "right")
    kit.screen.click("Render")
    kit.settle()
    kit.stage.Save()
    render_scene(
        SceneStage.open(tmp_path / "shot.usda"), tmp_path / "cli", cameras=["right"], fps=30, device="cpu"
    )
    ours, theirs = (
        np.array(Image.open(tmp_path / name / "right/rgb/000008.png")) for name in ("render", "cli")
    )
    np.testing.assert_array_equal(ours, theirs)
    with av.open(str(tmp_path / "render/right.mp4")) as video:
        assert video.streams.video[0].frames == len(list(tmp_path.glob("cli/right/rgb/*")))

    kit.screen.click("Remove bake")
    assert place_of(kit, "car_1", END)[0] == pytest.approx(15)


def test_looking_through_a_rig_camera_shows_what_it_renders(kit):
    kit.screen.choose("camera", "right")
    kit.screen.click("Look through")
    kit.timeline.set_current_time(0.5)
    assert kit.viewport._api.camera_path == kit.editor.scene.camera_prim("right").GetPath()
    wait_for_picture(kit)
    assert likeness(kit, "right") > 38


def test_file_import_takes_scenes_and_splat_files_and_leaves_point_clouds_to_kit(
    studio, scene_file, tmp_path
):
    kit, fields = studio, "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"
    rows = np.zeros((500, 14), "<f4")
    rows[:, :3], rows[:, 7:10], rows[:, 10] = np.random.default_rng(0).normal(size=(500, 3)), -3, 1

    def header(properties):
        lines = ["ply", "format binary_little_endian 1.0", "element vertex 500"]
        return "\n".join(
            [*lines, *(f"property float {name}" for name in properties), "end_header\n"]
        ).encode()

    (tmp_path / "Traffic cone.PLY").write_bytes(header(fields.split()) + rows.tobytes())
    (tmp_path / "cloud.ply").write_bytes(header("xyz") + rows[:, :3].tobytes())
    kit.new_stage("Y", 0.01)
    assert "File > Import" in kit.screen.text()
    assert not any(d.is_supported_format(str(tmp_path / "cloud.ply")) for d in kit.importer._delegates)

    kit.importer._import(scene_file)
    kit.importer._import(tmp_path / "Traffic cone.PLY")
    kit.settle()
    *recorded, cone = kit.editor.actors
    assert (len(recorded), len(cone.gaussians(0))) == (3, 500) and kit.screen.find(cone.name)
    for each in (*recorded, cone):
        bound, _ = UsdShade.MaterialBindingAPI(each.body).ComputeBoundMaterial("physics")
        assert each.prim.GetTypeName() == "Xform" and bound.GetPrim().HasAPI("PhysicsMaterialAPI")
    kit.undo()
    assert len(kit.editor.actors) == 3


def test_file_import_takes_other_tools_scenes_and_offers_meshes_as_actors(studio, tmp_path):
    kit, (splats, meshes) = studio, studio.importer._delegates
    (mesh := tmp_path / "sign.obj").write_text("v 0 0 0\nv 0.02 0 0\nv 0 1 0\nf 1 2 3\n")
    (plain := tmp_path / "plain.usda").write_text('#usda 1.0\ndef Mesh "a" {}')
    field = 'def ParticleField3DGaussianSplat "b" {\npoint3f[] positions = [(0, 0, 0)]\n}'
    (foreign := tmp_path / "foreign.usda").write_text(f'#usda 1.0\ndef Xform "a" {{\n{field}\n}}')
    drive = write_zip(tmp_path / "drive.usdz", nurec_drive())
    offers = [
        [d.is_supported_format(str(p)) for p in (mesh, plain, foreign, drive)] for d in (splats, meshes)
    ]
    assert offers == [[False, False, True, True], [True, False, False, False]]
    assert meshes.priority < 0
    kit.new_stage("Z", 1)
    for path in (drive, mesh):
        kit.importer._import(path)
        kit.settle()
    assert [each.name for each in kit.editor.actors] == ["person_41", "car_7", "sign"]


def test_the_window_menu_hides_and_shows_it(kit, ui):
    for shown in (False, True):
        kit.menus._click("Window", "Real2Sim")
        kit.frames(2)
        assert ui.Workspace.get_window("Real2Sim").visible == kit.menus._ticks["Window", "Real2Sim"] == shown
