"""What a policy may answer, and the delays between its answer and the wheels."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from real2sim.physics.driver import MOST_STEERING, MOST_THROTTLE
from real2sim.physics.traffic import GLANCE
from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.loop.steering import MOST_BRAKING, Command, Course
from real2sim.scene.lines import in_plan
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

MAX_POINTS, MAX_REACH = 1000, 2000.0
"""Of a trajectory: rows, and metres."""

_RATES = np.array([1.2, 40.0])
"""Radians, and m/s², by which the ego's controls change in a second at most."""
_FORMS = (
    "[steer, pedal] from -1 to 1, {'steering': rad, 'acceleration': m/s²} or {'trajectory': rows of t, x, y}"
)


def understood(action: Any, ego: Agent, time_s: float) -> Command | Course:
    """`action` answers what was measured at `time_s`, when the ego was where it is now."""
    if not isinstance(action, Mapping):
        if (numbers := _numbers(action)).shape != (2,):
            raise InputError(f"an action is {_FORMS}; this has the shape {numbers.shape}")
        steer, pedal = numbers.clip(-1, 1).tolist()
        return Command(steer * MOST_STEERING, pedal * (MOST_THROTTLE if pedal > 0 else MOST_BRAKING))
    if set(action) == {"trajectory"}:
        return _course(_numbers(action["trajectory"]), ego, time_s)
    if not action or not set(action) <= set(Command._fields):
        raise InputError(f"an action is {_FORMS}; this has the keys {list(action)!r:.80}")
    if (numbers := _numbers([action.get(key, 0.0) for key in Command._fields])).size != 2:
        raise InputError("an action's steering and acceleration are one number each")
    return Command(
        *numbers.ravel().clip((-MOST_STEERING, -MOST_BRAKING), (MOST_STEERING, MOST_THROTTLE)).tolist()
    )


class Actuators:
    """Until the first answer arrives, the ego keeps its speed and its bend."""

    def __init__(self, latency: float, steering: float) -> None:
        self.applied = Command(steering, 0.0)
        self._latency = latency
        self._current: Command | Course = self.applied
        self._waiting: deque[tuple[float, Command | Course]] = deque()

    def send(self, order: Command | Course, time_s: float) -> None:
        self._waiting.append((time_s + self._latency, order))

    def next(self, ego: Agent, time_s: float) -> Command:
        """The mean over the glance from `time_s`. An answer may arrive at any moment within it."""
        now, end, total = time_s, time_s + GLANCE, np.zeros(2)
        while now < end - 1e-9:
            while self._waiting and self._waiting[0][0] < now + 1e-9:
                self._current = self._waiting.popleft()[1]
            seconds = min(self._waiting[0][0] if self._waiting else end, end) - now
            wanted = self._command(ego, time_s).clip((-1, -MOST_BRAKING), (1, MOST_THROTTLE))
            change = (wanted - self.applied).clip(-seconds * _RATES, seconds * _RATES)
            total += (self.applied + change) * seconds - change * np.abs(change) / _RATES / 2
            self.applied, now = Command(*(self.applied + change).tolist()), now + seconds
        return Command(*(total / GLANCE).tolist())

    def _command(self, ego: Agent, time_s: float) -> Array:
        if isinstance(self._current, Command):
            return np.array(self._current)
        return np.array(self._current.command(ego.chassis, time_s, ego.place, ego.heading, ego.speed))


def _numbers(values: Any) -> Array:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if not np.isfinite(numbers).all():
        raise InputError(
            f"an action is {_FORMS}, in finite numbers; this is {' '.join(repr(values).split()):.80}"
        )
    return numbers


def _course(rows: Array, ego: Agent, time_s: float) -> Course:
    if rows.ndim != 2 or rows.shape[1] != 3 or not 1 <= len(rows) <= MAX_POINTS:
        raise InputError(
            f"a trajectory has 1 to {MAX_POINTS:,} rows of t, x and y; this has the shape {rows.shape}"
        )
    if rows[0, 0] > 0:
        rows = np.vstack([np.zeros(3), rows])
    if (
        len(rows) < 2
        or (np.diff(rows[:, 0]) <= 0).any()
        or np.abs(np.diff(rows[:, 1:], axis=0)).sum() > MAX_REACH
    ):
        raise InputError(f"a trajectory's times must rise past 0, and it may be {MAX_REACH:,.0f} m long")
    return Course(time_s + rows[:, 0], ego.place + ego.heading * in_plan(rows[:, 1:]), ego.heading)
