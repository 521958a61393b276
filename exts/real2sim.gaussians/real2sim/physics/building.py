"""From an actor to the structure that stands for it, with no set-up."""

import itertools

import numpy as np

from real2sim.physics.skin import sample_lattice
from real2sim.physics.solid import Solid, fill_solid
from real2sim.physics.structure import (
    Structure,
    as_plain_material,
    convex_solid,
    uniform_structure,
    vehicle_structure,
)
from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.poses import split_pose
from real2sim.scene.vehicles.bodywork import Bodywork, Style, is_vehicle, styles_of
from real2sim.scene.vehicles.fitting import Clues, fit_bodywork, likely_shapes
from real2sim.scene.vehicles.surface import Faces
from real2sim.stage.actors import StageActor
from real2sim.stage.shapes import Shape, read_dents, read_shape
from real2sim.support.arrays import Array

_BEFORE_ALL = -1e9
_OVERHANG = 0.15
"""Metres outside its box past which a Gaussian is a floater."""
_FACE_DEPTH = 0.3
"""Metres inside its box within which Gaussians are taken for that face's own surface."""
_MIN_WITNESSES, _FITTED_POINTS, _SHAPES_TRIED, _STATIONS = 8, 400, 3, 16
_CLEAR_OF_IT, _MOST_LEFT_OUT = 0.1, 0.04
"""With that share of its Gaussians so many metres outside the fitted body, a vehicle is of no known shape."""
_SURFACE_QUANTILE, _BEVEL_QUANTILE = 0.9, 0.99
_BEVELS = np.array([d for d in itertools.product((-1, 0, 1), (-1, 0, 1), (0, 1)) if np.abs(d).sum() > 1])


def undamaged(actor: StageActor, time_s: float) -> Shape:
    """As it is then, less any dents. A bake's first key is whole."""
    return read_shape(actor, _BEFORE_ALL if read_dents(actor, time_s).any() else time_s)


def actor_structure(actor: StageActor, time_s: float, cell: float) -> Structure:
    """In metres, whatever its scale."""
    solid_from_body, material = split_pose(actor.world_from_body(time_s))[1], actor.material()
    scales = np.abs(np.diag(solid_from_body))
    if body := actor.bodywork():
        sized = body if np.allclose(scales, 1, atol=1e-4) else body.resized(*(scales * body.size).tolist())
        return vehicle_structure(sized, material, cell)
    gaussians = undamaged(actor, time_s).gaussians
    box = np.sort(BOX_CORNERS[[0, -1]] * actor.size * np.diag(solid_from_body), axis=0)
    shell = gaussians.means[gaussians.opacities > 0.3] @ solid_from_body.T
    shell = shell[((shell > box[0] - _OVERHANG) & (shell < box[1] + _OVERHANG)).all(axis=1)]
    box = _seen_box(box, shell)
    if not is_vehicle(actor.label):
        return uniform_structure(
            _bevelled(box, shell, cell), as_plain_material(material, actor.size_in_world())
        )
    origin = np.append(box[:, :2].mean(axis=0), box[0, 2])
    body = _fitted(styles_of(actor.label) or (Style.TRUCK,), box[1] - box[0], shell - origin)
    box[0, 2] += body.clearance
    solid = _profiled(box, shell, cell) if _left_out(body, shell - origin) > _MOST_LEFT_OUT else None
    return vehicle_structure(body, material, cell, tuple(origin.round(4).tolist()), solid)


def earlier_dents(actor: StageActor, time_s: float, solid: Solid) -> Array | None:
    """[P, 3] for the particles of `solid`, whatever cell the bake had."""
    if not (dents := read_dents(actor, time_s)).any():
        return None
    return sample_lattice(dents, ((solid.sites + 0.5) / solid.shape * dents.shape[:3] - 0.5).T)


def _seen_box(box: Array, shell: Array) -> Array:
    """Its four sides move onto the Gaussians near them, so that bodies touch where they are seen to."""
    low, high = np.array(box, np.float64)
    for axis in (0, 1):
        low[axis] = -_face(-shell[:, axis], -box[0, axis], -box[1, axis])
        high[axis] = _face(shell[:, axis], box[1, axis], box[0, axis])
    return np.stack([low, high])


def _face(coordinates: Array, face: float, opposite: float) -> float:
    """Where the surface lies along one axis, given that the box's `face` is above its `opposite` one."""
    near = coordinates[coordinates > face - min(_FACE_DEPTH, 0.2 * (face - opposite))]
    if len(near) < max(_MIN_WITNESSES, 0.01 * len(coordinates)):
        return face
    return float(np.quantile(near, _SURFACE_QUANTILE))


def _fitted(styles: tuple[Style, ...], size: Array, shell: Array) -> Bodywork:
    length, width, height = size.round(4).tolist()
    clues = Clues((length, width, height), shell[:: 1 + len(shell) // _FITTED_POINTS], np.zeros((0, 2, 3)))
    fits = [fit_bodywork(clues, usual, rough=True) for usual in likely_shapes(styles, clues)[:_SHAPES_TRIED]]
    return min(fits, key=lambda fit: fit.cost).body.resized(length, width, height)


def _left_out(body: Bodywork, shell: Array) -> float:
    """The share of the Gaussians above its wheels that stand clear of it."""
    upper = shell[shell[:, 2] > body.wheel_radius]
    return float(np.sum(Faces(body, *upper.T).hull > _CLEAR_OF_IT) / max(len(upper), 1))


def _profiled(box: Array, shell: Array, cell: float) -> Solid:
    """Its top comes down onto the Gaussians, as they are seen from the side."""
    stations = np.linspace(box[0, 0], box[1, 0], _STATIONS)
    nearest = np.abs(shell[:, :1] - stations).argmin(axis=1)
    slices = (shell[nearest == index, 2] for index in range(_STATIONS))
    tops = [np.quantile(z, _SURFACE_QUANTILE) if len(z) >= _MIN_WITNESSES else box[1, 2] for z in slices]
    middle, half = box.mean(axis=0), (box[1] - box[0]) / 2

    def field(x: Array, y: Array, z: Array) -> Array:
        sides = np.maximum(np.abs(x - middle[0]) - half[0], np.abs(y - middle[1]) - half[1])
        return np.maximum(sides, np.maximum(box[0, 2] - z, z - np.interp(x, stations, tops)))

    return fill_solid(field, box, cell)


def _bevelled(box: Array, shell: Array, cell: float) -> Solid:
    """Its upper edges and corners are cut back to the Gaussians, but never into the ellipsoid in the box."""
    if len(shell) < _MIN_WITNESSES:
        return convex_solid(box, cell)
    half = (box[1] - box[0]) / 2
    normals = _BEVELS / half / np.linalg.norm(_BEVELS / half, axis=1, keepdims=True)
    least = normals @ box.mean(axis=0) + 0.8 * np.linalg.norm(normals * half, axis=1)
    return convex_solid(
        box, cell, normals, np.maximum(np.quantile(shell @ normals.T, _BEVEL_QUANTILE, axis=0), least)
    )
