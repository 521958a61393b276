"""Gaussians that ride in a deforming solid: they move, stretch, turn, fold and are shaded with it."""

from dataclasses import replace

import numpy as np
import warp as wp
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from real2sim.compute.tables import blank_rows, load_kernels
from real2sim.physics import skinning
from real2sim.physics.structure import Structure
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.harmonics import harmonic_basis
from real2sim.scene.materials import MaterialType
from real2sim.scene.shadows import GAMMA, Sunlight
from real2sim.scene.vehicles.surface import TYRE_WIDTH
from real2sim.support.arrays import Array

FOLD_HEIGHT = 0.042
"""Metres. Sheet metal buckles in folds that are finer than the solver's grid, so they are drawn on."""

_FOLD_LENGTHS = np.array([0.26, 0.3, 0.34, 0.38, 0.43, 0.5, 0.62])
_THINNEST = 1e-5
"""Metres. A Gaussian with no thickness at all would have no third axis to follow."""
_TYRE_MARGIN = 0.025


class Skin:
    """Ask for its shapes in the order of time: each Gaussian's axes then keep their order and sense from one
    to the next, which interpolating between them needs."""

    def __init__(
        self, structure: Structure, solid_from_body: Array, gaussians: Gaussians, sun: Sunlight
    ) -> None:
        """`gaussians` are undeformed, in the body's frame. `sun` is in the solid's."""
        solid = structure.solid
        load_kernels("cpu", skinning)
        self._solid, self._solid_from_body, self._rest = solid, solid_from_body, gaussians
        means = gaussians.means @ solid_from_body.T
        riders = blank_rows(skinning.Rider, len(gaussians))
        riders["mean"], riders["place"] = means, self._places(means)
        riders["axes"] = (solid_from_body @ replace(gaussians, scales=gaussians.scales + _THINNEST).axes()).mT
        for hub in structure.hubs:
            x, y, z = (means - hub).T
            rows = (np.hypot(x, z) < structure.wheel_radius + _TYRE_MARGIN) & (
                np.abs(y) < TYRE_WIDTH / 2 + 2 * _TYRE_MARGIN
            )
            riders["on_wheel"][rows], riders["place"][rows] = 1, self._places(hub)
        nearest = KDTree(solid.surface).query(means, k=3)[1]
        normals = np.einsum("k,nki->ni", (1.2, 1.0, 0.7), solid.patches.normals[nearest]) + 1e-6
        riders["normal"] = normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        riders["fold"], slopes = _folds(means)
        riders["fold_slope"] = slopes - normals * np.einsum("ij,ij->i", slopes, normals)[:, None]
        self._riders = wp.array(riders, dtype=skinning.Rider, device="cpu")

        self._look = look = skinning.Look()
        look.body_from_solid, look.spacing = wp.mat33(np.linalg.inv(solid_from_body)), wp.vec3(solid.spacing)
        look.fold_height = FOLD_HEIGHT * (structure.kind in (MaterialType.FOAM, MaterialType.METAL))
        look.sun = wp.vec3(np.multiply(sun.direction, (1 - sun.shade) ** -GAMMA - 1))
        directions = _spread_directions(3 * (gaussians.harmonics.shape[1] - 1) // 2)
        from_samples = np.linalg.pinv(harmonic_basis(directions, gaussians.degree)[:, 1:])
        look.directions = wp.array(directions, dtype=wp.vec3, device="cpu")
        look.from_samples = wp.array(from_samples, dtype=float, device="cpu")

    def gaussians(self, dents: Array) -> Gaussians:
        """When the lattice's sites are moved by `dents` [X, Y, Z, 3]. Rotations may have either sign."""
        rest, dents = self._rest, np.ascontiguousarray(dents, np.float32)
        slopes = self._solid.slopes(dents)
        columns = rest.means, rest.scales, rest.rotations, rest.harmonics
        means, scales, rotations, harmonics = (np.array(column, np.float32, order="C") for column in columns)
        arrays = [
            wp.array(values, dtype=dtype, device="cpu", copy=False)
            for values, dtype in (
                (dents, wp.vec3),
                (slopes, wp.mat33),
                (np.ascontiguousarray(rest.harmonics, np.float32), wp.vec3),
                (means, wp.vec3),
                (scales, wp.vec3),
                (rotations, wp.vec4),
                (harmonics, wp.vec3),
            )
        ]
        wp.launch(skinning.carry, len(rest), [self._look, self._riders, *arrays], device="cpu")
        return replace(rest, means=means, scales=scales, rotations=rotations, harmonics=harmonics)

    def points(self, points: Array, dents: Array) -> Array:
        """Where other `points` [N, 3] of the body go."""
        places = self._places(points @ self._solid_from_body.T).T
        return points + np.linalg.solve(self._solid_from_body, sample_lattice(dents, places).T).T

    def _places(self, points: Array) -> Array:
        return (points - self._solid.box[0]) / self._solid.spacing - 0.5


def sample_lattice(vectors: Array, places: Array) -> Array:
    """[N, 3] from `vectors` [X, Y, Z, 3], at `places` [3, N]."""
    return np.stack([map_coordinates(vectors[..., k], places, order=1, mode="nearest") for k in range(3)], 1)


def _spread_directions(count: int) -> Array:
    """A Fibonacci spiral over the sphere."""
    z, angles = (2 * np.arange(count) + 1) / max(count, 1) - 1, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(angles), np.sqrt(1 - z * z) * np.sin(angles), z])


def _folds(points: Array) -> tuple[Array, Array]:
    """Heights [N] and their gradients [N, 3]: waves that cross, each with a crease at its crest."""
    random = np.random.default_rng(0)
    waves = _spread_directions(len(_FOLD_LENGTHS)) * (1.6, 1.0, 1.0)
    waves *= (2 * np.pi / _FOLD_LENGTHS / np.linalg.norm(waves, axis=1))[:, None]
    phases = (points @ waves.T + random.uniform(0, 2 * np.pi, len(waves))).astype(np.float32)
    sines = 0.97 * np.sin(phases)
    scale = 1.5 / len(waves)
    return np.arcsin(sines).sum(axis=1) * scale, (
        0.97 * np.cos(phases) / np.sqrt(1 - sines**2)
    ) @ waves * scale
