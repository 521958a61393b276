"""The legend's colours, in a corner of the viewport."""

from typing import Any

import omni.ui as ui

from real2sim.editor.colouring import Colour

_ROW = 16


class Swatches:
    def __init__(self, style: dict[str, Any]) -> None:
        self._shown: tuple[tuple[str, Colour], ...] = ()
        self._plate = ui.ZStack(width=0, height=0, style=style, visible=False)
        with self._plate:
            ui.Rectangle()
            self._rows = ui.Frame(width=0)

    def show(self, swatches: tuple[tuple[str, Colour], ...]) -> None:
        self._plate.visible = bool(swatches)
        if swatches == self._shown:
            return
        self._shown = swatches
        with self._rows, ui.VStack(width=0, height=0):
            for name, colour in swatches:
                with ui.HStack(height=_ROW):
                    ui.Rectangle(width=_ROW, style={"Rectangle": {"background_color": ui.color(*colour)}})
                    ui.Label(name, width=0, style={"Label": {"margin_height": 1}})
