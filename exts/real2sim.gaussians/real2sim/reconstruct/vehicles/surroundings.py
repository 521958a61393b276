"""The ground around each vehicle as the photos show it."""

from dataclasses import dataclass

import numpy as np

from real2sim.reconstruct.evidence import behind_box, in_view
from real2sim.reconstruct.vehicles.views import Look
from real2sim.support.arrays import Array

SPACING = 0.25, 0.06
"""Metres along and across. Lines and kerbs mostly run along."""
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
        np.meshgrid(
            *(np.arange(low[k] - _REACH, high[k] + _REACH, SPACING[k]) for k in (0, 1)), indexing="ij"
        ),
        -1,
    )
    points = np.pad(places.reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32)
    size = high - low + 0.1
    sums = np.zeros((len(points), 4))
    for look in looks:
        rows = np.flatnonzero(in_view(look.in_camera(points), look.photo.lens))
        # At a slant the ground is too blurred to tell its shadows, and the least bump hides much of it.
        steep = (
            np.linalg.norm(points[rows] - look.eye, axis=1) ** 2
            < _MAX_PIXEL * look.photo.lens.fx * look.eye[2]
        )
        rows = rows[steep]
        rows = rows[~look.boxed_in(points[rows]) & ~behind_box(look.eye, points[rows], size)]
        rows = rows[~look.obstructed(points[rows], np.zeros(3))]
        in_camera = look.in_camera(points[rows])
        weights = look.photo.lens.depths(in_camera)[:, None] ** -4
        sums[rows] += np.column_stack([look.colours(in_camera), np.ones(len(rows))]) * weights
    colours = sums[:, :3] / np.where(sums[:, 3:] > 0, sums[:, 3:], np.nan)
    return Surroundings(hull, world_from_actor, places, colours.reshape(*places.shape[:2], 3))
