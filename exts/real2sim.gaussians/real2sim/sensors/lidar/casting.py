"""What every ray caster takes and gives, and the constants that define where a ray stops.

A ray meets a Gaussian where it passes through the most of it, with that density times the Gaussian's opacity
as its alpha. It stops at the meeting after which less than half of it is left. Its range, intensity and odds
of a drop are the means over the same part's meetings near that one, weighted by the share that each takes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from real2sim.scene.beams import BeamRays
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.snapshot import Placed
from real2sim.support.arrays import Array

KEPT = 16
"""The nearest meetings of a ray that count."""
MIN_ALPHA = 0.045
"""Fainter meetings are ignored, so `KEPT` of them always stop a ray."""
MAX_ALPHA = 0.99
WINDOW = 0.15, 0.005
"""How near the meetings are that are averaged: metres, and a share of the range."""
PATH_SHARES = np.linspace(-1, 1, 9)
"""The moments, as shares of the longest delay of any ray, at which a sensor's poses are given."""
USUAL_DROP = 0.002
"""The chance of a dropped return from `DROP_RANGE`, where none was learned."""
DROP_RANGE, DROP_POWER = 20.0, 3
"""The odds of a drop are stored for this many metres, and grow with that power of the range."""

_THINNEST = 0.003
"""Metres. A beam has a width."""
_DARKEST, _BRIGHTEST = 0.05, 0.55
"""The intensities that are guessed for black and white."""


@dataclass(frozen=True, eq=False)
class Hits:
    """For each of R rays. All are 0 where it meets too little."""

    ranges: Array
    """[R] float32 metres."""
    intensities: Array
    odds: Array
    """[R] of a drop, from `DROP_RANGE`."""
    parts: Array
    """[R] the index of the part that stopped it."""


class Caster(Protocol):
    """Holds a tree for each `Gaussians` that it has met, so use one from one thread at a time."""

    def cast(self, parts: Sequence[Placed], path: Array, rays: BeamRays, reach: tuple[float, float]) -> Hits:
        """`path` [K, 4, 4] is `world_from_lidar` at `PATH_SHARES`. Parts move on by their twists."""


@dataclass(frozen=True, eq=False)
class Reflectors:
    """The M Gaussians of a set that can stop a beam, in float32."""

    rows: Array
    """[M] their indices in the set."""
    values: Array
    """[M, 13] the mean, log2 of the opacity, and the matrix that takes the Gaussian to a unit sphere."""
    halves: Array
    """[M, 3] of the box outside which a ray does not meet it."""
    traits: Array
    """[M, 2] the intensity, and the odds of a drop."""


def beam_traits(gaussians: Gaussians) -> Array:
    """[N, 3] opacity, intensity and the chance of a drop. What was not learned is guessed from the look."""
    traits = np.empty((len(gaussians), 3), np.float32)
    grey = gaussians.colours().clip(0, 1) @ np.full(3, 1 / 3, np.float32)
    traits[:, 0], traits[:, 2] = gaussians.opacities, USUAL_DROP
    traits[:, 1] = _DARKEST + (_BRIGHTEST - _DARKEST) * grey
    if gaussians.echoes is not None:
        np.copyto(traits, gaussians.echoes[:, 0].clip(max=1), where=gaussians.echoes[:, 0] >= 0)
    return traits


def reflectors(gaussians: Gaussians) -> Reflectors:
    traits = beam_traits(gaussians)
    rows = np.flatnonzero(traits[:, 0] > MIN_ALPHA)
    opacities, intensities, chances = traits[rows].clip(max=MAX_ALPHA).T
    scales, (w, x, y, z) = gaussians.scales[rows].T.clip(min=_THINNEST), gaussians.rotations[rows].T.copy()
    axes = 2 * np.array(
        [
            (0.5 - y * y - z * z, x * y + w * z, x * z - w * y),
            (x * y - w * z, 0.5 - x * x - z * z, y * z + w * x),
            (x * z + w * y, y * z - w * x, 0.5 - x * x - y * y),
        ]
    )
    values = np.empty((len(rows), 13), np.float32)
    values[:, :3] = gaussians.means[rows] + (0 if gaussians.echoes is None else gaussians.echoes[rows, 1])
    values[:, 3], values[:, 4:] = np.log2(opacities), (axes / scales[:, None]).reshape(9, -1).T
    halves = np.sqrt(np.square(axes * scales[:, None]).sum(axis=0) * (2 * np.log(opacities / MIN_ALPHA)))
    odds = chances / (1 - chances)
    return Reflectors(rows, values, np.ascontiguousarray(halves.T), np.column_stack([intensities, odds]))


def centred(parts: Sequence[Placed], path: Array) -> tuple[Array, Array]:
    """About the sensor, so that float32 is enough far from the origin.

    They are its `path` [K, 3, 4], and for each part [P, 2, 3, 4] `local_from_world` and its change a second.
    """
    world_from_here = np.eye(4)
    world_from_here[:3, 3] = path[len(path) // 2, :3, 3]
    local_from_world = np.linalg.inv(np.reshape([part.world_from_local for part in parts], (-1, 4, 4)))
    twists = np.reshape([np.zeros((4, 4)) if p.twist is None else p.twist for p in parts], (-1, 4, 4))
    frames = np.stack([local_from_world, -local_from_world @ twists], axis=1) @ world_from_here
    here = np.linalg.inv(world_from_here) @ path
    return here[:, :3].astype(np.float32), frames[:, :, :3].astype(np.float32)
