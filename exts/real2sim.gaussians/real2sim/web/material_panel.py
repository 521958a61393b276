"""The selected actor's material: its preset, and the values that this reads."""

from contextlib import suppress
from functools import partial
from typing import Any

from real2sim.editor.editor import Editor
from real2sim.editor.material_form import PARTS, VALUES, WHOLE, offered_values, zone_of
from real2sim.stage.changes import SetMaterial, TuneMaterial
from real2sim.stage.presets import PRESETS, TEST_VEHICLES, material_preset
from real2sim.support.errors import InputError
from real2sim.web.widgets import Widgets

_IMPOSSIBLE = "(impossible)"


class MaterialPanel:
    def __init__(self, widgets: Widgets, editor: Editor) -> None:
        self._editor, self._part = editor, WHOLE
        self._preset = widgets.dropdown("Material", self._set_preset)
        with widgets.gui.add_folder("Material values", expand_by_default=False):
            self._parts = widgets.dropdown("Zone", partial(setattr, self, "_part"))
            self._fields = {
                name: widgets.number(
                    f"{value.label} ({value.unit})" if value.unit else value.label,
                    10.0**-value.decimals,
                    partial(self._set_value, name),
                    value.hint,
                )
                for name, value in VALUES.items()
            }

    def refresh(self) -> None:
        preset, values = _IMPOSSIBLE, {}
        with suppress(InputError):  # The editor has said what is wrong. Choosing a preset mends it.
            if actor := self._editor.selection:
                preset, values = actor.material().name, offered_values(actor, self._part)
        self._preset.offer((*PRESETS, preset), preset)
        self._parts.offer(PARTS, self._part)
        self._parts.handle.visible = preset in TEST_VEHICLES
        for name, field in self._fields.items():
            field.handle.visible = name in values
            if name in values:
                field.show(values[name])

    def _set_preset(self, name: str) -> None:
        if (actor := self._editor.selection) and name != _IMPOSSIBLE:
            self._editor.apply(SetMaterial(actor.name, material_preset(name)))

    def _set_value(self, name: str, number: Any) -> None:
        if actor := self._editor.selection:
            values = {name: number * VALUES[name].in_si}
            self._editor.apply(TuneMaterial(actor.name, values, zone_of(actor, self._part)))
