"""Our picture in the viewport, on NVIDIA's real omni.ui, worked with the mouse."""

import gc
import threading

import numpy as np
import pytest
from pxr import UsdGeom

from tests.editor.driving import text_of
from tests.kit.crash import actor, make_instance, place_of
from tests.kit.sights import (
    VIEWPORT,
    colour_at,
    in_stage,
    likeness,
    pixel_of,
    show_scene,
    wait_for_picture,
)

STAGES = pytest.mark.parametrize(("up", "metres"), [("Z", 1.0), ("Y", 0.01)])
VAN, CAR, ROAD = (10, 0, 1.2), (14, -4, 0.9), (8, -4, 0)
RTX_GREY = (60, 60, 60)


def hidden_from_rtx(kit):
    return kit.stage.GetSessionLayer().ExportToString().count("hideForCamera")


def click_and_wait(kit, where):
    """For our pick, and for Kit's own."""
    kit.screen.click(where)
    kit.until(lambda: not (kit.extension._session.viewports.main._pick or kit.viewport._pick_in))
    kit.frames(3)


@STAGES
def test_the_picture_lines_up_with_a_letterboxed_camera(studio, scene_file, up, metres):
    kit = studio
    show_scene(kit, scene_file, up, metres)
    assert likeness(kit, "/OmniverseKit_Persp") > 38
    assert kit.screen.find("badge", "Viewport").text == "Real2Sim on the CPU"
    assert "Drawing on the CPU, because that device was chosen" in kit.screen.text()


@STAGES
def test_a_click_on_a_cars_splats_selects_its_actor(studio, scene_file, up, metres):
    kit = studio
    show_scene(kit, scene_file, up, metres)
    make_instance(kit, "car_1", scene_file)
    wait_for_picture(kit)
    for name, where in (("van_0", VAN), ("car_1", CAR)):
        click_and_wait(kit, pixel_of(kit, where))
        assert kit.selected == [actor(kit, name).path]
        assert kit.screen.find(name).checked
    click_and_wait(kit, pixel_of(kit, ROAD))
    assert kit.selected == []


@STAGES
def test_meshes_and_splats_hide_each_other_by_depth(studio, scene_file, up, metres):
    kit = studio
    show_scene(kit, scene_file, up, metres)
    ball = UsdGeom.Sphere.Define(kit.stage, "/Ball")
    ball.CreateRadiusAttr(0.5 / metres)
    place = ball.AddTranslateOp()
    toward_the_eye = np.subtract((3, -9, 5), VAN)
    for shift, seen in ((0.3, "mesh"), (-0.2, "van")):
        place.Set(in_stage(kit, VAN + shift * toward_the_eye))
        wait_for_picture(kit)
        assert colour_at(kit, VAN) == seen
        kit.viewport._picked = ["/Ball"]  # RTX sees only the ball.
        click_and_wait(kit, pixel_of(kit, VAN))
        assert kit.selected == ["/Ball" if seen == "mesh" else actor(kit, "van_0").path]


def test_without_rtxs_depth_it_says_that_splats_cover_meshes(studio, scene_file):
    kit = studio
    show_scene(kit, scene_file)
    kit.disable("omni.replicator.core")
    wait_for_picture(kit)
    assert "enable omni.replicator.core" in kit.screen.text()
    assert (colour_at(kit, VAN), kit.replicator._attached) == ("van", [])


def test_the_user_can_leave_the_splats_to_rtx(studio, scene_file):
    kit = studio
    show_scene(kit, scene_file)
    assert hidden_from_rtx(kit) == 4
    kit.screen.choose("renderer", "RTX")
    assert (colour_at(kit, VAN), hidden_from_rtx(kit)) == (RTX_GREY, 0)
    assert "RTX draws the splats" in kit.screen.text()

    kit.viewport._picked = [f"{actor(kit, 'van_0').path}/Body/Splats"]
    click_and_wait(kit, pixel_of(kit, VAN))
    assert kit.selected == [actor(kit, "van_0").path]

    kit.screen.choose("renderer", "Real2Sim")
    wait_for_picture(kit)
    assert (colour_at(kit, VAN), hidden_from_rtx(kit)) == ("van", 4)


