"""`find_tracks`: the moving things and the parked vehicles of a log."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from real2sim.logs.model import DriveLog, Track
from real2sim.scene.poses import Trajectory
from real2sim.scene.road import GroundPlane, RoadSurface, ground_under
from real2sim.support.arrays import Array
from real2sim.support.progress import Progress, silent
from real2sim.tracking.movers import find_movers
from real2sim.tracking.parked import find_parked
from real2sim.tracking.scans import PHASE, REACH, scan_frames

_CARRIED_SECONDS = 0.35
"""How far a track goes on into frames whose sweeps were not looked at."""
_CLOSE = 25.0
"""Metres past its nearest, within which a scan's road and drift hold at a parked vehicle."""
_FOOTING = 1.5 * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])


def find_tracks(
    log: DriveLog, frames: Sequence[int], unread: Sequence[int] = (), progress: Progress = silent
) -> tuple[Track, ...]:
    """The tracks over `frames`, from their sweeps but for the `unread`. The log's own tracks play no part.

    Ids count from "0": first the movers as they appear, then the parked vehicles as they are passed.
    """
    scans = scan_frames(log, sorted(set(frames) - set(unread)), lambda _, done: progress(PHASE, 0.4 * done))
    if not scans:
        return ()
    movers = sorted(find_movers(scans), key=_first_time)
    progress(PHASE, 0.7)
    parked = sorted(find_parked(scans), key=_first_time)
    progress(PHASE, 1.0)

    times, scanned = log.frame_times[list(frames)], np.array([scan.time for scan in scans])
    drift = Trajectory(scanned, np.linalg.inv([scan.steady_from_world for scan in scans]))

    eyes = np.array([scan.horizon.eye[:2] for scan in scans])

    def poses_in_the_log(track: Track, when: Array) -> Array:
        poses = drift.at(when) @ track.trajectory.at(when, extrapolate=_CARRIED_SECONDS)
        nearest = np.rint(np.interp(when, scanned, np.arange(len(scans)))).astype(int)
        return np.array(
            [_standing(scans[index].road, pose) for index, pose in zip(nearest, poses, strict=True)]
        )

    def path_of_mover(track: Track) -> Trajectory:
        when = _lifetime(track.trajectory.times, times, scanned)
        return Trajectory(when, poses_in_the_log(track, when))

    def path_of_parked(track: Track) -> Trajectory:
        """It lasts while it is in reach, as a label would, and drifts with the log while it is close."""
        distances = np.linalg.norm(eyes - track.trajectory.world_from_body[0, :2, 3], axis=1)
        when, close = (
            _lifetime(scanned[distances < REACH], times, scanned),
            scanned[distances < distances.min() + _CLOSE],
        )
        return Trajectory(when, Trajectory(close, poses_in_the_log(track, close)).at(when))

    paths = [*map(path_of_mover, movers), *map(path_of_parked, parked)]
    pairs = enumerate(zip(movers + parked, paths, strict=True))
    return tuple(replace(track, id=str(number), trajectory=path) for number, (track, path) in pairs)


def _first_time(track: Track) -> float:
    return float(track.trajectory.times[0])


def _lifetime(seen: Array, times: Array, scanned: Array) -> Array:
    """Those of `times` that `seen` spans, or that lie between an end and the next of `scanned`."""
    start, end = seen[[0, -1]]
    after = scanned[scanned < start].max(initial=start - _CARRIED_SECONDS)
    before = scanned[scanned > end].min(initial=end + _CARRIED_SECONDS)
    return times[(times > after) & (times < before)]


def _standing(road: RoadSurface, pose: Array) -> Array:
    """A level `pose` [4, 4], stood on the road."""
    middle, *around = road.height(pose[:2, 3] + _FOOTING)
    slope = np.subtract(around[:2], around[2:]) / (2 * _FOOTING.max())
    return ground_under(pose, GroundPlane(np.append(pose[:2, 3], middle), slope))
