"""The colours of the sky and of its light, in linear RGB where 1 is the picture's white."""

from dataclasses import dataclass

import numpy as np

from real2sim.scene.weather import Weather
from real2sim.support.arrays import Array

WHITE_LUX = 30.0
"""What makes a white surface white in the picture, once it is dark."""

_DAYLIGHTS = (0.0, 0.12, 0.3, 0.6, 1.0)
# fmt: off
_CLEAR = np.array([
    # light                 zenith                   horizon                  glow
    [(0.013, 0.019, 0.036), (0.002, 0.0035, 0.009),  (0.008, 0.011, 0.022),   (0.0, 0.0, 0.0)],
    [(0.035, 0.045, 0.085), (0.006, 0.014, 0.055),   (0.035, 0.045, 0.1),     (0.2, 0.055, 0.01)],
    [(0.16, 0.18, 0.26),    (0.025, 0.085, 0.24),    (0.2, 0.22, 0.22),       (2.0, 0.68, 0.04)],
    [(0.62, 0.5, 0.42),     (0.14, 0.26, 0.55),      (0.62, 0.55, 0.5),       (0.7, 0.35, 0.05)],
    [(1.0, 1.0, 1.0),       (0.2, 0.4, 0.8),         (0.65, 0.75, 0.85),      (0.0, 0.0, 0.0)],
])
_OVERCAST = np.array([
    [(0.015, 0.02, 0.034),  (0.004, 0.0055, 0.01),   (0.01, 0.012, 0.019),    (0.0, 0.0, 0.0)],
    [(0.03, 0.037, 0.06),   (0.018, 0.024, 0.045),   (0.034, 0.04, 0.065),    (0.01, 0.003, 0.0)],
    [(0.1, 0.11, 0.155),    (0.07, 0.085, 0.13),     (0.13, 0.135, 0.18),     (0.08, 0.03, 0.0)],
    [(0.3, 0.31, 0.35),     (0.2, 0.22, 0.27),       (0.3, 0.31, 0.35),       (0.05, 0.025, 0.0)],
    [(0.68, 0.72, 0.78),    (0.36, 0.39, 0.45),      (0.54, 0.57, 0.61),      (0.0, 0.0, 0.0)],
])
# fmt: on
_SUNSET = 0.35, 0.85
"""The daylights between which recorded shadows fade."""
_CLOUDING_RAIN, _CLOUDING_FOG = 3.0, 400.0
"""The rain and the visibility from which the sun is wholly hidden."""
_DAY_LAMPS = 0.2


@dataclass(frozen=True, eq=False)
class Palette:
    light: Array
    """[3] the factor on what was recorded."""
    zenith: Array
    horizon: Array
    """[3], which is also the colour of fog."""
    glow: Array
    """[3] added low in the sky, toward the sun."""
    overcast: float
    sunshine: float
    """The share of recorded sun and shadow that is left."""
    recorded_sky: float
    """The share of the recorded sky that is left."""


def palette_of(weather: Weather) -> Palette:
    overcast = _overcast(weather)
    table = (_CLEAR + overcast * (_OVERCAST - _CLEAR)).reshape(len(_DAYLIGHTS), -1)
    colours = np.square([np.interp(weather.daylight, _DAYLIGHTS, np.sqrt(column)) for column in table.T])
    light, zenith, horizon, glow = colours.reshape(4, 3)
    sunshine = (1 - overcast) * float(np.interp(weather.daylight, _SUNSET, (0, 1)))
    recorded_sky = (1 - overcast) * float(np.interp(weather.daylight, (0.5, 1), (0, 1)))
    return Palette(light, zenith, horizon, glow, overcast, sunshine, recorded_sky)


def darkness(weather: Weather) -> float:
    """From 0 to 1: how far the camera has opened up, and so how strongly lamps light things."""
    return float(np.interp(weather.daylight, (0.0, 0.3, 0.6), (1.0, 0.5, 0.0)))


def lamp_level(weather: Weather) -> float:
    """From 0 to 1: how bright a vehicle's lamps look. They are also on by day, in rain and fog."""
    return max(darkness(weather), _DAY_LAMPS * _overcast(weather) ** 2)


def _overcast(weather: Weather) -> float:
    fog = _CLOUDING_FOG / weather.visibility if weather.visibility else 0.0
    return min(1.0, max(fog, weather.rain / _CLOUDING_RAIN))