def test_the_picture_can_be_tinted_by_provenance_and_trust(studio, scene_file):
    show_scene(studio, scene_file)
    studio.screen.choose("colours", "Provenance")
    wait_for_picture(studio)
    red, green, blue = colour_at(studio, VAN)
    assert red < blue < green
    studio.screen.choose("colours", "Trust")
    wait_for_picture(studio)
    red, green, blue = colour_at(studio, VAN)
    assert red < green < blue
    studio.screen.choose("colours", "Appearance")
    wait_for_picture(studio)
    assert colour_at(studio, VAN) == "van"


def test_the_real_gizmo_drags_an_animated_actor_at_every_time(studio, scene_file):
    """Only in metres and Z up: that gizmo, unlike Kit's, ignores the transform of a prim's parent."""
    from tests.kit.gizmo import add_gizmo

    kit, times = studio, (0.0, 0.3, 0.55, 1.0)
    show_scene(kit, scene_file)
    kit.timeline.set_current_time(0.3)
    wait_for_picture(kit)
    middle, before = np.array((11.5, 0, 1.0)), np.array([place_of(kit, "van_0", t) for t in times])
    click_and_wait(kit, pixel_of(kit, middle))
    gizmo, splats = add_gizmo(kit), actor(kit, "van_0").gaussians(0.3)

    grip = pixel_of(kit, middle + np.array((1.5, 0, 0)))
    kit.screen.drag(grip, pixel_of(kit, middle + np.array((7.5, 0, 0))) - grip)
    moved = np.array([place_of(kit, "van_0", t) for t in times]) - before
    np.testing.assert_allclose(moved, [(moved[0, 0], 0, 0)] * len(times), atol=1e-4)
    assert 5 < moved[0, 0] < 6.5
    assert actor(kit, "van_0").gaussians(0.3) is splats
    wait_for_picture(kit)
    assert colour_at(kit, (10, 0, 1.2)) != "van" and colour_at(kit, (17, 0, 1.8)) == "van"

    gizmo.undo.undo()
    kit.frame()
    np.testing.assert_allclose([place_of(kit, "van_0", t) for t in times], before, atol=1e-4)


def test_another_extensions_layer_does_not_lose_ours(studio, scene_file):
    kit = studio
    show_scene(kit, scene_file)
    kit.viewport._rebuild()
    wait_for_picture(kit)
    assert (colour_at(kit, VAN), len(kit.viewport._api._scene_views)) == ("van", 2)
    assert [thread.name for thread in threading.enumerate()].count("real2sim-viewport") == 1


def test_shutdown_leaves_nothing_on_screen_and_a_reload_draws_again(studio, scene_file):
    kit = studio
    show_scene(kit, scene_file)
    kit.select(actor(kit, "van_0").path)
    saved = text_of(kit.stage)[1]
    kit.shut_down()
    gc.collect()
    left = {
        "layers": len(kit.viewport._layers) - 1,
        "scene views": len(kit.viewport._api._scene_views) - 1,
        "annotators": kit.replicator._attached,
        "menus": kit.menus._items,
        "actions": kit.menus._actions,
        "property widgets": kit.properties._widgets,
        "importers": kit.importer._delegates,
        "hidden splats": hidden_from_rtx(kit),
        "threads": [thread for thread in threading.enumerate() if thread.name == "real2sim-viewport"],
    }
    assert not any(left.values()), left
    screen = kit.screen.picture()
    assert (screen[VIEWPORT][50:310, 5:475] == RTX_GREY).all()
    assert np.ptp(screen[:, 490:], axis=(0, 1)).max() == 0, "its window is still drawn"
    assert text_of(kit.stage)[1] == saved

    kit.start()
    wait_for_picture(kit)
    assert colour_at(kit, CAR) == "car" and kit.screen.find("van_0").checked
