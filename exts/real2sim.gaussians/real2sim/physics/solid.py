"""A shape, filled with particles on a regular lattice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from real2sim.support.arrays import Array

PARTICLES_PER_CELL = 2
"""Along each axis."""

Field = Callable[[Array, Array, Array], Array]
"""Of x, y and z, which broadcast: metres outside a shape, and negative inside it."""

_LEAST_SHARE = 0.35
_FACES = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
_PROBES = 0.004 * np.array([(1, -1, -1), (-1, -1, 1), (-1, 1, -1), (1, 1, 1)], np.float32)


@dataclass(frozen=True, eq=False)
class Patches:
    """S small flat pieces that cover a solid's true surface. Contact acts on these."""

    owners: Array
    """[S] the particle that carries each."""
    offsets: Array
    """[S, 3] metres from that particle to the patch's centre."""
    normals: Array
    """[S, 3] outward unit vectors."""


@dataclass(frozen=True, eq=False)
class Solid:
    """In metres, with x forward and z up."""

    box: Array
    """[2, 3] the lattice's lowest and highest corner."""
    shape: tuple[int, ...]
    sites: Array
    """[P, 3] each particle's place in the lattice. Neighbours follow one another."""
    volumes: Array
    """[P] m³. Those at the surface have only their share of a site."""
    patches: Patches

    @property
    def spacing(self) -> Array:
        return (self.box[1] - self.box[0]) / self.shape

    @cached_property
    def particles(self) -> Array:
        """[P, 3]."""
        return self.box[0] + (self.sites + 0.5) * self.spacing

    @cached_property
    def nearest(self) -> Array:
        """[X, Y, Z] the particle at each site, or else the nearest one."""
        numbers = np.full(self.shape, -1)
        numbers[tuple(self.sites.T)] = np.arange(len(self.sites))
        return numbers[
            tuple(distance_transform_edt(numbers < 0, return_distances=False, return_indices=True))
        ]

    @property
    def surface(self) -> Array:
        """[S, 3] the centres of its patches."""
        return self.particles[self.patches.owners] + self.patches.offsets

    def slopes(self, dents: Array) -> Array:
        """[X, Y, Z, 3, 3] the gradient of `dents` [X, Y, Z, 3]."""
        return np.stack(
            [np.gradient(dents, step, axis=k) for k, step in enumerate(self.spacing.tolist())], -1
        )

    def particles_at(self, points: Array) -> Array:
        """[N] those nearest to `points` [N, 3]."""
        sites = np.clip((points - self.box[0]) // self.spacing, 0, np.subtract(self.shape, 1))
        return self.nearest[tuple(sites.astype(int).T)]


def lattice_shape(size: Array, cell: float) -> Array:
    """How many particles [3] span a box of `size` [3] along each axis, as floats."""
    return np.maximum(np.round(size * PARTICLES_PER_CELL / cell), 3)


def fill_solid(field: Field, box: Array, cell: float) -> Solid:
    """`box` [2, 3] is the lowest and highest corner of the shape."""
    shape = lattice_shape(box[1] - box[0], cell).astype(int)
    spacing = (box[1] - box[0]) / shape
    lines = [(box[0, k] + (np.arange(shape[k]) + 0.5) * spacing[k]).astype(np.float32) for k in range(3)]
    shares = np.clip(0.5 - np.broadcast_to(field(*np.ix_(*lines)), shape) / spacing.min(), 0, 1)
    filled = shares >= min(_LEAST_SHARE, shares.max())
    sites = np.argwhere(filled)
    # Particles that share a stencil are stepped together.
    sites = sites[np.argsort(np.ravel_multi_index((sites.T + 1) // PARTICLES_PER_CELL, shape), kind="stable")]
    volumes = np.maximum(shares[tuple(sites.T)], _LEAST_SHARE).astype(float) * spacing.prod()
    owners, sides = np.nonzero(~np.pad(filled, 1)[tuple((sites[:, None] + _FACES + 1).transpose(2, 0, 1))])
    centres = box[0] + (sites[owners] + 0.5) * spacing
    places, normals = _on_surface(field, centres + 0.5 * spacing * _FACES[sides], spacing.min())
    return Solid(box, tuple(shape.tolist()), sites, volumes, Patches(owners, places - centres, normals))


def _on_surface(field: Field, points: Array, reach: float) -> tuple[Array, Array]:
    """One step of Newton's toward it from `points` [N, 3], and its normals there."""
    values = field(*np.ascontiguousarray(np.moveaxis(points.astype(np.float32) + _PROBES[:, None], -1, 0)))
    slopes = values.T @ _PROBES / np.square(_PROBES[:, 0]).sum()
    slopes[:, 2] += 1e-6
    steepness = np.linalg.norm(slopes, axis=1, keepdims=True)
    gaps = values.mean(axis=0)[:, None] / np.maximum(steepness, 0.5)
    return points - slopes / steepness * np.clip(gaps, -0.6 * reach, 0.6 * reach), slopes / steepness
