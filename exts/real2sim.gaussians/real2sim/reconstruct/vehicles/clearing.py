"""What the static scene must lose to a vehicle: its ghost, its shadow, and the hole in the road under it."""

import warnings

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from real2sim.reconstruct.vehicles.surroundings import SPACING, Surroundings
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.scene.poses import transform_points
from real2sim.scene.shadows import Sunlight, shade
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.surface import faces_at
from real2sim.support.arrays import Array

_ROAD_BAND = 0.2
"""Metres above and below the ground within which a Gaussian is part of it."""
_HALO = 0.15
"""Metres around a parked vehicle in which the background has only ever drawn the vehicle."""
_SHADED = 0.1
_MIN_SAMPLES = 8
_UNSEEN_ROAD = (0.35, 0.35, 0.36)


def ghosts(means: Array, tree: KDTree, body: Bodywork, world_from_actors: Array) -> Array:
    """The rows of static `means` [N, 3] that lie where a vehicle has been, at any of its poses [T, 4, 4]."""
    travelled = np.linalg.norm(np.diff(world_from_actors[:, :3, 3], axis=0, prepend=np.inf), axis=1)
    stations = np.unique(np.cumsum(np.minimum(travelled, 1.0)) // 1.0, return_index=True)[1]
    margin = _HALO if len(stations) == 1 else 0.0
    found = []
    for pose in world_from_actors[stations]:
        centre = transform_points(pose, np.array([0, 0, body.height / 2]))
        rows = np.array(tree.query_ball_point(centre, np.linalg.norm(body.size) / 2 + margin), int)
        local = transform_points(np.linalg.inv(pose), means[rows])
        rows, local = rows[local[:, 2] > _ROAD_BAND], local[local[:, 2] > _ROAD_BAND]
        found.append(rows[faces_at(body, local).hull < margin])
    return np.concatenate(found)


def paved_over(means: Array, tree: KDTree, road: Gaussians, world_from_actor: Array) -> Array:
    """The rows of static `means` [N, 3] that the paving `road`, in an actor's frame, takes the place of."""
    solid = road.means[road.opacities > 0.9]
    if not len(solid):
        return np.zeros(0, int)
    rows = np.array(
        tree.query_ball_point(world_from_actor[:3, 3], np.linalg.norm(solid, axis=1).max() + 1), int
    )
    local = transform_points(np.linalg.inv(world_from_actor), means[rows])
    low = (local[:, 2] < _ROAD_BAND) & (local[:, 2] > -3 * _ROAD_BAND)
    return rows[low][KDTree(solid[:, :2]).query(local[low, :2])[0] < SPACING]


def paving(ground: Surroundings, sun: Sunlight) -> Gaussians:
    """Road for a parked vehicle's shadow, in its frame.

    Kerbs and lines run along a parked vehicle, so each strip takes its colour from ahead and behind.
    """
    places = ground.places.reshape(-1, 2)
    shades = shade(ground.hull, places, sun).reshape(ground.places.shape[:2])
    lit = np.where(shades[..., None] < _SHADED, ground.colours / (1 - shades[..., None]), np.nan)
    counts = np.isfinite(lit[..., 0]).sum(axis=0)
    strips = np.tile(_UNSEEN_ROAD, (len(counts), 1))
    if counts.any():
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            overall, medians = np.nanmedian(lit, axis=(0, 1)), np.nan_to_num(np.nanmedian(lit, axis=0))
        belief = (counts / (counts + _MIN_SAMPLES))[:, None]
        strips = gaussian_filter1d(belief * medians + (1 - belief) * overall, 0.5, axis=0)

    rows, columns = np.nonzero(shades > 0.6 * _SHADED)
    rows, columns = rows[rows % 2 == 0], columns[rows % 2 == 0]
    # Nothing but paint makes a road brighter.
    colours, seen = strips[columns], ground.colours[rows, columns]
    painted = seen.mean(axis=1) > 1.3 * colours.mean(axis=1)
    colours[painted] = seen[painted]
    count = len(rows)
    return Gaussians(
        np.pad(ground.places[rows, columns], ((0, 0), (0, 1))).astype(np.float32),
        np.tile(np.float32([1.4 * SPACING, 0.7 * SPACING, 0.005]), (count, 1)),
        np.tile(np.eye(1, 4, dtype=np.float32), (count, 1)),
        np.interp(shades[rows, columns], (0.6 * _SHADED, _SHADED), (0.3, 0.95)).astype(np.float32),
        harmonics_from_colours(colours),
    )
