"""An actor's shadow: the sky that it hides from the road, and the sun. It is drawn as faint black discs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.support.arrays import Array

GAMMA = 2.2
"""Display values are about this root of the light."""
LIFT = 0.09
"""Metres above the road. Splats are sorted by their centres, so one that lay in the road would be buried."""
MIN_SUN_HEIGHT = 0.25
"""The sine of the lowest sun. A lower one casts its shadows as if it stood there."""
MAX_SHADE = 0.6

_DISCS = 40, 30
"""Always as many, so that a viewport can swap one shadow for another and keep the rest of its picture."""
_SPREAD = 0.65
"""A disc's standard deviation, in spacings."""
_SKY_REACH, _CAR_WIDTH = 0.9, 1.5
"""Metres around a car in which it hides some sky. What is narrower hides less, and less far."""
_PENUMBRA = 0.12
_OUTLINE_LIFTS, _CLEAR_OF_IT = (0.04, 0.12), (0.08, 0.4)
"""Metres. Beside something small, a shadow at `LIFT` would cut through it: it rises between these gaps."""
_OUTLINE_MARGIN, _DARKEST = 0.6, 0.97
"""Metres around something a metre tall in which it hides some sky, and the most that it hides."""
_SKY_WAYS = [
    (math.sqrt(share) * math.cos(2.4 * index), math.sqrt(share) * math.sin(2.4 * index), math.sqrt(1 - share))
    for index, share in enumerate(np.linspace(0.02, 0.92, 16))
]
"""Directions from which level ground gets about equal shares of the sky's light."""


@dataclass(frozen=True)
class Sunlight:
    direction: tuple[float, float, float] = (0.0, 0.0, 1.0)
    """A unit vector toward the sun."""
    shade: float = 0.0
    """The share of its display value that the road loses where the sun is hidden. 0 is an overcast day."""

    def seen_from(self, world_from_local: Array) -> "Sunlight":
        x, y, z = (self.direction @ world_from_local[:3, :3]).tolist()
        return Sunlight((x, y, z), self.shade)


def sky_shade(hull: Array, places: Array) -> Array:
    """[N] the share of its display value that the ground at `places` [N, 2] loses to `hull` [V, 3]."""
    gap, bulk = (
        max(0.0, float(hull[:, 2].min())),
        np.clip(np.ptp(hull[:, :2], axis=0).min() / _CAR_WIDTH, 0.1, 1),
    )
    outside = _outside(hull[:, :2], places) / bulk
    hidden = np.where(
        outside > 0,
        0.6 * np.square(np.clip(1 - outside / _SKY_REACH, 0, 1)),
        0.99 - 0.39 * np.exp(np.minimum(outside, 0) / 0.17),
    )
    return 1 - (1 - bulk * hidden / (1 + gap) ** 2) ** (1 / GAMMA)


def sun_cover(hull: Array, places: Array, direction: tuple[float, float, float]) -> Array:
    """[N] how much of the sun that body hides from those places, from 0 to 1."""
    return np.clip(0.5 - _outside(_thrown(hull, direction), places) / _PENUMBRA, 0, 1)


def shade(hull: Array, places: Array, sun: Sunlight) -> Array:
    """[N] what those places lose of their display value in all."""
    return 1 - (1 - sky_shade(hull, places)) * (1 - sun.shade * sun_cover(hull, places, sun.direction))


def cast_shadow(
    hull: Array,
    sun: Sunlight,
    others: Sequence[Sunlight] = (),
    margin: float = _SKY_REACH,
    discs: tuple[int, int] = _DISCS,
) -> Gaussians:
    """The shadow on the plane z = 0 of a body with the points `hull` [V, 3].

    Its discs reach `margin` metres past it, and past the shadows from `others`, which then differ from it
    only in opacity.
    """
    reach = np.concatenate([hull[:, :2], *(_thrown(hull, s.direction) for s in (sun, *others) if s.shade)])
    low, high = reach.min(axis=0) - margin, reach.max(axis=0) + margin
    spacing = (high - low) / discs
    places = low + (np.indices(discs).reshape(2, -1).T + 0.5) * spacing
    return _discs(places, spacing, shade(hull, places, sun), LIFT)


def cast_outline(points: Array, sun: Sunlight) -> Gaussians:
    """Like `cast_shadow`, for something small. It has the very outline of `points` [V, 3]."""
    reach = np.concatenate([points[:, :2], *([_thrown(points, sun.direction)] if sun.shade else [])])
    margin = _OUTLINE_MARGIN * np.clip(np.ptp(points[:, 2]), 0.1, 1)
    low, high = reach.min(axis=0) - margin, reach.max(axis=0) + margin
    spacing = (high - low) / _DISCS

    def cover(direction: tuple[float, float, float]) -> Array:
        counts, _ = np.histogramdd(_thrown(points, direction), _DISCS, list(zip(low, high, strict=True)))
        return cv2.GaussianBlur(counts, (3, 3), 0.5).clip(max=1)

    hidden = np.mean([cover(way) for way in _SKY_WAYS], axis=0)
    lost = 1 - (1 - _DARKEST * hidden) ** (1 / GAMMA) * (1 - sun.shade * cover(sun.direction))
    places = low + (np.indices(_DISCS).reshape(2, -1).T + 0.5) * spacing
    gaps = KDTree(points).query(np.pad(places, ((0, 0), (0, 1))))[0]
    return _discs(places, spacing, lost.ravel(), np.interp(gaps, _CLEAR_OF_IT, _OUTLINE_LIFTS))


def _discs(places: Array, spacing: Array, lost: Array, lift: Array | float) -> Gaussians:
    # Discs overlap, and what each lets through multiplies.
    opacities = -np.expm1(np.log1p(-lost.clip(max=0.97)) / (2 * np.pi * _SPREAD**2))
    count = len(places)
    return Gaussians(
        np.column_stack([places, np.full(count, lift)]).astype(np.float32),
        np.tile(np.array([*(_SPREAD * spacing), 0.002], np.float32), (count, 1)),
        np.tile(np.eye(1, 4, dtype=np.float32), (count, 1)),
        opacities.astype(np.float32),
        harmonics_from_colours(np.zeros((count, 3))),
    )


def faded(shadow: Gaussians, share: float) -> Gaussians:
    return replace(shadow, opacities=1 - (1 - shadow.opacities) ** np.float32(share))


def _thrown(hull: Array, direction: tuple[float, float, float]) -> Array:
    x, y, z = direction
    return hull[:, :2] - hull[:, 2:].clip(min=0) * (x, y) / max(z, MIN_SUN_HEIGHT)


def _outside(points: Array, places: Array) -> Array:
    """[N] about how far `places` [N, 2] lie outside the convex hull of `points` [V, 2]."""
    corners = cv2.approxPolyDP(cv2.convexHull(np.ascontiguousarray(points, np.float32)), 0.02, True)[:, 0]
    if len(corners) < 3:
        return np.full(len(places), np.inf)
    sides = np.roll(corners, -1, axis=0) - corners
    outward = sides[:, ::-1] * (1, -1) / np.linalg.norm(sides, axis=1, keepdims=True)
    return (outward @ places.T - (outward * corners).sum(axis=1, keepdims=True)).max(axis=0)
