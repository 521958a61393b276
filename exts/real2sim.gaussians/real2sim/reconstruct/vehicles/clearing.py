"""What the static scene must lose to a vehicle: its ghost, its shadow, and the hole in the road under it."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial import KDTree

from real2sim.reconstruct.vehicles.surroundings import SPACING, Surroundings
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours, joined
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
_UNDERLAY = 0.12
"""Metres below the road, so that it shows only through holes."""
_MIN_SAMPLES, _BROAD = 4, 15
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
    solid = road.means[(road.opacities > 0.9) & (road.means[:, 2] == 0)]
    if not len(solid):
        return np.zeros(0, int)
    rows = np.array(
        tree.query_ball_point(world_from_actor[:3, 3], np.linalg.norm(solid, axis=1).max() + 1), int
    )
    local = transform_points(np.linalg.inv(world_from_actor), means[rows])
    low = (local[:, 2] < _ROAD_BAND) & (local[:, 2] > -3 * _ROAD_BAND)
    return rows[low][KDTree(solid[:, :2]).query(local[low, :2])[0] < 0.6 * SPACING[0]]


def paving(ground: Surroundings, sun: Sunlight) -> Gaussians:
    """Road for a parked vehicle's shadow, and an underlay for the other ground that it hid, in its frame.

    Kerbs and lines run along it, so each strip takes its colour from ahead and behind.
    """
    shades = shade(ground.hull, ground.places.reshape(-1, 2), sun).reshape(ground.places.shape[:2])
    lit = np.where(shades[..., None] < _SHADED, ground.colours / (1 - shades[..., None]), np.nan)
    colours = np.broadcast_to(_strips(lit), lit.shape).copy()
    # Nothing but paint makes a road brighter.
    painted = ground.colours.mean(axis=-1) > 1.3 * colours.mean(axis=-1)
    colours[painted] = ground.colours[painted]

    def discs(chosen: Array, spread: float, height: float, opacities: Array) -> Gaussians:
        count = int(chosen.sum())
        return Gaussians(
            np.pad(ground.places[chosen], ((0, 0), (0, 1)), constant_values=height).astype(np.float32),
            np.tile(np.array([0.7 * SPACING[0], spread * SPACING[1], 0.004], np.float32), (count, 1)),
            np.tile(np.eye(1, 4, dtype=np.float32), (count, 1)),
            opacities[chosen].astype(np.float32),
            harmonics_from_colours(colours[chosen]),
        )

    edge = 0.6 * _SHADED
    hidden = np.isnan(ground.colours[..., 0]) & (shades < _SHADED) & (np.arange(lit.shape[1]) % 3 == 0)
    top = discs(shades > edge, 0.55, 0.0, np.interp(shades, (edge, _SHADED), (0.3, 0.97)))
    return joined([top, discs(hidden, 2.1, -_UNDERLAY, np.full(shades.shape, 0.97))])


def _strips(lit: Array) -> Array:
    """[Y, 3] from `lit` [X, Y, 3], NaN where unknown. A strip with few samples copies a neighbour."""
    counts = np.isfinite(lit[..., 0]).sum(axis=0)
    known = np.flatnonzero(counts >= min(_MIN_SAMPLES, max(counts.max(), 1)))
    if not len(known):
        return np.tile(_UNSEEN_ROAD, (len(counts), 1))
    medians = np.nanmedian(lit[:, known], axis=0)
    # A line at the edge of what was seen must not spread over all that was not.
    broad = median_filter(medians, (_BROAD, 1), mode="mirror")
    strips = broad[np.abs(np.arange(len(counts))[:, None] - known).argmin(axis=1)]
    strips[known] = medians
    return strips
