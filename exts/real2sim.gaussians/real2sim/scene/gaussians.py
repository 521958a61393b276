"""A set of 3D Gaussians."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.support.arrays import Array

DC_BASIS = 0.28209479177387814
"""The constant spherical harmonic: colour = 0.5 + DC_BASIS * harmonics[:, 0] + the higher bands."""

UNKNOWN_ECHO = np.array([(-1, -1, -1), (0, 0, 0)], np.float32)


class Provenance(IntEnum):
    """Where a Gaussian's look comes from."""

    OBSERVED = 1
    MIRRORED = 2
    """From the other side of the same vehicle."""
    INFERRED = 3
    """From what such a surface is usually like, in the materials that were seen."""


@dataclass(frozen=True, eq=False)
class Gaussians:
    """N Gaussians in their owner's frame, as float32. Renderers cache by identity: never change an array."""

    means: Array
    """[N, 3] metres."""
    scales: Array
    """[N, 3] standard deviations, in metres."""
    rotations: Array
    """[N, 4] unit quaternions, w first."""
    opacities: Array
    """[N] from 0 to 1."""
    harmonics: Array
    """[N, (degree + 1)², 3] colour by direction of view in the owner's frame, in display space."""
    colour_waves: Array | None = None
    """[N, F, 3] how the recording differed from `harmonics`, as Fourier terms in time.

    `wave_weights(F, phase)` of these are added to `harmonics[:, 0]`, as far as `Placed.wave_strength` says.
    """
    provenance: Array | None = None
    """[N] uint8 values of `Provenance`. Without them, all were observed."""
    seen_from: Array | None = None
    """[N, 2, 3] metres from each to the camera that saw it first, and last. Both are 0 if none did."""
    echoes: Array | None = None
    """[N, 2, 3] how each answers a LiDAR, as learned from a log.

    The first row has its opacity to a beam, its intensity and its chance of a dropped return, each negative
    if unknown. The second is the offset from its mean at which beams meet it.
    """

    def __len__(self) -> int:
        return len(self.means)

    @property
    def degree(self) -> int:
        return math.isqrt(self.harmonics.shape[1]) - 1

    @property
    def wave_count(self) -> int:
        return 0 if self.colour_waves is None else self.colour_waves.shape[1]

    def select(self, rows: Array | slice) -> "Gaussians":
        columns = (getattr(self, field.name) for field in fields(self))
        return Gaussians(*(column if column is None else column[rows] for column in columns))  # type: ignore[arg-type]

    def colours(self) -> Array:
        """[N, 3] their mean over all directions."""
        return 0.5 + DC_BASIS * self.harmonics[:, 0]

    def sources(self) -> Array:
        """[N] `provenance`, whether or not they record it."""
        if self.provenance is None:
            return np.full(len(self), Provenance.OBSERVED, np.uint8)
        return self.provenance

    def axes(self) -> Array:
        """[N, 3, 3] matrices A whose columns are the scaled principal axes: covariance = A Aᵀ."""
        if not len(self):
            return np.zeros((0, 3, 3))
        return Rotation.from_quat(self.rotations, scalar_first=True).as_matrix() * self.scales[:, None, :]


def joined(clouds: Sequence[Gaussians]) -> Gaussians:
    """All of `clouds` as one. Harmonics, waves and `seen_from` that some lack are zero there."""

    def padded(columns: list[Array]) -> Array:
        most = max(column.shape[1] for column in columns)
        return np.concatenate([np.pad(c, ((0, 0), (0, most - c.shape[1]), (0, 0))) for c in columns])

    waves = padded([c.harmonics[:, :0] if c.colour_waves is None else c.colour_waves for c in clouds])
    eyes = [np.zeros((len(c), 2, 3), np.float32) if c.seen_from is None else c.seen_from for c in clouds]
    echoes = [np.tile(UNKNOWN_ECHO, (len(c), 1, 1)) if c.echoes is None else c.echoes for c in clouds]
    recorded = any(cloud.provenance is not None for cloud in clouds)
    return Gaussians(
        np.concatenate([cloud.means for cloud in clouds]),
        np.concatenate([cloud.scales for cloud in clouds]),
        np.concatenate([cloud.rotations for cloud in clouds]),
        np.concatenate([cloud.opacities for cloud in clouds]),
        padded([cloud.harmonics for cloud in clouds]),
        waves if waves.shape[1] else None,
        np.concatenate([cloud.sources() for cloud in clouds]) if recorded else None,
        np.concatenate(eyes) if any(cloud.seen_from is not None for cloud in clouds) else None,
        np.concatenate(echoes) if any(cloud.echoes is not None for cloud in clouds) else None,
    )


def harmonics_from_colours(colours: Array, degree: int = 0) -> Array:
    """Harmonics that show `colours` [N, 3] from every direction."""
    harmonics = np.zeros((len(colours), (degree + 1) ** 2, 3), np.float32)
    harmonics[:, 0] = (colours - 0.5) / DC_BASIS
    return harmonics


def wave_weights(count: int, phase: float) -> Array:
    """cos(πk * phase) for k = 0 to `count` - 1. The phase runs from 0 to 1 while an actor is recorded."""
    return np.cos(np.pi * np.arange(count) * min(max(phase, 0.0), 1.0))
