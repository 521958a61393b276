"""Gaussians in another frame, with their colours turned too."""

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.gaussians import Gaussians
from real2sim.scene.harmonics import harmonic_basis
from real2sim.support.arrays import Array


def transformed(gaussians: Gaussians, turn: Rotation, shift: Array, scale: float) -> Gaussians:
    """Turned, then shifted by `shift` [3], then scaled. A camera that moves alike sees the same picture."""
    rotations = turn * Rotation.from_quat(gaussians.rotations, scalar_first=True)
    return Gaussians(
        ((gaussians.means @ turn.as_matrix().T + shift) * scale).astype(np.float32),
        gaussians.scales * np.float32(scale),
        rotations.as_quat(scalar_first=True).astype(np.float32),
        gaussians.opacities,
        _harmonic_turn(turn, gaussians.degree) @ gaussians.harmonics,
        gaussians.colour_waves,
        gaussians.provenance,
        None
        if (eyes := gaussians.seen_from) is None
        else (eyes @ turn.as_matrix().T * scale).astype(np.float32),
    )


def _harmonic_turn(turn: Rotation, degree: int) -> Array:
    """[K, K] from old coefficients to new. Each band is closed under rotation, so the fit is exact."""
    directions = Rotation.random(64, np.random.default_rng(0)).apply((0, 0, 1))
    fit = np.linalg.lstsq(harmonic_basis(turn.apply(directions), degree), harmonic_basis(directions, degree))[
        0
    ]
    return fit.round(12).astype(np.float32)
