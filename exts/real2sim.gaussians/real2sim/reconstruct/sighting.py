"""What stands in for the LiDAR where there is none: the road and the surfaces that the photos agree on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from real2sim.compute.threads import parallel_map
from real2sim.reconstruct.evidence import Evidence, box_crossings, cells_of, in_view
from real2sim.reconstruct.matching import Matcher
from real2sim.reconstruct.motion import Motion
from real2sim.reconstruct.recording import Photo, Recording
from real2sim.reconstruct.seeds import dense_photos, ground_depth
from real2sim.reconstruct.sighted_road import sighted_road
from real2sim.scene.lenses import Lens, pixel_rays
from real2sim.scene.poses import transform_points
from real2sim.scene.road import RoadSurface
from real2sim.support.arrays import Array
from real2sim.support.lazy import LazyList

_DEPTHS = np.linspace(1.5**-0.5, 200**-0.5, 96) ** -2
"""Metres to the surfaces that face the camera."""
_HEIGHTS = np.geomspace(0.3, 4.0, 96)
"""Metres under it to the level ones, which match the road better."""
_LEAST_DESCENT = 0.08
"""The slope of the flattest ray that is trusted to find the road."""
_CLEAR = 0.15
"""See `Matcher.sweep`."""
_AGREED = 0.08
"""The share of a depth by which another of the same point may differ."""
_PAVED = 0.85
"""The share of the road's depth from which a cell shows the road."""
_INSET = 0.4
"""Metres within its box at which an actor's surface is first put, at the most."""


@dataclass(frozen=True, eq=False)
class _DepthMap:
    photo: Photo
    world_from_camera: Array
    grid: Lens
    depth: Array
    """[H, W] metres, or 0."""
    ground: Array
    """[H, W] the same from level surfaces, where both agree."""

    def in_world(self, depth: Array) -> Array:
        """[N, 3] for the cells that have a `depth` [H, W]."""
        points = pixel_rays(self.grid)[depth > 0] * depth[depth > 0, None]
        return transform_points(self.world_from_camera.astype(np.float32), self.photo.at_its_time(points))


def sight(
    recording: Recording, evidence: Sequence[Evidence], motion: Motion, seed: int
) -> tuple[RoadSurface, Sequence[Evidence]]:
    """The road, and `evidence` with returns for the seeds. They are too rough to hold training to."""
    photos, dense = recording.photos, dense_photos(recording)
    poses = np.array([motion.world_from_camera(index) for index in range(len(photos))])
    found = parallel_map(lambda index: _match(photos, poses, index, evidence[index]), dense)

    def confirmed(row: int) -> _DepthMap:
        around = [each for each in found[max(row - 2, 0) : row + 3] if each is not found[row]]
        return _confirmed(
            found[row], [each for each in around if each.photo.camera == found[row].photo.camera]
        )

    maps = dict(zip(dense, parallel_map(confirmed, range(len(dense))), strict=True))
    ground = np.concatenate([each.in_world(each.ground) for each in maps.values()])
    road = sighted_road(ground, recording, motion.adjusted_ego, seed)

    def with_returns(index: int) -> Evidence:
        seen = evidence[index]
        if index not in maps:
            return seen
        rays = pixel_rays(seen.grid)
        to_road = ground_depth(rays, poses[index], road)
        depth = np.where(maps[index].depth > _PAVED * to_road, to_road, maps[index].depth)
        actors, world_from_actors = motion.actors_in(index)
        from_camera = np.linalg.inv(world_from_actors) @ poses[index]
        for row in np.argsort(np.linalg.norm(from_camera[:, :3, 3], axis=1)):
            size = np.array(recording.boxes[actors[row]].track.size)
            _put_actor(depth, rays, from_camera[row], size, motion.is_parked(actors[row]))
        depth[seen.masked | seen.sky] = 0
        taken = (depth > 0) & (seen.actors | (np.indices(depth.shape) % 2 == 0).all(axis=0))
        returns = (rays[taken] * depth[taken, None])[np.argsort(-depth[taken])]
        return replace(seen, returns=returns.astype(np.float32), depth=depth.astype(np.float32))

    return road, LazyList(with_returns, len(photos), 1)


def _match(photos: Sequence[Photo], poses: Array, index: int, seen: Evidence) -> _DepthMap:
    matcher, up = Matcher(photos, poses, index, seen.grid), photos[index].ego_from_camera[2, :3]
    depth, clearness = matcher.sweep(lambda rays: np.ones(rays.shape[:-1]), _DEPTHS)
    depth *= (clearness > _CLEAR) & ~seen.sky & ~seen.masked
    ground, clearness = matcher.sweep(lambda rays: 1 / (-rays @ up).clip(min=_LEAST_DESCENT), _HEIGHTS)
    low = (-pixel_rays(seen.grid) @ up > _LEAST_DESCENT) & ~seen.actors
    ground *= low & (clearness > _CLEAR) & (np.abs(ground - depth) < _AGREED * depth)
    return _DepthMap(
        photos[index], poses[index], seen.grid, depth.astype(np.float32), ground.astype(np.float32)
    )


def _confirmed(own: _DepthMap, others: Sequence[_DepthMap]) -> _DepthMap:
    """With only the depths that one of `others` has too. What moves, or was mismatched, seldom does."""
    points, kept = own.in_world(own.depth), own.depth > 0
    agreed = np.full(len(points), not others)
    for other in others:
        seen = transform_points(np.linalg.inv(other.world_from_camera), points)
        rows = np.flatnonzero(in_view(seen, other.grid))
        theirs = other.depth[cells_of(seen[rows], other.grid)]
        agreed[rows] |= np.abs(theirs / other.grid.depths(seen[rows]) - 1) < _AGREED
    kept[own.depth > 0] = agreed
    return replace(own, depth=own.depth * kept, ground=own.ground * kept)


def _put_actor(depth: Array, rays: Array, actor_from_camera: Array, size: Array, parked: bool) -> None:
    """Set the cells of `depth` that show an actor. Matching has misplaced it, if it moves."""
    eye = actor_from_camera[:3, 3]
    enters, leaves = box_crossings(eye, rays.reshape(-1, 3) @ actor_from_camera[:3, :3].T, size)
    enters, leaves = enters.reshape(depth.shape), leaves.reshape(depth.shape)
    shown = (enters < leaves) & (enters > 0) & ((depth == 0) | ((depth > enters) & (not parked)))
    depth[shown] = enters[shown] + np.minimum((leaves[shown] - enters[shown]) / 2, _INSET)
