"""The class and the whole box of something that was seen from some sides only."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import rigid
from real2sim.scene.vehicles.bodywork import USUAL, Style
from real2sim.support.arrays import Array

_SMALL = {"pedestrian": (0.7, 0.7), "cyclist": (1.75, 0.7), "motorcyclist": (2.1, 0.85), "object": (0.5, 0.5)}
"""The usual length and width, in metres."""
LABELS = dict.fromkeys(Style, "car") | {style: style.value for style in (Style.VAN, Style.TRUCK, Style.BUS)}
_TOLD_BY_SIZE = Style.HATCHBACK, Style.SUV, Style.VAN, Style.TRUCK, Style.BUS
WALKING, _CYCLING = 2.6, 11.0
"""The top speeds, in m/s."""
_SEEN_WHOLE = 0.75, 0.85
"""The shares of the usual length and width from which a side is taken to have been seen from end to end."""
_SQUARE, _ROUNDED = 1.7, 0.4
"""Unless a side was faced within an angle of this tangent, up to these metres of it curve out of sight."""
_STRAY = 0.004
"""The share of the returns that may lie beyond each face: mirrors, and rays that graze an edge."""


@dataclass(frozen=True)
class Box:
    label: str
    centre: tuple[float, float]
    """In the frame of the points that it was measured on."""
    size: tuple[float, float, float]


def extents(points: Array) -> tuple[Array, Array]:
    """The low and high corners [3] of `points` [N, 3], without strays."""
    low, high = np.quantile(points, (_STRAY, 1 - _STRAY), axis=0)
    return low, high


def squaring_turn(xy: Array, turns: Array) -> float:
    """Of `turns` [K] in radians, the heading of the rectangle whose sides hug `xy` [N, 2] best."""
    xy = xy[:: 1 + len(xy) // 1500]
    turned = (xy @ (1, 1j)) * np.exp(-1j * turns[:, None])
    sides = np.stack([turned.real, turned.imag])
    low, high = np.quantile(sides, (0.03, 0.97), axis=2, keepdims=True)
    gaps = np.minimum(np.abs(sides - low), np.abs(sides - high)).min(axis=0)
    return float(turns[(1 / (0.05 + gaps)).sum(axis=1).argmax()])


def turned(points: Array, angle: float) -> Array:
    """`points` [N, 2 or 3], turned about z."""
    cos, sin, axes = np.cos(angle), np.sin(angle), points.shape[-1]
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])[:axes, :axes]


def moving_box(points: Array, eyes: Array, speed: float) -> Box:
    """From `points` [N, 3] with x along its travel, where [E, 2] they were seen from, and its top speed."""
    low, high = extents(points)
    (length, width), height = (high - low)[:2], high[2]
    if length > 2.9 or (speed > WALKING and (width > 1.25 or length > 2.4)) or (width > 1.5 and height < 1.6):
        return vehicle_box(points, eyes)
    if speed > WALKING or length > 1.5 > 2 * width:
        label = "motorcyclist" if speed > _CYCLING else "cyclist"
    else:
        label = "pedestrian" if 1.0 < height < 2.3 else "object"
    return _completed(label, _SMALL[label], low, high, eyes)


def vehicle_box(points: Array, eyes: Array) -> Box:
    """Of the style that has most nearly that height, and is not much too small."""
    low, high = extents(points)

    def misfit(style: Style) -> float:
        length, width, height = np.log(np.maximum([*(high - low)[:2], high[2]], 0.1) / USUAL[style].size)
        return height**2 + max(width, 0) ** 2 + 0.5 * max(length, 0) ** 2 + 0.03 * (style is Style.BUS)

    style = min(_TOLD_BY_SIZE, key=misfit)
    return _completed(LABELS[style], USUAL[style].size[:2], low, high, eyes)


def _completed(label: str, usual: tuple[float, ...], low: Array, high: Array, eyes: Array) -> Box:
    """A side that is too short grows to its usual size, away from where it was seen."""
    centre, size = (low + high)[:2] / 2, (high - low)[:2]
    toward = np.abs(eyes - centre)
    for axis in (0, 1):
        lacking = max(0.0, usual[axis] - size[axis])
        if size[axis] > _SEEN_WHOLE[axis] * usual[axis]:
            lacking = (
                0.0 if (toward[:, axis] < _SQUARE * toward[:, 1 - axis]).any() else min(lacking, _ROUNDED)
            )
        from_below, from_above = (eyes[:, axis] < low[axis]).any(), (eyes[:, axis] > high[axis]).any()
        centre[axis] += (int(from_below) - int(from_above)) * lacking / 2
        size[axis] += lacking
    return Box(label, (float(centre[0]), float(centre[1])), (float(size[0]), float(size[1]), float(high[2])))


def level_poses(places: Array, headings: Array) -> Array:
    """[T, 4, 4] at height 0, from `places` [T, 2] and `headings` [T]."""
    return rigid(Rotation.from_euler("z", headings[:, None]), np.pad(places, ((0, 0), (0, 1))))
