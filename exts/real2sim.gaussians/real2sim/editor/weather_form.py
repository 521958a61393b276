"""The weather as the editors offer it: presets, and a slider for each value."""

from dataclasses import dataclass, replace

from real2sim.scene.weather import WEATHER_PRESETS, Weather

CUSTOM = "custom"
_NO_FOG = 1000.0
"""Metres: the end of the slider. What hides less is haze, which a script can still set."""


@dataclass(frozen=True)
class Slider:
    label: str
    hint: str
    low: float
    high: float
    decimals: int


SLIDERS = {
    "daylight": Slider("Daylight", "1 as recorded, 0.3 at dusk, 0 at night. Lamps come on.", 0.0, 1.0, 2),
    "visibility": Slider("Visibility (m)", "Through fog. At the right end there is none.", 5.0, _NO_FOG, 0),
    "rain": Slider("Rain (mm/h)", "5 is moderate, and 50 a downpour.", 0.0, 100.0, 0),
    "wetness": Slider("Wet road", "It has less grip, so a change ends a simulation.", 0.0, 1.0, 2),
}


def preset_of(weather: Weather) -> str:
    return next((name for name, preset in WEATHER_PRESETS.items() if preset == weather), CUSTOM)


def positions(weather: Weather) -> dict[str, float]:
    """Where each slider stands."""
    values = vars(weather) | {"visibility": weather.visibility or _NO_FOG}
    return {name: _on(slider, values[name]) for name, slider in SLIDERS.items()}


def slid(weather: Weather, name: str, position: float) -> Weather:
    """With one slider moved."""
    value = _on(SLIDERS[name], position)
    return replace(weather, **{name: 0.0 if (name, value) == ("visibility", _NO_FOG) else value})


def _on(slider: Slider, value: float) -> float:
    return round(float(min(max(value, slider.low), slider.high)), slider.decimals)
