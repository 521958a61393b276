"""From a way that a vehicle should go to its steering and its pedals."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from real2sim.physics.driver import MOST_STEERING
from real2sim.physics.dynamics.wheels import UNDERSTEER
from real2sim.scene.lines import Line, lengths_along
from real2sim.support.arrays import Array

MOST_BRAKING = 10.0
"""m/s² that can be asked of the brakes."""
CORNERING = 0.6
"""The share of its grip that a careful driver uses in a bend."""
TIGHTEST = 0.2
"""Per metre: the curvature of a car's turning circle."""

_LEAST_LOOK, _LOOK_SECONDS = 1.6, 0.3
"""Metres, and seconds of travel, from a vehicle's middle to the place that it steers for."""
_SPEED_GAIN, _PLACE_GAIN = 3.0, 1.5
"""m/s² for each m/s, and for each metre, by which it is behind."""
_PREVIEW = 0.15
"""Seconds by which pedals are pressed early, as they take about that long to act."""


class Command(NamedTuple):
    steering: float
    """Radians of the front wheels, to the left."""
    acceleration: float
    """m/s². Below zero it brakes, and then stands."""


@dataclass(frozen=True)
class Chassis:
    """In metres along a vehicle, from its middle."""

    front_axle: float
    rear_axle: float

    @property
    def wheelbase(self) -> float:
        return self.front_axle - self.rear_axle

    def steering(self, line: Line, along: float, place: complex, heading: complex, speed: float) -> float:
        """By pure pursuit, for a vehicle whose middle is at `place`, which is `along` the line."""
        goal = (complex(line.at(along + max(_LEAST_LOOK, _LOOK_SECONDS * speed))) - place) / heading
        # The middle and the goal lie on one circle, whose centre is abreast of the rear axle.
        bend = 2 * goal.imag / max(abs(goal - self.rear_axle) ** 2 - self.rear_axle**2, 0.1)
        return self.steering_for(bend if goal.real > 0 else math.copysign(1.0, goal.imag), speed)

    def steering_for(self, bend: float, speed: float) -> float:
        """`bend` is a curvature."""
        steering = math.atan(bend * self.wheelbase) + UNDERSTEER * bend * speed**2
        return min(max(steering, -MOST_STEERING), MOST_STEERING)


def reaching(wanted: float, speed: float) -> float:
    """The m/s² that bring a vehicle to a speed."""
    return _SPEED_GAIN * (wanted - speed) - (wanted < 0.05)


def shift_length(speed: float, shift: Array | float, sideways: float) -> Array:
    """Metres in which a vehicle moves over by `shift`, along half a cosine, with `sideways` m/s² at most."""
    return np.sqrt(np.pi**2 / 2 * np.abs(shift) * max(speed**2 / sideways, 1 / TIGHTEST))


def speed_for_bends(line: Line, along: float, speed: float, sideways: float) -> float:
    """The most m/s from which it can take what is ahead, with `sideways` m/s² and gentle braking."""
    ahead = np.arange(0.0, 4 + speed**2 / 6, 2.0)
    bends = np.abs(line.curvatures(along + ahead))
    return float(np.sqrt((sideways / np.maximum(bends, 1e-6) + 6 * ahead).min()))


class Course:
    """Timed places in the world, which a vehicle is steered along."""

    def __init__(self, times: Array, places: Array, heading: complex) -> None:
        lengths = lengths_along(places)
        self._times, self._lengths = times, lengths
        self._middles, self._speeds = (times[1:] + times[:-1]) / 2, np.diff(lengths) / np.diff(times)
        self._line = Line(places if lengths[-1] > 0.3 else places[0] + np.array([0, heading]))

    def command(
        self, chassis: Chassis, time_s: float, place: complex, heading: complex, speed: float
    ) -> Command:
        """Past its last time, a vehicle keeps its last speed."""
        wanted, soon = np.interp((time_s, time_s + 2 * _PREVIEW), self._middles, self._speeds).tolist()
        length = (
            float(np.interp(time_s, self._times, self._lengths)) + max(time_s - self._times[-1], 0) * wanted
        )
        along = self._line.locate(place, length)[0]
        push = (
            (soon - wanted) / (2 * _PREVIEW)
            + reaching(wanted, speed)
            + _PLACE_GAIN * (length - along) * (wanted > 0.05)
        )
        return Command(chassis.steering(self._line, along, place, heading, speed), push)


def unit(direction: complex) -> complex:
    return cmath.exp(1j * cmath.phase(direction))
