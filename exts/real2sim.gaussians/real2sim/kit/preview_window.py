"""The window with what all the sensors record. It costs nothing while it is hidden."""

import omni.ui as ui

from real2sim.editor.compositing import opaque
from real2sim.editor.editor import Editor
from real2sim.editor.preview import SensorPreview
from real2sim.kit.notifications import post
from real2sim.kit.widgets import STYLE, note, show_text

TITLE = "Real2Sim sensors"


class PreviewWindow:
    def __init__(self) -> None:
        self._preview: SensorPreview | None = None
        self._provider = ui.ByteImageProvider()
        self._window = ui.Window(TITLE, width=720, height=520, visible=False)
        with self._window.frame, ui.VStack(spacing=4, style=STYLE):
            fitted = ui.IwpFillPolicy.IWP_PRESERVE_ASPECT_FIT
            self._image = ui.ImageWithProvider(self._provider, fill_policy=fitted, visible=False)
            self._status = note("preview")

    @property
    def visible(self) -> bool:
        return bool(self._window.visible)

    def switch(self, on: bool) -> None:
        self._window.visible = on

    def update(self, editor: Editor | None, device: str) -> None:
        if not (editor and self.visible):
            return
        preview = self._preview = self._preview or SensorPreview(post, device=device)
        if (picture := preview.follow(editor)) is not None:
            self._provider.set_data_array(opaque(picture), [picture.shape[1], picture.shape[0]])
        self._image.visible = preview.has_picture
        show_text(self._status, preview.status)

    def leave_stage(self) -> None:
        preview, self._preview, self._image.visible = self._preview, None, False
        show_text(self._status, "")
        if preview:
            preview.close()

    def destroy(self) -> None:
        self.leave_stage()
        self._window.frame.clear()
        self._window.destroy()
