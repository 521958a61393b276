"""The panel's section on the camera and the renderer."""

from viser import Icon

from real2sim.editor.colouring import Colouring
from real2sim.editor.editor import Editor
from real2sim.editor.viewport import Viewport
from real2sim.web.camera import Camera
from real2sim.web.widgets import Widgets

_FREE = "Free orbit"
_BENT = "This lens bends straight lines, so the handles are hidden."


class ViewPanel:
    def __init__(self, widgets: Widgets, editor: Editor, camera: Camera, viewport: Viewport) -> None:
        self._editor, self._camera, self._viewport = editor, camera, viewport
        with widgets.gui.add_folder("View"):
            self._rig = widgets.dropdown(
                "Camera", lambda name: camera.look_through(None if name == _FREE else name)
            )
            self._lens = widgets.line()
            self._colours = widgets.dropdown(
                "Colour by", lambda name: setattr(viewport, "colouring", Colouring(name))
            )
            widgets.switch("Boxes", lambda on: setattr(viewport, "boxes", on), "Of the actors in view.")
            self._legend, self._swatches = widgets.line(), widgets.line()
            with widgets.row():
                self._focus = widgets.button("Frame actor", Icon.FOCUS_CENTERED, camera.focus)
                widgets.button("Reset view", Icon.HOME, camera.reset)
            self._backend = widgets.line()
        widgets.shortcut("Frame actor", "F", camera.focus)
        widgets.shortcut("Reset view", "H", camera.reset)

    def refresh(self) -> None:
        scene, status = self._editor.scene, self._viewport.status
        self._rig.offer((_FREE, *(scene.camera_names if scene else ())), self._camera.rig or _FREE)
        self._lens.show("note", _BENT if self._camera.drawn.lens.bends else "")
        self._colours.offer(tuple(each.value for each in Colouring), self._viewport.colouring.value)
        self._legend.show("note", self._viewport.legend.text)
        self._swatches.show_swatches(self._viewport.legend.swatches)
        self._focus.disabled = not self._editor.selection
        self._backend.show(f"note backend {status.backend}", status.text)
