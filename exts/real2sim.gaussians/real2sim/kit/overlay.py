"""One viewport's layer: our picture through its camera, the guides over that, and clicks on splats."""

from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import omni.ui as ui
from omni.ui import scene as sc
from pxr import Usd

from real2sim.editor.colouring import Colouring, Legend
from real2sim.editor.editor import Editor
from real2sim.editor.pictures import Hit, Picture
from real2sim.editor.viewport import Viewport
from real2sim.hydra.plugin import PLUGIN_ID
from real2sim.kit.guides import Guides
from real2sim.kit.notifications import post
from real2sim.kit.rig_guides import RigGuides
from real2sim.kit.settings import COLOUR_BY, INSTALL, RTX, SPLAT_RENDERER
from real2sim.kit.swatches import Swatches
from real2sim.kit.waypoints import Waypoints
from real2sim.scene.cameras import View
from real2sim.stage.cameras import read_exposure, read_view, view_from_matrices
from real2sim.stage.schema import CAMERA_API, has_api
from real2sim.support.arrays import Array

if TYPE_CHECKING:
    from real2sim.kit.session import Session

_BADGES = {"starting": "Real2Sim: starting", "cpu": "Real2Sim on the CPU", "cuda": "Real2Sim on CUDA"}
_BADGE_STYLE = {
    "Rectangle": {"background_color": ui.color(0, 0, 0, 0.55), "border_radius": 3},
    "Label": {"color": ui.color(0.9), "margin_width": 8, "margin_height": 3},
}
_NO_DEPTH = "Splats cover the stage's meshes: for their depth, use RTX and enable omni.replicator.core."
_BENT = "Kit cannot draw through this lens, so its meshes are hidden and its gizmo does not line up."


