"""The proportions of each type of car. Here x is forward from a car's centre, and z up from the road."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from real2sim.support.arrays import Array

_Point = tuple[float, float]
_Corner = tuple[float, float, float]
_ROUNDING = np.linspace(-0.11, 0.11, 9)
"""Offsets over which the silhouette's corners are averaged."""


@dataclass(frozen=True)
class CarShape:
    """Lengths are in metres, and points are (x, z) on the centre line, from the tail to the nose."""

    label: str
    width: float
    tail: _Point
    rear_screen_foot: _Point
    roof_rear: _Point
    roof_peak: _Point
    roof_front: _Point
    windscreen_foot: _Point
    nose: _Point
    waist: float
    """The height at which the side windows begin."""
    pillars: tuple[float, ...]
    """The x of the side windows' rear end, and of each pillar between them."""
    axles: tuple[float, float]
    wheel_radius: float
    clearance: float
    luggage: tuple[tuple[_Corner, _Corner], ...] = ()
    """The lowest and highest (x, y, z) of boxes that it carries, in its own paint."""

    @property
    def length(self) -> float:
        return self.nose[0] - self.tail[0]

    @property
    def height(self) -> float:
        return self.roof_peak[1]

    def top(self, x: ArrayLike) -> Array:
        """The height of the silhouette."""
        bonnet = (self.nose[0] - 0.45, 0.4 * self.nose[1] + 0.6 * self.windscreen_foot[1])
        roof = (self.roof_rear, self.roof_peak, self.roof_front)
        knots = np.array([self.tail, self.rear_screen_foot, *roof, self.windscreen_foot, bonnet, self.nose])
        return np.interp(np.asarray(x)[..., None] + _ROUNDING, *knots.T).mean(axis=-1)

    def half_width(self, z: ArrayLike) -> Array:
        """Half the width amidships: tucked in at the sill, and leaning in above the waist."""
        heights = (self.clearance, self.clearance + 0.12, 0.62, self.waist - 0.13, self.waist, self.height)
        lean = 0.1 if self.label == "van" else 0.19
        return self.width / 2 - np.interp(
            np.asarray(z), heights, (0.07, 0.025, 0, 0.012, 0.055, 0.055 + lean)
        )


# fmt: off
SEDAN = CarShape(
    "car", 1.82, (-2.3, 0.98), (-1.72, 1.05), (-0.92, 1.41), (-0.25, 1.45), (0.38, 1.41), (1.15, 0.99),
    (2.3, 0.72), waist=0.95, pillars=(-1.38, -0.95, -0.18), axles=(-1.33, 1.42),
    wheel_radius=0.33, clearance=0.2,
)
HATCHBACK = CarShape(
    "car", 1.77, (-2.05, 0.94), (-1.95, 1.02), (-1.52, 1.44), (-0.4, 1.49), (0.35, 1.44), (1.1, 0.99),
    (2.05, 0.73), waist=0.95, pillars=(-1.42, -1.02, -0.22), axles=(-1.3, 1.26),
    wheel_radius=0.32, clearance=0.19,
)
ESTATE = CarShape(
    "car", 1.82, (-2.35, 0.95), (-2.26, 1.02), (-1.88, 1.45), (-0.4, 1.5), (0.42, 1.44), (1.2, 0.99),
    (2.35, 0.73), waist=0.95, pillars=(-1.95, -1.1, -0.15), axles=(-1.35, 1.46),
    wheel_radius=0.33, clearance=0.2,
)
SUV = CarShape(
    "car", 1.9, (-2.28, 1.1), (-2.2, 1.19), (-1.84, 1.66), (-0.5, 1.71), (0.42, 1.66), (1.1, 1.16),
    (2.28, 0.92), waist=1.12, pillars=(-1.82, -1.08, -0.16), axles=(-1.36, 1.4),
    wheel_radius=0.37, clearance=0.27,
)
VAN = CarShape(
    "van", 1.94, (-2.45, 1.2), (-2.42, 1.28), (-2.3, 1.95), (-0.5, 2.0), (0.95, 1.93), (1.68, 1.2),
    (2.45, 0.92), waist=1.18, pillars=(0.15,), axles=(-1.45, 1.58),
    wheel_radius=0.35, clearance=0.24,
)
# fmt: on
SHAPES = (SEDAN, HATCHBACK, ESTATE, SUV, VAN)

# fmt: off
BUBBLE = CarShape(
    "car", 1.62, (-2.0, 0.55), (-1.45, 0.98), (-0.75, 1.42), (-0.1, 1.56), (0.5, 1.42), (0.85, 1.05),
    (2.0, 0.6), waist=1.0, pillars=(-0.95, -0.25), axles=(-1.2, 1.22), wheel_radius=0.32, clearance=0.2,
)
WEDGE = CarShape(
    "car", 1.92, (-2.2, 0.95), (-2.05, 0.97), (-0.5, 1.17), (-0.1, 1.2), (0.3, 1.16), (1.25, 0.8),
    (2.2, 0.56), waist=0.82, pillars=(-0.7,), axles=(-1.3, 1.25), wheel_radius=0.31, clearance=0.14,
)
# fmt: on
ODD_SHAPES = (
    replace(ESTATE, luggage=(((-1.6, -0.4, 1.46), (0.2, 0.4, 1.82)),)),
    BUBBLE,
    replace(VAN, luggage=(((-2.2, -0.72, 1.9), (-0.2, 0.72, 2.4)),)),
    WEDGE,
    replace(SUV, luggage=(((-2.52, -0.33, 0.62), (-2.2, 0.33, 1.28)),)),
)
"""What no fitted bodywork can be: a roof box, a dome, a camper's stepped roof, a wedge and a spare wheel."""
