"""The floating window with what all the sensors record."""

from typing import Any

import numpy as np

from real2sim.compute.devices import Device
from real2sim.editor.editor import Editor
from real2sim.editor.notices import Notify
from real2sim.editor.preview import SensorPreview
from real2sim.web.widgets import Widgets


class PreviewWindow:
    """It costs nothing while it is switched off."""

    def __init__(self, widgets: Widgets, editor: Editor, notify: Notify, device: Device | str) -> None:
        self._widgets, self._editor = widgets, editor
        self._preview = SensorPreview(notify, device=device)
        self._panel: Any = None

    def switch(self, on: bool) -> None:
        if on and self._panel is None:
            gui = self._widgets.gui
            self._panel = gui.add_panel()
            self._panel.float(x=16, y=16, width=640)
            with self._panel.add_tab("Sensor preview"):
                self._image = gui.add_image(np.zeros((1, 1, 3), np.uint8), jpeg_quality=88, visible=False)
                self._status = self._widgets.line()
        if self._panel is not None:
            self._panel.visible = on

    def refresh(self) -> None:
        if self._panel is None or not self._panel.visible:
            return
        if (picture := self._preview.follow(self._editor)) is not None:
            self._image.image = picture
        self._image.visible = self._preview.has_picture
        self._status.show("note", self._preview.status)

    def close(self) -> None:
        self._preview.close()