class Overlay:
    """Kit's viewport reads `name`, `categories`, `layers` and `visible`, and calls `destroy`."""

    name, categories, layers = "Real2Sim", ("scene",), ()

    def __init__(self, session: "Session", viewport_api: Any) -> None:
        self.api, self.destroyed = viewport_api, False
        self.status = ""
        """What draws the splats here, and why."""
        self.legend = Legend()
        self._session = session
        self._renderer: Viewport | None = None
        self._picture: Picture | None = None
        """The one on show. Holding it keeps its memory on the GPU from being reused."""
        self._pick: Future[Hit] | None = None
        self._provider = ui.ByteImageProvider()
        self._root = ui.ZStack()
        with self._root:
            fitted = ui.IwpFillPolicy.IWP_PRESERVE_ASPECT_FIT
            self._image = ui.ImageWithProvider(self._provider, fill_policy=fitted, visible=False)
            self._scene_view = sc.SceneView(aspect_ratio_policy=sc.AspectRatioPolicy.STRETCH)
            # A click on the viewport's menus is no click on the picture.
            self._scene_view.child_windows_input = False
            with self._scene_view.scene:
                sc.Screen(gesture=sc.ClickGesture(self._on_click))
                self._aids = sc.Transform()
                with self._aids:
                    self._guides, self._rig = Guides(), RigGuides()
                    self._waypoints = Waypoints(viewport_api)
            self._build_badge()
        viewport_api.add_scene_view(self._scene_view)

    @property
    def visible(self) -> bool:
        return bool(self._root.visible)

    @visible.setter
    def visible(self, wanted: bool) -> None:
        self._root.visible = wanted

    @property
    def showing(self) -> bool:
        """Whether its viewport is on screen, with the stage that we edit."""
        return not self.destroyed and self.api.updates_enabled and not self.api.usd_context_name

    @property
    def drawing(self) -> bool:
        return bool(self._image.visible)

    def update(self, editor: Editor, draft_velocity: Array | None) -> None:
        self._waypoints.update(editor)
        self._guides.update(editor, draft_velocity)
        camera = editor.stage.GetPrimAtPath(self.api.camera_path)
        # From one of its own cameras, the rig's guides would only be in the way.
        self._rig.update(editor, self._session.aids.rig and not (camera and has_api(camera, CAMERA_API)))
        if editor.scene is None:
            self.leave_stage()
        elif SPLAT_RENDERER.get() == RTX or not self.visible:
            self._step_aside("RTX draws the splats, with no weather or labels.")
        elif self.api.render_mode == PLUGIN_ID:
            self._step_aside("The Real2Sim Hydra delegate draws the splats.")
        elif not self.api.projection[2][3]:
            self._step_aside("RTX draws the splats, because Real2Sim needs a perspective camera.")
        elif min(self.api.resolution or (0,)) >= 1:
            self._draw(editor, camera or None)
        if self._pick and self._pick.done():
            instance, self._pick = self._pick.result().instance, None
            self._session.selection.click(
                next((a.path for a in editor.actors if a.instance == instance), None)
            )

    def leave_stage(self) -> None:
        self._step_aside("")
        self._guides.clear()
        self._rig.clear()
        self._waypoints.clear()
        if renderer := self._renderer:
            self._renderer = self._pick = self._picture = None
            renderer.close()

    def destroy(self) -> None:
        if not self.destroyed:
            self.leave_stage()
            self.destroyed = True
            self.api.remove_scene_view(self._scene_view)
            self._scene_view.scene.clear()
            self._scene_view.destroy()
            self._root.visible = False
            self._root.clear()
            self._root.destroy()

    def _build_badge(self) -> None:
        with ui.VStack(name="corner", spacing=4, style={"VStack::corner": {"margin": 8}}):
            ui.Spacer()
            with ui.HStack(height=0):
                ui.Spacer()
                self._swatches = Swatches(_BADGE_STYLE)
            with ui.HStack(height=0):
                ui.Spacer()
                self._badge = ui.ZStack(width=0, style=_BADGE_STYLE, visible=False)
                with self._badge:
                    ui.Rectangle()
                    self._badge_text = ui.Label("", identifier="badge")

    def _draw(self, editor: Editor, camera: Usd.Prim | None) -> None:
        renderer = self._renderer = self._renderer or Viewport(
            post, device=self._session.device, cuda_advice=f"{INSTALL} --cuda"
        )
        view, occluder = self._view(editor, camera), None
        if (depth := self._session.depth) and not view.lens.bends:
            state = editor.revision, view.lens, view.world_from_camera.tobytes()
            occluder = depth.read(self.api, state, renderer.status.backend == "cuda")
        renderer.colouring, renderer.boxes = Colouring(COLOUR_BY.get()), self._session.aids.boxes
        renderer.follow(editor, view, occluder, camera)
        if picture := renderer.poll():
            self._present(picture)
        self._image.visible = self._picture is not None
        remark = _BENT if view.lens.bends else _NO_DEPTH if occluder is None else ""
        self.status, self.legend = f"{renderer.status.text} {remark}".strip(), renderer.legend
        self._aids.visible = not view.lens.bends
        self._swatches.show(self.legend.swatches)
        self._badge_text.text, self._badge.visible = _BADGES[renderer.status.backend], True

    def _view(self, editor: Editor, camera: Usd.Prim | None) -> View:
        """Kit's projection spans the whole viewport, of which a letterboxed picture fills only a part."""
        corner, _ = self.api.map_ndc_to_texture((1.0, 1.0))
        projection = np.diag([2 * corner[0] - 1, 2 * corner[1] - 1, 1, 1]) @ np.array(self.api.projection).T
        width, height = map(int, self.api.resolution)
        view = view_from_matrices(editor.stage, np.array(self.api.transform).T, projection, (width, height))
        if camera and has_api(camera, CAMERA_API):
            own = read_view(camera, editor.playback.time, (width, height))
            if own.lens.bends or own.lens.readout_seconds:
                return own
        return replace(view, exposure=read_exposure(camera, editor.playback.time)) if camera else view

    def _present(self, picture: Picture) -> None:
        if picture.on_device:
            self._provider.set_bytes_data_from_gpu(picture.pixels.data_ptr(), list(picture.size))
        else:
            self._provider.set_data_array(picture.pixels, list(picture.size))
        self._picture = picture

    def _step_aside(self, status: str) -> None:
        self.status, self.legend, self._aids.visible = status, Legend(), True
        self._swatches.show(())
        self._image.visible = self._badge.visible = False

    def _on_click(self, screen: Any) -> None:
        (across, up), inside = self.api.map_ndc_to_texture(screen.gesture_payload.mouse)
        self._session.selection.click()
        if inside and self._renderer and self.drawing:
            self._pick = self._renderer.pick(across, 1 - up)
