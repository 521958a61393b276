"""Weather, the rig and labels in the window and the viewport, on NVIDIA's real omni.ui."""

import numpy as np
import pytest
from PIL import Image
from pxr import UsdGeom

from real2sim.scene.poses import transform_points
from real2sim.sensors.classes import CLASS_COLOURS
from real2sim.sensors.suite import Sensors
from tests.kit.sights import colour_at, in_stage, likeness, pixel_of, pixels, show_scene, wait_for_picture

VAN = (10, 0, 1.2)


@pytest.fixture
def kit(studio, scene_file):
    show_scene(studio, scene_file, "Y", 0.01)
    return studio


def test_the_stage_follows_a_slider_whose_drag_is_one_command_and_meshes_darken_too(kit):
    ball = UsdGeom.Sphere.Define(kit.stage, "/Ball")
    ball.CreateRadiusAttr(50)
    ball.AddTranslateOp().Set(in_stage(kit, VAN + 0.3 * np.subtract((3, -9, 5), VAN)))
    kit.screen.choose("weather", "dusk")
    wait_for_picture(kit)
    red, green, blue = colour_at(kit, VAN)
    assert max(red, blue) < 25 and 80 < green < 150

    steps, meanwhile = len(kit.commands._done), set()
    kit.screen.drag("daylight", (60, 0), watch=lambda: meanwhile.add(kit.editor.scene.weather().daylight))
    assert len(meanwhile) > 3 and kit.editor.scene.weather().daylight > 0.6
    assert (len(kit.commands._done), kit.editor.in_gesture) == (steps + 1, False)
    kit.undo()
    assert kit.editor.scene.weather().daylight == 0.3
    assert kit.screen.find("daylight").model.as_float == pytest.approx(0.3)
    wait_for_picture(kit)
    kit.screen.type("wetness value", "0.8")
    assert (kit.editor.scene.weather().wetness, len(kit.commands._done)) == (0.8, steps + 1)


def test_a_rig_is_written_loaded_outlined_and_looked_through_with_its_own_lens(kit, tmp_path):
    kit.screen.click("Write")
    rig = tmp_path / "rig.yaml"
    text = rig.read_text()
    rig.write_text(text.replace("name: right", "name: right\n  lens: soup"))
    kit.screen.click("Load")
    assert "rig.yaml" in kit.posted[-1] and "lens" in kit.posted[-1]
    text = text.replace("name: right", "name: wide\n  lens: fisheye")
    rig.write_text(text.replace("position: [0.0,", "position: [7.0,"))
    kit.screen.click("Load")
    assert kit.editor.scene.camera_names == ("front", "wide")

    kit.screen.click("Guides")
    view = kit.editor.scene.view("front", 0.0)
    eye = transform_points(view.world_from_camera, np.zeros(3))
    assert np.linalg.norm(pixels(kit, "frustum") - pixel_of(kit, eye), axis=1).min() < 3

    kit.screen.choose("camera", "wide")
    kit.screen.click("Look through")
    wait_for_picture(kit)
    assert likeness(kit, "wide") > 36 and "its meshes are hidden" in kit.screen.text()


def test_labels_have_a_legend_and_the_sensors_a_preview(kit):
    kit.screen.choose("colours", "Classes")
    wait_for_picture(kit)
    assert colour_at(kit, VAN) == CLASS_COLOURS["van"]
    assert {"ground", "car", "van"} <= set(kit.screen.text("Viewport").split())

    kit.screen.click("Boxes")
    wait_for_picture(kit)
    white = np.argwhere(kit.screen.picture()[45:315, :480].min(axis=-1) > 200)[:, ::-1] + (0, 45)
    assert np.linalg.norm(white - pixel_of(kit, (10, -0.9, 2)), axis=1).min() < 2

    kit.screen.click("Preview")
    kit.until(lambda: kit.extension._session._parts["omni.kit.menu.utils"]._preview._image.visible)
    assert "As the sensors record it" in kit.screen.text("Real2Sim sensors")


def test_render_writes_the_chosen_outputs_in_the_stages_weather(kit, tmp_path):
    kit.screen.choose("weather", "fog")
    kit.screen.choose("camera", "all of the rig's")
    for name in ("class", "lidar", "Tile"):
        kit.screen.click(name)
    kit.screen.click("Render")
    kit.settle()
    written = {path.relative_to(tmp_path / "render").as_posix() for path in tmp_path.glob("render/**/*.*")}
    assert {"front/class/000000.png", "right/rgb/000000.png", "roof/000000.bin", "tiles.mp4"} <= written
    wanted = Sensors(kit.editor.scene, device="cpu").at(0).picture("right").rgb
    np.testing.assert_array_equal(Image.open(tmp_path / "render/right/rgb/000000.png"), wanted)
