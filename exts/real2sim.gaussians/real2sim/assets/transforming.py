"""Gaussians in another frame, with their colours turned too."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.gaussians import Gaussians
from real2sim.scene.harmonics import harmonic_basis
from real2sim.scene.poses import transform_points
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

USUAL_UP = "-y"
"""That of a scan that states none, as COLMAP leaves it."""

_AXES = {
    # For each up axis: the directions in the file that become forward, left and up.
    "x": ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
    "-x": ((0, 1, 0), (0, 0, -1), (-1, 0, 0)),
    "y": ((0, 0, 1), (1, 0, 0), (0, 1, 0)),
    "-y": ((0, 0, -1), (1, 0, 0), (0, -1, 0)),
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
}


def up_axis(text: str | None, where: object) -> str | None:
    """An axis that a user named, in our spelling."""
    if text is not None and (text := text.lower().removeprefix("+")) not in _AXES:
        raise InputError(f"{where}: up axis {text!r}: choose one of {', '.join(_AXES)}")
    return text


def upright_from(up: str) -> Rotation:
    """The turn that takes the axis `up` to z, and a glTF model's front to x."""
    return Rotation.from_matrix(_AXES[up])


def transformed(gaussians: Gaussians, turn: Rotation, shift: Array, scale: float) -> Gaussians:
    """Turned, then shifted by `shift` [3], then scaled. A camera that moves alike sees the same picture."""
    rotations = turn * Rotation.from_quat(gaussians.rotations, scalar_first=True)
    return Gaussians(
        ((gaussians.means @ turn.as_matrix().T + shift) * scale).astype(np.float32),
        gaussians.scales * np.float32(scale),
        rotations.as_quat(scalar_first=True).astype(np.float32),
        gaussians.opacities,
        _harmonic_map(turn.as_matrix(), gaussians.degree) @ gaussians.harmonics,
        gaussians.colour_waves,
        gaussians.provenance,
        None
        if (eyes := gaussians.seen_from) is None
        else (eyes @ turn.as_matrix().T * scale).astype(np.float32),
        _mapped_echoes(gaussians.echoes, turn.as_matrix() * scale),
    )


def mapped(gaussians: Gaussians, new_from_old: Array) -> Gaussians:
    """Under a transform [4, 4] whose linear part F may also shear or mirror: each covariance is F Σ Fᵀ."""
    linear, shift = new_from_old[:3, :3], new_from_old[:3, 3]
    if not len(gaussians) or np.array_equal(new_from_old, np.eye(4)):
        return gaussians
    scale = float(np.cbrt(np.linalg.det(linear)))
    if scale > 0 and np.allclose((linear / scale).T @ (linear / scale), np.eye(3), atol=1e-6):
        return transformed(gaussians, Rotation.from_matrix(linear / scale), shift / scale, scale)
    # Decomposing the axes, and not the covariance, keeps the thickness of a thin splat.
    axes, scales, _ = np.linalg.svd(linear @ gaussians.axes())
    axes[:, :, 2] *= np.linalg.det(axes)[:, None]
    return replace(
        gaussians,
        means=transform_points(new_from_old, gaussians.means).astype(np.float32),
        scales=scales.astype(np.float32),
        rotations=Rotation.from_matrix(axes).as_quat(scalar_first=True).astype(np.float32),
        harmonics=_harmonic_map(linear, gaussians.degree) @ gaussians.harmonics,
        seen_from=None if (eyes := gaussians.seen_from) is None else (eyes @ linear.T).astype(np.float32),
        echoes=_mapped_echoes(gaussians.echoes, linear),
    )


def up_to_degree(gaussians: Gaussians, degree: int) -> Gaussians:
    return replace(gaussians, harmonics=gaussians.harmonics[:, : (degree + 1) ** 2])


def _mapped_echoes(echoes: Array | None, linear: Array) -> Array | None:
    return None if echoes is None else np.stack([echoes[:, 0], echoes[:, 1] @ linear.T], 1, dtype=np.float32)


def _harmonic_map(linear: Array, degree: int) -> Array:
    """[K, K] from old coefficients to new. The fit is exact for a turn or a mirror, and near for a shear."""
    old = Rotation.random(256, np.random.default_rng(0)).apply((0, 0, 1))
    new = old @ linear.T
    new /= np.linalg.norm(new, axis=1, keepdims=True)
    fit = np.linalg.lstsq(harmonic_basis(new, degree), harmonic_basis(old, degree))[0]
    return fit.round(12).astype(np.float32)
