"""Drives the route at the route's speed, and reads no sensor."""

from typing import Any

import numpy as np

from real2sim.scenario.loop.steering import shift_length
from real2sim.scene.lines import Line, as_xy, in_plan
from real2sim.support.arrays import Array

TIMES = np.arange(0.0, 3.01, 0.1)

_SIDEWAYS = 4.0
"""m/s² with which it moves over."""
_ACCELERATION, _SLOWING = 2.5, 5.0
_RESPONSE = 0.3
"""Seconds in which a difference of speed is made up, if those allow."""


def replay(observation: dict[str, Any]) -> dict[str, Array]:
    route = Line(in_plan(observation["route"]["points"].astype(float)))
    along, left = route.locate(0j)
    speeds = speeds_toward(float(observation["speed"]), float(observation["route"]["speed"]))
    return trajectory(route, along, speeds, left, 0.0)


def speeds_toward(speed: float, wanted: float) -> Array:
    """At each of `TIMES`."""
    rate = np.clip((wanted - speed) / _RESPONSE, -_SLOWING, _ACCELERATION)
    return np.clip(speed + rate * TIMES, min(speed, wanted), max(speed, wanted)).clip(min=0)


def change_length(speed: float, shift: Array | float) -> Array:
    """Metres in which it moves over by `shift` metres."""
    return np.maximum(shift_length(speed, shift, _SIDEWAYS), 2.0)


def trajectory(route: Line, along: float, speeds: Array, left: float, goal: float) -> dict[str, Array]:
    """From `left` of the route to `goal` metres left of it. A small offset is steered out at once."""
    distances = np.append(0.0, np.cumsum(np.diff(TIMES) * (speeds[1:] + speeds[:-1]) / 2))
    near = np.clip(goal - left, -(most := 0.25 + 0.02 * speeds[0]), most)
    length = change_length(speeds[0], goal - left - near)
    offsets = left + near + (goal - left - near) * np.sin(np.pi / 2 * np.minimum(distances / length, 1)) ** 2
    return {"trajectory": np.column_stack([TIMES, as_xy(route.at(along + distances, offsets))])}
