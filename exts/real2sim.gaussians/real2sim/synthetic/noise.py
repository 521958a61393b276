"""A log's poses and boxes, made as unsure as a real vehicle's are."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from real2sim.logs.model import DriveLog
from real2sim.scene.poses import Trajectory, rigid
from real2sim.support.arrays import Array

# Standard deviations along, and then about, a body's own axes: metres and degrees.
_DRIFT = (0.1, 0.1, 0.05, 0.15, 0.15, 0.15)
_DRIFT_SECONDS = 1.0
_JITTER = (0.02, 0.02, 0.01, 0.05, 0.05, 0.05)
"""From one frame to the next."""
_BOX = (0.2, 0.2, 0.05, 0.0, 0.0, 2.0)


def with_noise(log: DriveLog, seed: int) -> DriveLog:
    """Its images and sweeps stay true. Boxes are labelled from the vehicle, so they share its error."""
    random, times = np.random.default_rng([seed, 1]), log.ego.times

    def wandering(deviations: tuple[float, ...], interval: float) -> Array:
        knots = np.arange(-interval, log.frame_times[-1] + 2 * interval, interval)
        return CubicSpline(knots, random.normal(0, deviations, (len(knots), 6)))(times)

    frame_gap = float(np.median(np.diff(log.frame_times))) if len(log.frame_times) > 1 else _DRIFT_SECONDS
    errors = wandering(_DRIFT, _DRIFT_SECONDS) + wandering(_JITTER, frame_gap)
    ego = Trajectory(times, log.ego.world_from_body @ _nudges(errors))

    def labelled(path: Trajectory) -> Trajectory:
        ego_from_box = np.linalg.inv(log.ego.at(path.times)) @ path.world_from_body
        slips = _nudges(random.normal(0, _BOX, (len(path.times), 6)))
        return Trajectory(path.times, ego.at(path.times) @ ego_from_box @ slips)

    tracks = tuple(replace(track, trajectory=labelled(track.trajectory)) for track in log.tracks)
    return replace(log, ego=ego, tracks=tracks)


def _nudges(errors: Array) -> Array:
    return rigid(Rotation.from_rotvec(errors[:, 3:], degrees=True), errors[:, :3])
