"""Raindrops. They fill the world, and depend only on a seed and the time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from real2sim.scene.cameras import View
from real2sim.sensors.weather.conditions import Conditions
from real2sim.sensors.weather.motion import CameraMotion
from real2sim.support.arrays import Array

REACH = 10.0
"""Metres within which drops are drawn. Further rain is haze. Their pattern repeats at twice this."""
EXPOSURE = 1 / 60
"""Seconds."""

_NEAREST = 0.35
_WIDEST = {False: 1.5, True: 2.6}
"""Radians from the axis, by whether a lens is angular. Further out a streak could cross the image."""
_DENSITY = 2.2, 0.6
"""Drops large enough to see in a cubic metre, as a factor on and a power of the rate of rain."""
_DIAMETERS = 0.0015, 0.0045
_WIND, _GUSTS = (0.9, 0.5), 0.2


@dataclass(frozen=True, eq=False)
class Streaks:
    """N drops before one camera."""

    positions: Array
    """[N, 3] in the world, at the picture's time."""
    ends: Array
    """[N, 2, 2] in the image, as the exposure of that part of it begins and ends."""
    widths: Array
    """[N] pixels."""
    strengths: Array
    """[N] falling to 0 at `REACH`, and at the lens."""


def streaks_in(view: View, motion: CameraMotion, conditions: Conditions) -> Streaks:
    lens, eye, axes = view.lens, view.world_from_camera[:3, 3], view.world_from_camera[:3, :3]
    factor, power = _DENSITY
    count = round(factor * conditions.weather.rain**power * (2 * REACH) ** 3)
    starts, velocities, diameters = _drops(conditions.seed, count)
    offsets = velocities * conditions.time + starts - eye[:, None]
    offsets -= 2 * REACH * np.rint(offsets / (2 * REACH))
    distances = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    corners = lens.rays(np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * (lens.width, lens.height))
    widest = np.arccos((corners[:, 2] / np.linalg.norm(corners, axis=1)).min()) + 0.15
    ahead = np.einsum("i,ij->j", axes[:, 2], offsets) > distances * np.cos(min(widest, _WIDEST[lens.angular]))
    rows = np.flatnonzero(ahead & (distances < REACH) & (distances > _NEAREST))
    offsets, distances = offsets[:, rows].T, distances[rows]

    points, drift = offsets @ axes, motion.drift(offsets, velocities[:, rows].T) @ axes
    if lens.readout_seconds:
        for _ in range(2):
            points = offsets @ axes + drift * lens.delays(lens.project(_in_front(points, view)))[:, None]
    moments = np.array([[-0.5], [0.5]]) * EXPOSURE
    ends = lens.project(_in_front(points[:, None] + drift[:, None] * moments, view))
    strengths = np.interp(distances, (_NEAREST, 2 * _NEAREST, 0.6 * REACH, REACH), (0, 1, 1, 0))
    shown = ((ends.max(axis=1) > 0) & (ends.min(axis=1) < (lens.width, lens.height))).all(axis=1)
    widths = diameters[rows] / (distances * lens.pixel_angle)
    return Streaks((eye + offsets)[shown], ends[shown], widths[shown], strengths[shown])


def _in_front(points: Array, view: View) -> Array:
    return points if view.lens.angular else np.maximum(points, (-np.inf, -np.inf, 0.02))


@lru_cache(maxsize=2)
def _drops(seed: int, count: int) -> tuple[Array, Array, Array]:
    """Positions at time 0 and velocities [3, N], and diameters [N]. Heavier rain adds to the same drops."""
    draws = np.ascontiguousarray(np.random.default_rng(seed).random((count, 6)).T)
    diameters = np.interp(draws[3] ** 3, (0, 1), _DIAMETERS)
    falling = 9.65 - 10.3 * np.exp(-600 * diameters)
    sideways = np.array(_WIND)[:, None] + _GUSTS * (2 * draws[4:] - 1)
    return 2 * REACH * draws[:3], np.vstack([sideways, -falling]), diameters
