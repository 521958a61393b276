"""A frame's LiDAR returns, as if all had been measured at the frame's time."""

import numpy as np

from real2sim.logs.model import TIME_SLACK, DriveLog, LogLidar, Track
from real2sim.scene.poses import along_path, transform_points
from real2sim.support.arrays import Array

_SECTORS = 180
"""Of a sweep, each measured from one pose."""
_SPEED_SECONDS = 0.4
"""To either side, over which an actor's velocity is taken. Single boxes are too noisy."""
_LEAST_SPEED = 0.7
_BOX_MARGIN, _ABOVE_ROAD = 0.3, 0.15


def steady_sweep(log: DriveLog, frame: int) -> Array:
    """[N, 3] float32 points of all LiDARs in the ego's frame, less the motion of the ego and the actors."""
    time, clouds = log.frame_times[frame], [np.zeros((0, 3), np.float32)]
    ego_from_world = np.linalg.inv(log.ego.at(time, extrapolate=TIME_SLACK))
    for lidar in (lidar for lidar in log.lidars if frame in lidar.sweeps):
        points, times = placed_sweep(log, lidar, frame, ego_from_world)
        for track in log.tracks if (times != time).any() else ():
            if track.trajectory.times[0] - TIME_SLACK < time < track.trajectory.times[-1] + TIME_SLACK:
                _carry(track, time, ego_from_world, points, times)
        clouds.append(points)
    return np.concatenate(clouds)


def placed_sweep(log: DriveLog, lidar: LogLidar, frame: int, here_from_world: Array) -> tuple[Array, Array]:
    """Where its points [N, 3] were measured, in any frame that stands still, and when [N]."""
    sweep = lidar.sweeps[frame]
    points = sweep.load()
    delays = lidar.delays(points)
    reach = 0.0 if lidar.corrected else float(np.abs(delays).max(initial=0))
    poses = log.ego.at(sweep.time + reach * np.linspace(-1, 1, _SECTORS + 1), extrapolate=TIME_SLACK)
    poses = (here_from_world @ poses @ lidar.ego_from_lidar)[:, :3].astype(np.float32)
    own = poses[np.rint((delays / (reach or np.inf) + 1) * (_SECTORS / 2)).astype(int)]
    placed = np.einsum("nij,nj->ni", own[..., :3], points[:, :3]) + own[..., 3]
    return placed, sweep.time + delays.astype(float)


def own_frame_sweep(log: DriveLog, lidar: LogLidar, frame: int) -> Array:
    """[N, 5] as measured: each point in the sensor's frame at its own time, its intensity and delay."""
    sweep = lidar.sweeps[frame]
    points = sweep.load()
    measured = np.column_stack([points[:, :4], delays := lidar.delays(points)]).astype(np.float32)
    if lidar.corrected and (reach := float(np.abs(delays).max(initial=0))):
        poses = log.ego.at(sweep.time + reach * np.linspace(-1, 1, _SECTORS + 1), extrapolate=TIME_SLACK)
        poses = poses @ lidar.ego_from_lidar
        measured[:, :3] = along_path(
            np.linalg.inv(poses) @ poses[_SECTORS // 2], reach, points[:, :3], delays
        )
    return measured


def _carry(track: Track, time: float, ego_from_world: Array, points: Array, times: Array) -> None:
    """Move the points that lie on an actor to where they are at `time`."""
    path = track.trajectory
    span = np.clip([time - _SPEED_SECONDS, time + _SPEED_SECONDS], path.times[0], path.times[-1])
    before, after = (ego_from_world @ path.at(span))[:, :3, 3]
    velocity = (after - before) / max(span[1] - span[0], _SPEED_SECONDS)
    if np.linalg.norm(velocity) < _LEAST_SPEED:
        return
    ego_from_box, size = ego_from_world @ path.at(time, extrapolate=TIME_SLACK), np.array(track.size)
    reach = np.linalg.norm(size) + TIME_SLACK * np.linalg.norm(velocity)
    rows = np.flatnonzero(np.abs(points[:, 0] - np.float32(ego_from_box[0, 3])) < reach)
    moved = points[rows] + (time - times[rows, None]) * velocity
    local = transform_points(np.linalg.inv(ego_from_box), moved)
    on_it = (np.abs(local) < size * (0.5, 0.5, 1) + _BOX_MARGIN).all(axis=1) & (local[:, 2] > _ABOVE_ROAD)
    points[rows[on_it]] = moved[on_it]
