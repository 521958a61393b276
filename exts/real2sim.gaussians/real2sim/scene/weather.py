"""Weather and time of day, as a change to the light in which a scene was recorded."""

from dataclasses import dataclass, fields

from real2sim.support.errors import InputError, unknown_name

_RANGES = {"daylight": (0, 1), "visibility": (0, 100_000), "rain": (0, 200), "wetness": (0, 1)}
_LEAST_VISIBILITY = 5.0
_WET_GRIP = 0.77
"""Tyres hold with about 0.5 on wet asphalt, where they hold with 0.65 on dry."""
_CONTRAST_LOSS = 3.0
"""Visibility is the distance at which 5% of the contrast is left."""
_RAIN_EXTINCTION = 3.65e-4, 0.63
"""Per metre, as a factor on and a power of the rate of rain."""


@dataclass(frozen=True, kw_only=True)
class Weather:
    """The defaults leave a scene as it was recorded."""

    daylight: float = 1.0
    """1 as recorded, about 0.3 at dusk, and 0 at night. Lamps come on as it falls."""
    visibility: float = 0.0
    """Metres that one can see through fog, or 0 for no fog."""
    rain: float = 0.0
    """Millimetres an hour."""
    wetness: float = 0.0
    """Of the road, from 0 to 1."""

    def __post_init__(self) -> None:
        for name in WEATHER_VALUES:
            value, (low, high) = getattr(self, name), _RANGES[name]
            if not low <= value <= high:
                raise InputError(f"{name}={value:g}: must be from {low} to {high:,}")
        if 0 < self.visibility < _LEAST_VISIBILITY:
            raise InputError(
                f"visibility={self.visibility:g}: must be {_LEAST_VISIBILITY:g} m or more, or 0 for no fog"
            )

    @property
    def grip(self) -> float:
        """The share of a dry road's friction that tyres keep."""
        return 1 - (1 - _WET_GRIP) * self.wetness

    @property
    def extinction(self) -> float:
        """Per metre: fog and rain let exp(-extinction * distance) of a beam through."""
        factor, power = _RAIN_EXTINCTION
        return (_CONTRAST_LOSS / self.visibility if self.visibility else 0.0) + factor * self.rain**power


WEATHER_VALUES = tuple(field.name for field in fields(Weather))
CLEAR = Weather()
WEATHER_PRESETS = {
    "clear": CLEAR,
    "dusk": Weather(daylight=0.3),
    "night": Weather(daylight=0.0),
    "fog": Weather(visibility=60.0, wetness=0.25),
    "rain": Weather(rain=20.0, wetness=1.0),
    "night-rain": Weather(daylight=0.0, rain=20.0, wetness=1.0),
}


def weather_preset(name: str) -> Weather:
    """`clear`, `dusk`, `night`, `fog`, `rain` or `night-rain`."""
    key = name.strip().lower().replace("_", "-").replace(" ", "-")
    if key not in WEATHER_PRESETS:
        raise unknown_name("preset", name, WEATHER_PRESETS, "weather")
    return WEATHER_PRESETS[key]


def as_weather(weather: Weather | str) -> Weather:
    return weather_preset(weather) if isinstance(weather, str) else weather
