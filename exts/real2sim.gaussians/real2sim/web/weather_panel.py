"""The panel's section on the weather. A whole drag of a slider is one undo step."""

from functools import partial

from real2sim.editor.editor import Editor
from real2sim.editor.weather_form import CUSTOM, SLIDERS, positions, preset_of
from real2sim.scene.weather import WEATHER_PRESETS
from real2sim.web.widgets import Widgets


class WeatherPanel:
    def __init__(self, widgets: Widgets, editor: Editor) -> None:
        self._editor = editor
        self._held: str | None = None
        with widgets.gui.add_folder("Weather", expand_by_default=False):
            self._preset = widgets.dropdown("Preset", self._choose)
            with widgets.sliders(self.let_go):
                self._sliders = {
                    name: widgets.slider(
                        slider.label,
                        (slider.low, slider.high, 10**-slider.decimals),
                        partial(self._slide, name),
                        slider.hint,
                    )
                    for name, slider in SLIDERS.items()
                }

    def refresh(self) -> None:
        preset = preset_of(weather := self._editor.readings.weather())
        self._preset.offer((*WEATHER_PRESETS, preset), preset)
        self._preset.handle.disabled = not self._editor.scene
        for name, position in positions(weather).items():
            self._sliders[name].handle.disabled = not self._editor.scene
            if name != self._held:
                self._sliders[name].show(position)

    def let_go(self) -> None:
        if self._held:
            self._held = None
            self._editor.end_gesture()

    def _choose(self, preset: str) -> None:
        if preset != CUSTOM:
            self._editor.set_weather(preset)

    def _slide(self, name: str, position: float) -> None:
        if name != self._held:
            self._editor.end_gesture()
        self._held = name
        self._editor.slide_weather(name, position)
