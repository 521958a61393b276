"""A bodywork as triangles."""

import numpy as np
from scipy.spatial import ConvexHull
from skimage.measure import marching_cubes

from real2sim.scene.model import Mesh
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.parts import Part, part_shares
from real2sim.scene.vehicles.surface import Faces
from real2sim.support.arrays import Array

_CAR_VOLUME = 13.0
_CLEARANCE = 0.01
_MARGIN = 0.32
"""Metres of lattice around the bodywork's box, which take in its mirrors."""


def grain(body: Bodywork) -> float:
    """How many times coarser than a car's its details may be, so that a bus costs little more."""
    return max(1.0, float(np.prod(body.size) / _CAR_VOLUME) ** 0.25)


def left_half(body: Bodywork, step: float) -> Mesh:
    """The surface where y is not negative, with vertices about `step` metres apart."""
    low = np.array([-body.length / 2 - _MARGIN, 0, -0.6 * step])
    high = np.array([body.length / 2, body.width / 2, body.height]) + _MARGIN
    x, y, z = (np.arange(a, b, step, dtype=np.float32) for a, b in zip(low, high, strict=True))
    field = Faces(body, x[:, None, None], y[:, None], z).whole
    # A surface right through a node would put several vertices in one place, which validators object to.
    field = np.copysign(np.maximum(np.abs(field), _CLEARANCE * step), field)
    vertices, triangles, _, _ = marching_cubes(field, 0.0, allow_degenerate=True)
    return Mesh((vertices * step + low).astype(np.float32), triangles.astype(np.int32))


def body_mesh(body: Bodywork, step: float = 0.1) -> tuple[Mesh, dict[Part, Array]]:
    """The closed surface, and the indices of the triangles of each part that has any."""
    half = left_half(body, step * grain(body))
    count, off_centre = len(half.vertices), half.vertices[:, 1] > 1e-6
    twins = np.where(off_centre, count + np.cumsum(off_centre) - 1, np.arange(count))
    vertices = np.concatenate([half.vertices, half.vertices[off_centre] * np.array([1, -1, 1], np.float32)])
    triangles = np.concatenate([half.triangles, twins[half.triangles][:, ::-1]]).astype(np.int32)
    parts = part_shares(body, vertices, step / 2)[triangles].sum(axis=1).argmax(axis=1)
    return Mesh(vertices, triangles), {Part(k): np.flatnonzero(parts == k) for k in np.unique(parts)}


def outline_points(body: Bodywork) -> Array:
    """[V, 3] the corners of its convex hull."""
    vertices = body_mesh(body, 0.12)[0].vertices
    return vertices[ConvexHull(vertices).vertices]
