"""Street lamps, for a stage that has none of its own."""

import numpy as np

from real2sim.scene.ground import NOWHERE, Ground
from real2sim.scene.lamps import Beam, Lamp
from real2sim.support.arrays import Array

SPACING, HEIGHT, ASIDE = 22.0, 6.5, 3.5
"""Metres. They hang to the left and the right of the route in turn."""

_BEYOND = 70.0
"""Metres for which they go straight on past each end of it."""
_STEP = 2.0
_CANDELA = (2300.0, 1680.0, 950.0)
_SIZE = (0.26, 0.13)
_CONE = 0.12


def street_lamps(route: Array, heading: Array, ground: Ground) -> tuple[Lamp, ...]:
    """Along `route` [N, 3]. One that goes nowhere runs along `heading` [2]."""
    kept = [route[0]]
    for point in route[1:]:
        if np.linalg.norm((point - kept[-1])[:2]) > _STEP:
            kept.append(point)
    if len(kept) == 1:
        angle = np.arctan2(heading[1], heading[0])
        kept.append(kept[0] + _STEP * np.array([np.cos(angle), np.sin(angle), 0]))
    steps = np.diff(kept, axis=0)
    lengths = np.linalg.norm(steps[:, :2], axis=1)
    starts, ways = np.cumsum(lengths) - lengths, steps / lengths[:, None]

    numbers = np.arange(-_BEYOND // SPACING, (lengths.sum() + _BEYOND) // SPACING + 1)
    along = (numbers + 0.6) * SPACING
    legs = (np.searchsorted(starts, along) - 1).clip(min=0)
    feet = np.array(kept)[legs] + ways[legs] * (along - starts[legs])[:, None]
    feet[:, :2] += ways[legs, 1::-1] * (-ASIDE, ASIDE) * np.where(numbers % 2, 1, -1)[:, None]
    heights = ground.heights(feet[:, :2])
    feet[:, 2] = np.where(heights > NOWHERE / 2, heights, feet[:, 2])

    places: list[Array] = []
    for place in feet + np.array([0, 0, HEIGHT]):
        # A route may come back along the same street.
        if not places or np.linalg.norm(places - place, axis=1).min() > SPACING / 2:
            places.append(place)
    return tuple(Lamp(Beam.CONE, tuple(place), (0, 0, -1), _CANDELA, _SIZE, _CONE) for place in places)


def route_through(points: Array) -> Array:
    """[2, 3] the ends of the longest axis of a scene's `points` [N, 3], for one that has no ego."""
    middle = np.median(points, axis=0)
    offsets = (points - middle)[:, :2]
    offsets = offsets.clip(*np.quantile(offsets, (0.1, 0.9), axis=0))
    way = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    return middle + np.outer(np.quantile(offsets @ way, (0, 1)).clip(-1e3, 1e3), (*way, 0))
