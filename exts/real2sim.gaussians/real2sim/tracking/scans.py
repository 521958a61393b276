"""Each frame's returns that stand on the ground, and which of them were gone at another time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates, minimum_filter

from real2sim.compute.threads import parallel_map
from real2sim.logs.model import TIME_SLACK, DriveLog
from real2sim.logs.sweeps import placed_sweep
from real2sim.scene.poses import transform_points
from real2sim.scene.road import RoadSurface, fit_road
from real2sim.support.arrays import Array
from real2sim.support.progress import Progress, tracked
from real2sim.tracking.drift import steadying
from real2sim.tracking.grouping import groups_of, rows_by_group, thinned
from real2sim.tracking.horizon import Horizon

PHASE = "Finding tracks"
REACH = 70.0
"""Metres from the sensor within which things are looked for."""
TALLEST = 4.6

_FRAMES_PER_GROUND = 10
"""Poses drift in height, so the ground is fitted afresh to each run of so many frames."""
_GROUND_CELL = 2.0
_ANKLE, _KNEE = 0.25, 0.8
"""Metres above the road. A return between them may be a bank, if there is nothing lower around it."""
_BANK_CELL, _ABOVE_BANK = 0.7, 0.2
_OWN_BODY = 2.9, 1.2
"""Metres along and across from the sensor, within which a return is from the vehicle itself."""
_VOXEL = 0.1
_GAP, _GAP_PER_METRE = 0.35, 0.007
_OTHER_TIMES = 0.2, 0.5, 1.0, 2.0
"""Seconds before and after a sweep, at which others are asked about its returns."""


@dataclass(frozen=True, eq=False)
class Scan:
    frame: int
    time: float
    horizon: Horizon
    road: RoadSurface
    """In the log's world."""
    steady_from_world: Array
    """[4, 4]. All that follows is in the steady world, which is the log's without its drift."""
    points: Array
    """[N, 3] x, y and the height above the road, in order of x."""
    floors: Array
    """[N] the road's z under each."""
    delays: Array
    """[N] seconds after `time`."""
    groups: Array
    """[N]."""
    fleeting: Array
    """[N] whether another sweep saw through its place."""
    free: Array
    """[N] whether no track has claimed it."""

    @cached_property
    def members(self) -> list[Array]:
        """The rows of each group."""
        return rows_by_group(self.groups)

    def free_within(self, low: Array, high: Array) -> Array:
        """The free rows between two corners [2]."""
        first, last = np.searchsorted(self.points[:, 0], np.array([low[0], high[0]], np.float32))
        y = self.points[first:last, 1]
        return first + np.flatnonzero(self.free[first:last] & (y > low[1]) & (y < high[1]))

    def raised(self, points: Array, place: Array) -> Array:
        """`points` [N, 3] near `place` [2], with their z in place of their height above the road."""
        in_world = (place - self.steady_from_world[:2, 3]) @ self.steady_from_world[:2, :2]
        return points + np.append((0, 0), self.road.height(in_world))

    def steadied(self, rows: Array, velocity: Array) -> Array:
        """[N, 3] where those points are at `time`, on something with that `velocity` [2]."""
        return self.points[rows] - self.delays[rows, None] * np.append(velocity, 0)


