"""What is measured of a run, and whether that passes."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from real2sim.physics.traffic import GLANCE
from real2sim.scenario.format import Expectations
from real2sim.scenario.loop.agents import Agent
from real2sim.scene.roadmap import RoadMap

_SMOOTHED = 4, 10
"""Glances over which an acceleration, and a jerk, are means."""
_TYRE_INSET = 0.15


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INVALID = "invalid"
    """The ego left the observed part of the scene."""
    ERROR = "error"
    """The policy raised, hung or gave no action, or the run could not be set up."""


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Of the ego, in metres and seconds. All but `delta_v` and `crush` end at its first contact."""

    collided: bool = False
    collided_with: str | None = None
    """An actor's name, an obstacle's path, or `background`."""
    collision_time: float | None = None
    impact_speed: float | None = None
    """Relative to what it hit."""
    delta_v: float | None = None
    """Its cabin's greatest change of velocity within one collision. None if the run stopped at contact."""
    crush: float | None = None
    """The furthest that any part of it was from its place."""
    other_crush: float | None = None
    """The same of what it hit."""
    others_collided: tuple[str, ...] = ()
    """Every actor that touched anything."""
    min_ttc: float | None = None
    """The least time to collision with an actor, had both kept their velocities. None if they never would."""
    min_gap: float | None = None
    off_road: float = 0.0
    """Seconds with a tyre outside the drivable area."""
    max_acceleration: float = 0.0
    """In any level direction, as a mean over 0.2 s."""
    max_jerk: float = 0.0
    """As a mean over 0.5 s."""
    progress: float = 0.0
    """Along the route."""
    duration: float = 0.0
    unfired: tuple[str, ...] = ()
    """The steps that never began."""
    left_observed: bool = False


class Scorer:
    def __init__(self, road: RoadMap, ego: Agent) -> None:
        self._road, self._ego, self._origin = road, ego, ego.along
        self.progress = self.off_road = 0.0
        self.min_ttc = self.min_gap = math.inf
        self.left_observed = False
        self._velocities: list[complex] = []
        self._headings: list[complex] = []
        side = 1j * (ego.player.half.imag - _TYRE_INSET)
        self._tyres = [x + y for x in (ego.chassis.front_axle, ego.chassis.rear_axle) for y in (side, -side)]

    def add(self, ttc: float, gap: float) -> None:
        """At each glance before the ego is hit."""
        place, heading = self._ego.place, self._ego.heading
        if self._velocities and not all(self._road.drivable.holds(place + heading * t) for t in self._tyres):
            self.off_road += GLANCE
        self.left_observed |= not self._road.observed.holds(place)
        self.progress = self._ego.along - self._origin
        self.min_ttc, self.min_gap = min(self.min_ttc, ttc), min(self.min_gap, max(gap, 0.0))
        self._velocities.append(self._ego.velocity)
        self._headings.append(heading)

    def comfort(self) -> tuple[float, float]:
        """The greatest acceleration and jerk that its passengers felt."""
        velocities, (short, long) = np.array(self._velocities), _SMOOTHED
        felt = (
            (velocities[short:] - velocities[:-short]) / (short * GLANCE) / np.array(self._headings)[short:]
        )
        jerks = (felt[long:] - felt[:-long]) / (long * GLANCE)
        return float(np.abs(felt).max(initial=0)), float(np.abs(jerks).max(initial=0))


def judged(scores: Scores, expect: Expectations) -> tuple[Outcome, tuple[str, ...]]:
    """The outcome, and each reason why it is no pass."""
    reasons = []
    if expect.no_collision and scores.collided:
        reasons.append(
            f"hit {scores.collided_with} at {scores.collision_time:.2f} s and {scores.impact_speed:.1f} m/s"
        )
    for key, limit in expect:
        bound, _, name = key.partition("_")
        value = getattr(scores, name := key if hasattr(scores, key) else name, None)
        if bound == "max" and None not in (value, limit) and value > limit:
            reasons.append(f"{name} was {value:.3g}, and must be at most {limit:g}")
        elif bound == "min" and None not in (value, limit) and value < limit:
            reasons.append(f"{name} was {value:.3g}, and must be at least {limit:g}")
    if expect.all_triggers_fire and scores.unfired:
        reasons.append(f"never began: {', '.join(scores.unfired)}")
    if scores.left_observed:
        return Outcome.INVALID, (f"left the observed part of the scene at {scores.duration:.2f} s", *reasons)
    return Outcome.FAILED if reasons else Outcome.PASSED, tuple(reasons)
