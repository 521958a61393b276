"""What the painter needs to know of a stage at one instant. None of it refers to the stage."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from real2sim.scene.ground import Ground
from real2sim.scene.lamps import Lamp
from real2sim.scene.shadows import Sunlight
from real2sim.scene.weather import Weather
from real2sim.support.arrays import Array


@dataclass(frozen=True, eq=False)
class Fittings:
    """What goes wherever an actor goes."""

    part_from_body: Array
    """[4, 4] into the frame of its first part in a snapshot."""
    size: tuple[float, float, float]
    lamps: tuple[Lamp, ...] = ()
    """In its body's frame."""

    def same_as(self, other: "Fittings") -> bool:
        alike = (self.size, self.lamps) == (other.size, other.lamps)
        return alike and np.array_equal(self.part_from_body, other.part_from_body)


@dataclass(frozen=True)
class Carrier:
    """The ego's motion. Cameras within `reach` metres of its `position` share it."""

    position: tuple[float, ...]
    reach: float
    velocity: tuple[float, ...]
    spin: tuple[float, ...]
    """Radians a second, about the world's axes."""


@dataclass(frozen=True, eq=False)
class Conditions:
    weather: Weather
    time: float
    seed: int
    ground: Ground
    sun: Sunlight = field(default_factory=Sunlight)
    lamps: tuple[Lamp, ...] = ()
    """In the world: the street's, and the ego's."""
    fittings: Mapping[int, Fittings] = field(default_factory=dict)
    """By instance number."""
    carrier: Carrier | None = None
    cabin_lamps: tuple[Lamp, ...] = ()
    """In the world: those of an ego that has a body, for pictures from which that is left out."""

    def same_as(self, other: "Conditions | None") -> bool:
        """Whether one snapshot, from one view, would give the same picture in both."""
        return (
            other is not None
            and self._facts() == other._facts()
            and all(each.same_as(other.fittings[number]) for number, each in self.fittings.items())
        )

    def _facts(self) -> tuple[object, ...]:
        falling = (self.time, self.carrier) if self.weather.rain else None
        lamps = self.lamps + self.cabin_lamps
        return self.weather, self.seed, self.ground, self.sun, lamps, set(self.fittings), falling
