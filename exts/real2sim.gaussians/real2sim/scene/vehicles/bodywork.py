"""The measures that describe a vehicle's shape, and the usual ones for each style."""

import re
from dataclasses import dataclass, fields, replace
from enum import StrEnum

import numpy as np


class Style(StrEnum):
    HATCHBACK = "hatchback"
    SEDAN = "sedan"
    SUV = "suv"
    VAN = "van"
    PICKUP = "pickup"
    """It has an open bed behind its cabin."""
    TRUCK = "truck"
    """It has a closed load behind its cabin, which may be the taller of the two."""
    BUS = "bus"


@dataclass(frozen=True)
class Bodywork:
    """Metres, in an actor's frame: x forward, y left, and the origin on the ground under the centre.

    A measure may also be an array that broadcasts against points, which describes many shapes at once.
    """

    style: Style
    length: float
    width: float
    roof: float
    """The height of the cabin."""
    belt: float
    """The height of the windscreen's foot."""
    nose: float
    """The height of the bonnet's front edge."""
    deck: float
    """The height of what lies behind the cabin: a boot, the sides of a bed, or a load."""
    clearance: float
    """The height of the floor."""
    bonnet: float
    """From the front to the windscreen's foot."""
    screen: float
    """From there to the roof, along x."""
    boot: float
    """From the rear to the foot of the rear screen."""
    back: float
    """From there to the roof, along x."""
    lean: float
    """How much further in each side of the cabin is at the roof than at the belt."""
    crown: float
    """How much lower the roof is at its ends than in its middle."""
    sweep: float
    """How far the front corners stand back from the nose."""
    rounding: float
    """The width over which two faces blend."""
    wheel_radius: float
    front_overhang: float
    """From the front to the front axle."""
    rear_overhang: float
    sill: float
    """How far above the belt the side windows begin."""
    glazing: float
    """The share of the cabin's length, from its front, that has side windows."""
    doors: float
    """From the windscreen's foot to the pillar behind the front doors."""
    luggage: float = 0.0
    """The height of a box on the roof."""
    luggage_width: float = 0.0
    luggage_ahead: float = 0.0
    """From the front to that box."""
    luggage_behind: float = 0.0

    @property
    def height(self) -> float:
        return max(self.roof + self.luggage, self.deck)

    @property
    def size(self) -> tuple[float, float, float]:
        return self.length, self.width, self.height

    @property
    def axles(self) -> tuple[float, float]:
        """The x of the front and of the rear axle."""
        return self.length / 2 - self.front_overhang, self.rear_overhang - self.length / 2

    @property
    def cowl(self) -> float:
        """The x of the windscreen's foot."""
        return self.length / 2 - self.bonnet

    @property
    def cabin_end(self) -> float:
        """The x of the rear screen's foot."""
        return self.boot - self.length / 2

    def laden(self) -> "Bodywork":
        """With a box along its roof."""
        ahead, behind = self.bonnet + self.screen + 0.25, self.boot + self.back + 0.05
        return replace(
            self, luggage=0.36, luggage_width=0.55 * self.width, luggage_ahead=ahead, luggage_behind=behind
        )

    def resized(self, length: float, width: float, height: float) -> "Bodywork":
        """The same proportions at another size. Wheels grow more slowly than the rest."""
        along, across, up = length / self.length, width / self.width, height / self.height
        factors = {
            **dict.fromkeys(_ALONG, along),
            **dict.fromkeys(("width", "lean", "luggage_width"), across),
            **dict.fromkeys(("roof", "deck", "belt", "nose", "sill", "luggage"), up),
            **dict.fromkeys(
                ("wheel_radius", "clearance"), np.minimum((along * up) ** 0.25, 1.3 * np.minimum(along, up))
            ),
        }
        return replace(self, **{name: getattr(self, name) * factor for name, factor in factors.items()})


MEASURES = tuple(field.name for field in fields(Bodywork))[1:]
_ALONG = (
    "length",
    "bonnet",
    "screen",
    "boot",
    "back",
    "front_overhang",
    "rear_overhang",
    "doors",
    "luggage_ahead",
    "luggage_behind",
)

