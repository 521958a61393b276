"""A stand-in for Kit's viewport and Replicator, in a real omni.ui window. See kernel.py.

Its "RTX" draws spheres, in green on grey, and no splats.
"""

import weakref

import numpy as np
import omni.ui as ui
from omni.ui import scene as sc
from pxr import Gf, Sdf, UsdGeom

from tests.kit.stand_ins.kernel import Strict

GREY, GREEN = (60, 60, 60), (0, 255, 0)
PICK_FRAMES = 12
"""From a click to the answer of Kit's own pick."""
# copy: omni/kit/viewport/window/layers.py, DEFAULT_LAYER_ORDER. Other ids go on top.
_PICTURE, _GIZMOS = "omni.kit.viewport.window.ViewportLayer", "omni.kit.viewport.window.SceneLayer"


class ViewportAPI(Strict):
    """Every member's source is copy: omni/kit/widget/viewport/api.py, ViewportAPI."""

    usd_context_name, updates_enabled = "", True
    hydra_engine, render_mode = "rtx", "RealTimePathTracing"
    render_product_path = "/Render/OmniverseKit/HydraTextures/ViewportTexture_0"
    camera_path, resolution = Sdf.Path("/OmniverseKit_Persp"), (320, 180)
    transform = projection = Gf.Matrix4d(1)
    """For row vectors. The projection spans the whole window."""

    def __init__(self):
        self._scene_views, self._share = [], (1.0, 1.0)

    def add_scene_view(self, scene_view):
        self._scene_views.append(weakref.ref(scene_view))

    def remove_scene_view(self, scene_view):
        self._scene_views.remove(weakref.ref(scene_view))

    def map_ndc_to_texture(self, mouse):
        across, up = mouse[0] / self._share[0], mouse[1] / self._share[1]
        return ((across + 1) / 2, (up + 1) / 2), self if max(abs(across), abs(up)) <= 1 else None

    def _follow(self, camera, window_aspect):
        aspect = self.resolution[0] / self.resolution[1]
        camera.verticalAperture = camera.horizontalAperture / aspect
        self._share = min(aspect / window_aspect, 1), min(window_aspect / aspect, 1)
        self.transform = camera.transform
        self.projection = camera.frustum.ComputeProjectionMatrix() * Gf.Matrix4d(Gf.Vec4d(*self._share, 1, 1))
        for view in self._scene_views:
            view().model.set_floats("view", np.ravel(self.transform.GetInverse()).tolist())
            view().model.set_floats("projection", np.ravel(self.projection).tolist())


class Registration(Strict):
    def __init__(self, viewport, factory_id):
        self._viewport, self._id = viewport, factory_id

    # copy: omni/kit/viewport/registry/registry.py, destroy
    def destroy(self):
        del self._viewport._factories[self._id]
        self._viewport._layers.pop(self._id).destroy()


class SceneLayer:
    """Kit's gizmos and its click to select."""

    def __init__(self, viewport):
        self.api, self.view = viewport._api, sc.SceneView(aspect_ratio_policy=sc.AspectRatioPolicy.STRETCH)
        with self.view.scene:
            sc.Screen(gesture=sc.ClickGesture(lambda _: setattr(viewport, "_pick_in", PICK_FRAMES)))
        self.api.add_scene_view(self.view)

    def destroy(self):
        self.api.remove_scene_view(self.view)
        self.view.scene.clear()
        self.view.destroy()