def scan_frames(log: DriveLog, frames: Sequence[int], progress: Progress) -> list[Scan]:
    """Of those `frames` that have a sweep. No other is opened."""
    swept = [frame for frame in frames if any(frame in lidar.sweeps for lidar in log.lidars)]
    runs = np.array_split(swept, -(-len(swept) // _FRAMES_PER_GROUND)) if swept else []
    scans = [scan for run in tracked(runs, PHASE, progress) for scan in _scan_run(log, run.tolist())]
    times, eyes = np.array([scan.time for scan in scans]), np.array([scan.horizon.eye for scan in scans])
    scans = list(map(_corrected, scans, steadying([scan.points for scan in scans], eyes, times)))

    def mark_fleeting(scan: Scan) -> None:
        wanted = scan.time + np.outer((-1, 1), _OTHER_TIMES).ravel()
        places = np.column_stack([scan.points[:, :2], scan.points[:, 2] + scan.floors])
        for other in np.unique(np.rint(np.interp(wanted, times, np.arange(len(times)))).astype(int)):
            if scans[other] is not scan:
                scan.fleeting[scans[other].horizon.sees_through(places)] = True

    parallel_map(mark_fleeting, scans)
    return scans


def _scan_run(log: DriveLog, frames: list[int]) -> list[Scan]:
    poses = log.ego.at(log.frame_times[frames], extrapolate=TIME_SLACK)
    clouds = parallel_map(lambda frame: _cloud(log, frame), frames)
    road = fit_road(np.concatenate([cloud[:: len(frames), :3] for cloud, _ in clouds]), poses[:, :3, 3])

    def scan(index: int) -> Scan:
        (cloud, mounting), pose = clouds[index], poses[index]
        horizon = Horizon.of(cloud[:, :3], pose[:3, :3] @ mounting + pose[:3, 3], pose[:3, :3])
        around = np.abs((cloud[:, :3] - horizon.eye) @ horizon.world_from_ego[:, :2])
        own = (around[:, 0] < _OWN_BODY[0]) & (around[:, 1] < _OWN_BODY[1])
        cloud = cloud[~own & (np.hypot(*around.T) < REACH)]
        cloud = cloud[thinned(cloud[:, :3], _VOXEL)]
        corner = horizon.eye[:2] - REACH - _GROUND_CELL
        floors = _floors(road, cloud[:, :2], corner)
        points = np.column_stack([cloud[:, :2], cloud[:, 2] - floors])
        rows = np.flatnonzero(_stands(points, corner))
        gaps = _GAP + _GAP_PER_METRE * np.hypot(*(points[rows, :2] - horizon.eye[:2]).T)
        frame, flags = frames[index], np.zeros(len(rows), bool)
        returns = points[rows], floors[rows], cloud[rows, 3], groups_of(points[rows], gaps)
        return Scan(frame, float(log.frame_times[frame]), horizon, road, np.eye(4), *returns, flags, ~flags)

    return parallel_map(scan, range(len(frames)))


def _corrected(scan: Scan, steady_from_world: Array) -> Scan:
    turn, horizon = steady_from_world.astype(np.float32), scan.horizon
    points = transform_points(turn, scan.points)
    order = np.argsort(points[:, 0], kind="stable")
    return replace(
        scan,
        horizon=Horizon(
            transform_points(turn, horizon.eye), turn[:3, :3] @ horizon.world_from_ego, horizon.ranges
        ),
        steady_from_world=steady_from_world,
        points=points[order],
        floors=scan.floors[order],
        delays=scan.delays[order],
        groups=scan.groups[order],
    )


def _cloud(log: DriveLog, frame: int) -> tuple[Array, Array]:
    """[N, 4] all LiDARs' points in the world with their delays, and where [3] the busiest is mounted."""
    lidars = [lidar for lidar in log.lidars if frame in lidar.sweeps]
    placed = [placed_sweep(log, lidar, frame, np.eye(4)) for lidar in lidars]
    clouds = [np.column_stack([points, times - log.frame_times[frame]]) for points, times in placed]
    busiest = lidars[int(np.argmax([len(cloud) for cloud in clouds]))]
    return np.concatenate(clouds, dtype=np.float32), busiest.ego_from_lidar[:3, 3]


def _floors(road: RoadSurface, xy: Array, corner: Array) -> Array:
    side = int(2 * REACH / _GROUND_CELL) + 4
    heights = road.height(corner + _GROUND_CELL * np.indices((side, side)).reshape(2, -1).T)
    return map_coordinates(heights.reshape(side, side), (xy - corner).T / _GROUND_CELL, np.float32, order=1)


def _stands(points: Array, corner: Array) -> Array:
    """[N] whether each is part of something on the ground."""
    side = int(2 * (REACH + 2 * _GROUND_CELL) / _BANK_CELL)
    cells, heights = (
        tuple(((points[:, :2] - corner) / _BANK_CELL).astype(int).clip(0, side - 1).T),
        points[:, 2],
    )
    lowest = np.full((side, side), np.inf, np.float32)
    np.minimum.at(lowest, cells, heights)
    raised = heights > minimum_filter(lowest, 3)[cells] + _ABOVE_BANK
    return (heights > _ANKLE) & (heights < TALLEST) & (raised | (heights > _KNEE))
