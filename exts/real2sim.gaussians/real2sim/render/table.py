"""Gaussians as the rasterisers and the optimiser hold them.

A table is float32 [blocks, channels, 16]: sixteen Gaussians side by side, so that one vector holds one
parameter of all of them. Neighbours in space share a block, and whole blocks are culled at once. Rows
past the last Gaussian are invisible.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from real2sim.compute.native import LANES, aligned_zeros
from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array

MEAN = slice(0, 3)
LOG_SCALE = slice(3, 6)
ROTATION = slice(6, 10)
"""A quaternion of any length, w first."""
OPACITY_LOGIT = 10
FIRST_COLOUR = 11
"""RGB triples follow: the harmonics, then the colour waves."""

HIDDEN_LOGIT = -30.0
MAX_WAVES = 16


@dataclass(frozen=True)
class Layout:
    """Which colour channels a table has."""

    degree: int
    waves: int = 0

    @property
    def harmonics(self) -> slice:
        return slice(FIRST_COLOUR, FIRST_COLOUR + 3 * (self.degree + 1) ** 2)

    @property
    def colour_waves(self) -> slice:
        return slice(self.harmonics.stop, self.channels)

    @property
    def channels(self) -> int:
        return self.harmonics.stop + 3 * self.waves


def layout_of(gaussians: Gaussians) -> Layout:
    """Harmonics past degree 3 and waves past `MAX_WAVES` are not drawn."""
    return Layout(min(gaussians.degree, 3), min(gaussians.wave_count, MAX_WAVES))


def to_rows(gaussians: Gaussians) -> Array:
    """[N, channels]."""
    layout, count = layout_of(gaussians), len(gaussians)
    rows = np.empty((count, layout.channels), np.float32)
    rows[:, MEAN] = gaussians.means
    rows[:, LOG_SCALE] = np.log(np.maximum(np.abs(gaussians.scales), 1e-12))
    rows[:, ROTATION] = gaussians.rotations
    rows[:, OPACITY_LOGIT] = logit(np.clip(gaussians.opacities, 1e-6, 1 - 1e-6))
    colours = rows[:, FIRST_COLOUR:].reshape(count, (layout.channels - FIRST_COLOUR) // 3, 3)
    bands = (layout.degree + 1) ** 2
    colours[:, :bands] = gaussians.harmonics[:, :bands]
    if gaussians.colour_waves is not None:
        colours[:, bands:] = gaussians.colour_waves[:, : layout.waves]
    return rows


def from_rows(rows: Array, layout: Layout) -> Gaussians:
    count = len(rows)
    return Gaussians(
        means=rows[:, MEAN].copy(),
        scales=np.exp(rows[:, LOG_SCALE]),
        rotations=rows[:, ROTATION] / np.linalg.norm(rows[:, ROTATION], axis=1, keepdims=True),
        opacities=expit(rows[:, OPACITY_LOGIT]),
        harmonics=rows[:, layout.harmonics].reshape(count, (layout.degree + 1) ** 2, 3).copy(),
        colour_waves=rows[:, layout.colour_waves].reshape(count, layout.waves, 3).copy()
        if layout.waves
        else None,
    )


def pack(rows: Array) -> Array:
    """The table of `rows` [N, channels]."""
    count, channels = rows.shape
    whole, rest = divmod(count, LANES)
    table = aligned_zeros((whole + (rest > 0), channels, LANES))
    table[:whole] = rows[: count - rest].reshape(whole, LANES, channels).transpose(0, 2, 1)
    if rest:
        table[whole] = rows[-1, :, None]
        table[whole, :, :rest] = rows[-rest:].T
        table[whole, OPACITY_LOGIT, rest:] = HIDDEN_LOGIT
    return table


def block_bounds(table: Array) -> Array:
    """[blocks / 16, 7, 16] the lowest and the highest corner of each block's means, and its longest scale."""
    means, longest = table[:, MEAN], np.exp(table[:, LOG_SCALE].max(axis=(1, 2)))
    bounds = np.column_stack([means.min(axis=2), means.max(axis=2), longest])
    return np.ascontiguousarray(np.pad(bounds, ((0, -len(table) % LANES), (0, 0))).reshape(-1, LANES, 7).mT)


def spatial_order(points: Array) -> Array:
    """The permutation that sorts `points` [N, 3] along a Z-order curve of 25 cm cells."""
    code = np.zeros(len(points), np.uint64)
    cells = np.clip(np.floor(points * 4) + 2**20, 0, 2**21 - 1).astype(np.uint64)
    for axis in range(3):
        spread = cells[:, axis]
        for shift, mask in (
            (32, 0x1F00000000FFFF),
            (16, 0x1F0000FF0000FF),
            (8, 0x100F00F00F00F00F),
            (4, 0x10C30C30C30C30C3),
            (2, 0x1249249249249249),
        ):
            spread = (spread | spread << shift) & mask
        code |= spread << axis
    return np.argsort(code, kind="stable")
