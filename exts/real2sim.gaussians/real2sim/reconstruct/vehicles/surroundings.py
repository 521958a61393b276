"""The ground around each vehicle as the photos show it."""

from dataclasses import dataclass

import numpy as np

from real2sim.reconstruct.evidence import in_view
from real2sim.reconstruct.vehicles.views import Look
from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.poses import transform_points
from real2sim.support.arrays import Array

SPACING = 0.12
_REACH = 3.5
"""Metres beyond the vehicle."""
_MAX_PIXEL = 0.6
"""Metres of ground that a pixel may span."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A lattice on the ground, in the vehicle's frame."""

    hull: Array
    """[V, 3] points of the vehicle."""
    world_from_actor: Array
    """[4, 4], in the middle of the time that it was seen."""
    places: Array
    """[X, Y, 2]."""
    colours: Array
    """[X, Y, 3], and NaN where no photo shows it."""


def survey(hull: Array, world_from_actor: Array, looks: list[Look]) -> Surroundings:
    low, high = hull.min(axis=0), hull.max(axis=0)
    places = np.stack(
        np.meshgrid(*(np.arange(low[k] - _REACH, high[k] + _REACH, SPACING) for k in (0, 1)), indexing="ij"),
        -1,
    )
    points = np.pad(places.reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32)
    sums = np.zeros((len(points), 4))
    for look in looks:
        rows = np.flatnonzero(in_view(look.in_camera(points), look.photo.lens))
        # At a slant the ground is too blurred to tell its shadows, and the least bump hides much of it.
        steep = (
            np.linalg.norm(points[rows] - look.eye, axis=1) ** 2
            < _MAX_PIXEL * look.photo.lens.fx * look.eye[2]
        )
        rows = rows[steep]
        for box_from_actor, size in look.boxes:
            rows = rows[
                ~_behind_box(
                    *transform_points(box_from_actor, look.eye[None]),
                    transform_points(box_from_actor, points[rows]),
                    size,
                )
            ]
        rows = rows[~look.obstructed(points[rows], np.zeros(3))]
        in_camera = look.in_camera(points[rows])
        sums[rows] += np.column_stack([look.colours(in_camera), np.ones(len(rows))]) / in_camera[:, 2:] ** 4
    colours = sums[:, :3] / np.where(sums[:, 3:] > 0, sums[:, 3:], np.nan)
    return Surroundings(hull, world_from_actor, places, colours.reshape(*places.shape[:2], 3))


def _behind_box(eye: Array, points: Array, size: Array) -> Array:
    """[N] whether an actor's box, with a margin, hides `points` [N, 3] from `eye` [3], all in its frame."""
    corners = BOX_CORNERS[[0, -1]] * size + [[-0.1], [0.1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (corners[:, None] - eye) / (points - eye)
    enters, leaves = crossings.min(axis=0).max(axis=1), crossings.max(axis=0).min(axis=1)
    return (enters < leaves) & (enters < 1) & (leaves > 0)