# fmt: off
_USUAL = {
    #                  hatch  sedan  SUV    van    pickup truck  bus
    "length":         (4.25,  4.7,   4.6,   4.9,   5.35,  6.8,   12.0),
    "width":          (1.78,  1.82,  1.86,  1.9,   1.87,  2.25,  2.55),
    "roof":           (1.47,  1.45,  1.68,  1.97,  1.82,  2.5,   3.1),
    "belt":           (0.99,  0.98,  1.15,  1.2,   1.27,  1.5,   1.25),
    "nose":           (0.75,  0.74,  0.93,  0.92,  1.05,  1.2,   1.2),
    "deck":           (1.03,  1.05,  1.2,   1.22,  1.33,  2.9,   1.25),
    "clearance":      (0.19,  0.19,  0.26,  0.25,  0.36,  0.38,  0.3),
    "bonnet":         (1.0,   1.15,  1.12,  0.72,  1.25,  0.45,  0.03),
    "screen":         (0.78,  0.8,   0.7,   0.68,  0.65,  0.5,   0.2),
    "boot":           (0.1,   0.52,  0.08,  0.03,  1.65,  4.6,   0.02),
    "back":           (0.45,  0.8,   0.42,  0.14,  0.15,  0.03,  0.08),
    "lean":           (0.2,   0.21,  0.19,  0.13,  0.17,  0.1,   0.04),
    "crown":          (0.05,  0.05,  0.05,  0.04,  0.03,  0.03,  0.02),
    "sweep":          (0.24,  0.24,  0.22,  0.18,  0.16,  0.12,  0.1),
    "rounding":       (0.17,  0.17,  0.17,  0.18,  0.15,  0.15,  0.2),
    "wheel_radius":   (0.315, 0.325, 0.36,  0.34,  0.39,  0.42,  0.48),
    "front_overhang": (0.85,  0.9,   0.91,  0.89,  0.9,   1.1,   2.7),
    "rear_overhang":  (0.78,  1.02,  0.96,  1.0,   1.2,   1.8,   3.3),
    "sill":           (0.0,   0.0,   0.0,   0.03,  0.0,   0.03,  0.15),
    "glazing":        (1.0,   1.0,   1.0,   0.36,  1.0,   1.0,   1.0),
    "doors":          (1.35,  1.38,  1.33,  1.45,  1.25,  1.55,  1.5),
}
# fmt: on
USUAL = {style: Bodywork(style, **{k: v[i] for k, v in _USUAL.items()}) for i, style in enumerate(Style)}
"""Rounded from the published dimensions of common European and Japanese models."""

_CARS = (Style.HATCHBACK, Style.SEDAN, Style.SUV, Style.VAN, Style.PICKUP)
_STYLES_BY_WORD = {
    "motorcycle": (),
    "bicycle": (),
    "trailer": (),
    **{style.value: (style,) for style in (Style.HATCHBACK, Style.SEDAN, Style.SUV, Style.PICKUP)},
    "tram": (Style.BUS,),
    "bus": (Style.BUS, Style.VAN),
    "truck": (Style.TRUCK, Style.PICKUP, Style.VAN),
    "van": (Style.VAN, Style.SUV, Style.TRUCK),
    "car": _CARS,
    "vehicle": tuple(Style),
}
"""The more particular words come first."""


def styles_of(label: str) -> tuple[Style, ...]:
    """Those that an actor of a class such as `van` or `box_truck` may have. Other classes have none."""
    words = re.split(r"[\W_]", label)
    return next((styles for word, styles in _STYLES_BY_WORD.items() if word in words), ())


def is_vehicle(label: str) -> bool:
    """Whether a class has four wheels or more."""
    return bool(styles_of(label)) or "trailer" in label


def nearest_style(styles: tuple[Style, ...], size: tuple[float, ...]) -> Style:
    """The one whose usual length, width and height are most like `size`."""
    logs = np.log(np.maximum(size, 1e-3))
    return min(styles, key=lambda style: float(np.square(logs - np.log(USUAL[style].size)).sum()))
