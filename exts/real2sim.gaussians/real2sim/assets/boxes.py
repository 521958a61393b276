"""An upright box around a scanned object, which its floaters do not stretch."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array

_MAX_SAMPLES = 20_000
_CORE_TRIM = 0.05
"""The share of the opacity, at each end of an axis, that may be floaters."""
_FENCE = 0.5
"""Past the core by this share of its longest side, a Gaussian is a floater."""
_EDGE_TRIM = 0.002
"""The share of the rest that may stick out of each face."""
_CLEARLY = 1.03
"""A box is turned from the file's axes only for a gain of this factor."""


@dataclass(frozen=True, eq=False)
class UprightBox:
    heading: Rotation
    """About z. It takes x to the longer level side."""
    foot: Array
    """[3] the middle of its underside, along its own axes."""
    size: Array
    """[3] length, width and height."""


def fit_box(gaussians: Gaussians, upright_from_file: Rotation, *, may_turn: bool = True) -> UprightBox:
    """The box with the least footprint, once the Gaussians are turned by `upright_from_file`."""
    count = len(gaussians)
    sample = gaussians.select(np.random.default_rng(0).choice(count, min(count, _MAX_SAMPLES), replace=False))
    points = upright_from_file.apply(sample.means.astype(np.float64))
    weights = sample.opacities.astype(np.float64) + 1e-6
    low, high = _span(points, weights, _CORE_TRIM)
    margin = _FENCE * (high - low).max()
    kept = ((points >= low - margin) & (points <= high + margin)).all(axis=1)
    points, weights = points[kept], weights[kept]

    heading = _heading(points, weights) if may_turn else Rotation.identity()
    low, high = _span(heading.apply(points, inverse=True), weights, _EDGE_TRIM)
    size = _solid(high - low, sample.scales[kept])
    return UprightBox(heading, (low + high) / 2 - (0, 0, size[2] / 2), size)


def model_box(gaussians: Gaussians, upright_from_file: Rotation) -> UprightBox:
    """Around all of something that was modelled: it has no floaters, and faces the way that it should."""
    points = upright_from_file.apply(gaussians.means.astype(np.float64))
    low, high = points.min(axis=0), points.max(axis=0)
    size = _solid(high - low, gaussians.scales)
    return UprightBox(Rotation.identity(), (low + high) / 2 - (0, 0, size[2] / 2), size)


def _solid(size: Array, scales: Array) -> Array:
    """A flat or lone splat still needs a body."""
    size = np.maximum(size, 2 * float(np.median(scales.max(axis=1))))
    return np.maximum(size, 0.01 * size.max() or 1.0)


def _heading(points: Array, weights: Array) -> Rotation:
    angles = np.radians(np.arange(180))
    low, high = _span(points[:, :2] @ (np.cos(angles), np.sin(angles)), weights, _EDGE_TRIM)
    lengths, widths = (high - low).reshape(2, 90)
    areas = lengths * widths
    best = int(areas.argmin()) if areas[0] > _CLEARLY * areas.min() else 0
    turn = best + 90 * (widths[best] > _CLEARLY * lengths[best])
    return Rotation.from_euler("z", turn if turn <= 90 else turn - 180, degrees=True)


def _span(values: Array, weights: Array, trim: float) -> Array:
    """[2, K] the range of each column of `values` [N, K], less `trim` of the weight at each end."""
    return np.quantile(values, (trim, 1 - trim), axis=0, weights=weights, method="inverted_cdf")