class Viewport(Strict):
    def __init__(self, context, timeline, size=(480, 360)):
        self._context, self._timeline, self._size = context, timeline, size
        self._api, self._provider, self._depth = ViewportAPI(), ui.ByteImageProvider(), None
        self._pick_in, self._picked, self._selection_locks = 0, [], weakref.WeakSet()
        self._factories, self._layers = {_GIZMOS: lambda _: SceneLayer(self)}, {}
        flags = ui.WINDOW_FLAGS_NO_TITLE_BAR | ui.WINDOW_FLAGS_NO_SCROLLBAR | ui.WINDOW_FLAGS_NO_MOVE
        place = {"position_x": 0, "position_y": 0, "padding_x": 0, "padding_y": 0}
        self._window = ui.Window("Viewport", width=size[0], height=size[1], flags=flags, **place)
        self._rebuild()

    # copy: omni/kit/viewport/registry/registry.py, __init__
    def RegisterViewportLayer(self, factory, factory_id=None):
        assert factory_id not in self._factories
        self._factories[factory_id] = factory
        self._rebuild()
        return Registration(self, factory_id)

    # copy: omni/kit/viewport/window/layers.py. Adding any layer remakes them all.
    def _rebuild(self):
        for layer in self._layers.values():
            layer.destroy()
        order = [
            name for name in dict.fromkeys([_PICTURE, _GIZMOS, *self._factories]) if name in self._factories
        ]
        with self._window.frame, ui.ZStack():
            ui.ImageWithProvider(self._provider, fill_policy=ui.IwpFillPolicy.IWP_PRESERVE_ASPECT_FIT)
            description = {"usd_context_name": "", "viewport_api": self._api}
            self._layers = {name: self._factories[name](dict(description)) for name in order}

    # copy: omni/kit/viewport/utility/__init__.py. It lasts as long as what it returns.
    def disable_selection(self, viewport_or_window, disable_click=True):
        assert viewport_or_window is self._api
        self._selection_locks.add(lock := Strict())
        return lock

    def _gizmos(self):
        return self._layers[_GIZMOS].view.scene

    def _pixel_of(self, point):
        """Where a point of the stage is in the window."""
        x, y, _ = (self._api.transform.GetInverse() * self._api.projection).Transform(Gf.Vec3d(*point))
        return (1 + x) / 2 * self._size[0], (1 - y) / 2 * self._size[1]

    def _update(self):
        if self._pick_in:
            self._pick_in -= 1
            if not self._pick_in:
                self._context.get_selection().set_selected_prim_paths(self._picked)
        stage = self._context.get_stage()
        if stage and (camera := UsdGeom.Camera(stage.GetPrimAtPath(self._api.camera_path))):
            now = self._timeline.get_current_time() * stage.GetTimeCodesPerSecond()
            self._api._follow(camera.GetCamera(now), self._size[0] / self._size[1])
            self._trace(stage)

    def _trace(self, stage):
        width, height = self._api.resolution
        from_stage = self._api.transform.RemoveScaleShear().GetInverse()
        depth = np.full((height, width), np.inf, np.float32)
        for sphere in filter(None, map(UsdGeom.Sphere, stage.GetPseudoRoot().GetChildren())):
            x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
            lens, (across, up) = self._api.projection, self._api._share
            rays = [
                ((2 * x - 1) * across + lens[2][0]) / lens[0][0],
                ((1 - 2 * y) * up + lens[2][1]) / lens[1][1],
            ]
            rays = np.stack([*rays, -np.ones_like(x)], axis=-1)
            camera_from_sphere = sphere.ComputeLocalToWorldTransform(0) * from_stage
            centre, squares = np.array(camera_from_sphere.ExtractTranslation()), (rays**2).sum(axis=-1)
            reach = (rays @ centre) ** 2 - squares * (centre @ centre - sphere.GetRadiusAttr().Get() ** 2)
            metres = (rays @ centre - np.sqrt(np.abs(reach))) / squares * UsdGeom.GetStageMetersPerUnit(stage)
            depth = np.where(reach > 0, np.minimum(depth, metres), depth).astype(np.float32)
        if self._depth is None or not np.array_equal(depth, self._depth):
            colours = np.where(np.isfinite(depth)[..., None], (*GREEN, 255), (*GREY, 255)).astype(np.uint8)
            self._provider.set_data_array(colours, [width, height])
        self._depth = depth

    def _modules(self):
        return {
            "omni.kit.viewport.registry": {"RegisterViewportLayer": self.RegisterViewportLayer},
            "omni.kit.viewport.utility": {"disable_selection": self.disable_selection},
        }


class Annotator(Strict):
    """Every member's source is copy: omni/replicator/core/scripts/annotators.py, Annotator."""

    def __init__(self, replicator):
        self._replicator, self._reads = replicator, 0

    @property
    def is_attached(self):
        return self in self._replicator._attached

    def attach(self, render_products):
        assert render_products == self._replicator._viewport._api.render_product_path
        self._replicator._attached.append(self)

    def detach(self, render_products=None):
        self._replicator._attached.remove(self)

    def get_data(self, device=None, do_array_copy=False, use_legacy_structure=True):
        """Nothing at first, and then metres. It is never quite the same twice, as RTX jitters its rays."""
        assert self.is_attached and do_array_copy and device == "cpu"
        self._reads += 1
        depth = self._replicator._viewport._depth
        return (
            np.zeros(0, np.float32) if self._reads < 3 else depth * np.float32(1 + 1e-5 * (self._reads % 2))
        )


class Replicator(Strict):
    def __init__(self, viewport):
        self._viewport, self._attached = viewport, []

    # Isaac Lab calls AnnotatorRegistry.get_annotator so. Replicator's docs give this annotator's unit.
    def get_annotator(self, name, init_params=None, device=None, do_array_copy=True):
        assert name == "distance_to_image_plane"
        return Annotator(self)

    def _modules(self):
        return {"omni.replicator.core": {"AnnotatorRegistry": self}}
