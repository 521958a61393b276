"""The extension's settings."""

from dataclasses import dataclass
from typing import Any

import carb.settings

from real2sim.editor.colouring import Colouring

EXTENSION = "real2sim.gaussians"
INSTALL = "in the Real2Sim checkout, run: python tools/kit_install.py"
OURS, RTX = "real2sim", "rtx"


@dataclass(frozen=True)
class Setting:
    key: str
    default: Any

    def get(self) -> Any:
        value = carb.settings.get_settings().get(f"/exts/{EXTENSION}/{self.key}")
        return self.default if value is None else value

    def set(self, value: object) -> None:
        carb.settings.get_settings().set(f"/exts/{EXTENSION}/{self.key}", value)


DEVICE = Setting("device", "auto")
SPLAT_RENDERER = Setting("splatRenderer", OURS)
COLOUR_BY = Setting("colourBy", Colouring.APPEARANCE.value)
SHOW_WINDOW = Setting("showWindow", True)
