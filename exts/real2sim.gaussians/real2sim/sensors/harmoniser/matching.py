"""How the colours of two pictures differ, where both show the same surface."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from real2sim.scene.snapshot import Snapshot
from real2sim.sensors.flow import Sight, flow_between
from real2sim.sensors.picture import Picture, drawn_colour
from real2sim.support.arrays import Array

_CELLS = 8000
"""In a swatch, roughly."""
_UNCLIPPED = (2, 2, 2), (253, 253, 253)
_FLAT = 0.15, 2.0
"""The share of its brightness, and the levels, by which colour varies around a cell that counts half."""
_LEAST_CELLS = 24
_LEAST_CONTRAST = 0.25
"""Of the mean. With less contrast than this a gain cannot be told from a bias, and is preferred."""
_ROUNDS, _OUTLIER = 2, 2.0
"""Of reweighting, and the median errors at which a cell counts half."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Swatch:
    """A picture in coarse cells."""

    sight: Sight
    cells: Array
    """[h, w, 4] float32: the colour in levels, and from 0 to 1 how much it says about the camera."""


@dataclass(frozen=True, eq=False)
class Match:
    """second - means[1] = exp(log_gain) * (first - means[0]), in levels."""

    log_gain: Array
    """[3]."""
    means: Array
    """[2, 3]."""
    weight: float
    """In cells."""


def swatch_of(picture: Picture) -> Swatch:
    """Flat cells count most, as they look alike through any lens. Actors and clipped colours do not count."""
    rgb, lens = drawn_colour(picture), picture.view.lens
    lens = lens.downscaled(max(1.0, (lens.width * lens.height / _CELLS) ** 0.5))
    size = lens.width, lens.height
    colours = cv2.resize(rgb.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    spoilt = ~cv2.inRange(rgb, *_UNCLIPPED)
    spoilt[picture.mask | (picture.instance > 0)] = 255
    sound = cv2.dilate(cv2.resize(spoilt, size, interpolation=cv2.INTER_AREA), _NEIGHBOURS) == 0
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    roughness = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _NEIGHBOURS) / (_FLAT[0] * grey + _FLAT[1])
    depth = cv2.resize(picture.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
    sight = Sight(Snapshot(()), replace(picture.view, lens=lens), depth, np.zeros(depth.shape, np.uint16))
    return Swatch(sight, np.dstack([colours, sound / (1 + roughness**2)]))


def match_of(first: Swatch, second: Swatch) -> Match | None:
    """None if they have too little in common."""
    cells = np.concatenate([_shared(first, second), _shared(second, first)[::-1]], axis=1)
    trust = cells[0, :, 3] * cells[1, :, 3]
    if np.count_nonzero(trust) < _LEAST_CELLS:
        return None
    colours, trust = np.ascontiguousarray(cells[:, trust > 0, :3].mT), trust[trust > 0]
    match = _fitted(colours, trust)
    for _ in range(_ROUNDS):
        one, other = colours - match.means[..., None].astype(np.float32)
        stretch = np.exp(match.log_gain / 2, dtype=np.float32)[:, None]
        errors = np.abs(other / stretch - one * stretch).sum(axis=0)
        match = _fitted(colours, trust / (1 + (errors / (_OUTLIER * np.median(errors) + 0.5)) ** 2) ** 2)
    return match


def _shared(source: Swatch, target: Swatch) -> Array:
    """[2, N, 4] the cells of `source` that `target` shows, in each."""
    flow = flow_between(source.sight, target.sight)
    shown = flow.visible & (source.cells[..., 3] > 0)
    if not shown.any():
        return np.zeros((2, 0, 4), np.float32)
    positions = flow.vectors + (source.sight.view.lens.pixel_centres() - 0.5).astype(np.float32)
    there = cv2.remap(target.cells, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.stack([source.cells[shown], there[shown]])


def _fitted(colours: Array, weights: Array) -> Match:
    """To `colours` [2, 3, N]. A ratio of spreads treats both pictures alike, where a regression would not."""
    weight = float(weights.sum())
    means = (colours * weights).sum(axis=2).astype(float) / weight
    variances = (colours * colours * weights).sum(axis=2) / weight - means**2
    first, second = np.log(variances + (_LEAST_CONTRAST * means) ** 2) / 2
    return Match(second - first, means, weight)
