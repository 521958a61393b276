"""Setting up the viewport's camera, and finding things on the screen."""

import numpy as np
from pxr import Gf, Usd, UsdGeom

from real2sim import open_renderer
from real2sim.scene.poses import transform_points
from real2sim.stage.space import world_from_stage

VIEWPORT = np.s_[:360, :480]
COLOURS = {
    # The lowest and the highest red, green and blue.
    "van": ((170, 0, 0), (255, 70, 70)),
    "car": ((0, 20, 180), (60, 85, 255)),
    "mesh": ((0, 245, 0), (10, 255, 10)),
    "frustum": ((240, 210, 40), (255, 240, 80)),
    "arrow": ((240, 145, 10), (255, 175, 45)),
}


def in_stage(kit, metres):
    """A point of the scene's world, in the stage's axes and units."""
    return Gf.Vec3d(*transform_points(np.linalg.inv(world_from_stage(kit.stage)), np.array(metres, float)))


def show_scene(kit, scene_file, up="Z", metres=1.0):
    """Imported, and seen from the right of the road, with the van and the car both in view."""
    kit.new_stage(up, metres, scene_file.with_name("shot.usda"))
    kit.execute("Real2SimImport", path=str(scene_file))
    eye, target, sky = (in_stage(kit, point) for point in ((3, -9, 5), (12, -1, 1), (0, 0, 1)))
    with Usd.EditContext(kit.stage, kit.stage.GetSessionLayer()):
        camera = UsdGeom.Camera.Get(kit.stage, "/OmniverseKit_Persp")
        camera.AddTransformOp().Set(Gf.Matrix4d().SetLookAt(eye, target, sky).GetInverse())
        camera.CreateFocalLengthAttr(18.0)
    wait_for_picture(kit)


def wait_for_picture(kit):
    """Until the stage as it is now shows at full size, against depth that has settled."""
    kit.frames(14)

    def shown():
        overlay = kit.extension._session.viewports.main
        picture, request = overlay._picture, overlay._renderer and overlay._renderer._request
        return picture and picture.final and picture.view is request.view

    kit.until(shown)


def pixel_of(kit, metres):
    return np.array(kit.viewport._pixel_of(in_stage(kit, metres)))


def colour_at(kit, metres):
    """Its name, or else its values."""
    x, y = pixel_of(kit, metres).astype(int)
    seen = kit.screen.picture()[y, x]
    names = (name for name, (low, high) in COLOURS.items() if ((low <= seen) & (seen <= high)).all())
    return next(names, tuple(seen))


def pixels(kit, name):
    """[N, 2] x and y of all that has this colour in the viewport."""
    (low, high), picture = COLOURS[name], kit.screen.picture()[VIEWPORT]
    return np.argwhere(((low <= picture) & (picture <= high)).all(axis=-1))[:, ::-1]


def likeness(kit, camera):
    """In dB, of the screen between the viewport's bars to what the library renders through that camera."""
    scene, now = kit.editor.scene, kit.timeline.get_current_time()
    wanted = open_renderer("cpu").render(scene.snapshot(now), scene.view(camera, now, (480, 270))).rgb
    error = (kit.screen.picture()[45:315, :480] - wanted) / 255
    return -10 * np.log10(np.mean(error**2))
