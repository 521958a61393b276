"""The one model that every log layout is read into. Images and sweeps load when they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from real2sim.scene.lenses import Lens
from real2sim.scene.poses import Trajectory
from real2sim.support.arrays import Array

TIME_SLACK = 0.2
"""Seconds past its last pose for which a body is taken to move on, to meet a sensor that fires later."""


@dataclass(frozen=True, eq=False)
class Capture:
    """One image or sweep."""

    time: float
    """Seconds since the log's first frame."""
    path: Path
    load: Callable[[], Array]
    """Reads it, or raises `InputError`.

    An image is [H, W, 3] uint8 RGB, of its lens's size. A sweep is [N, 4] finite float32: x, y and z in the
    sensor's frame, and intensity from 0 to 1. Where points have their own times, a fifth column holds them,
    in seconds after `time`.
    """
    check: Callable[[], object] | None = None
    """Raises `InputError` for the faults that show quickly: absence, truncation, a wrong size."""


@dataclass(frozen=True, eq=False)
class LogCamera:
    name: str
    lens: Lens
    ego_from_camera: Array
    images: dict[int, Capture]
    """By frame index. A frame may have none."""
    mask: Capture | None = None
    """An image that is white where the camera sees its own vehicle, or nothing."""
    skies: dict[int, Capture] = field(default_factory=dict)
    """By frame index, images that are white where the frame's image shows sky."""


@dataclass(frozen=True, eq=False)
class LogLidar:
    name: str
    ego_from_lidar: Array
    sweeps: dict[int, Capture]
    """By frame index. A frame may have none."""
    turn_seconds: float = 0.0
    """For one turn, negative if clockwise from above. A sweep's time is when it faces its own x.

    It times the points that have no time of their own, and is 0 where a sweep is one instant.
    """
    corrected: bool = False
    """Whether all points are in the sensor's frame at the sweep's time, and not each in that at its own."""

    def delays(self, points: Array) -> Array:
        """[N] seconds after a sweep's time at which its `points` [N, 3 to 5] were measured."""
        if points.shape[1] == 5:
            return points[:, 4]
        return np.arctan2(points[:, 1], points[:, 0]) * (self.turn_seconds / (2 * np.pi))


@dataclass(frozen=True, eq=False)
class Track:
    """A labelled box over time. Its frame has x forward, y left, and its origin at the bottom centre."""

    id: str
    label: str
    """Its class, in lower case."""
    size: tuple[float, float, float]
    """Length, width and height, in metres."""
    trajectory: Trajectory
    """It exists from the first of these times to the last."""


@dataclass(frozen=True, eq=False)
class DriveLog:
    path: Path
    layout: str
    """The name of the layout that it was read from."""
    frame_times: Array
    """[F] float64 seconds since the first frame, strictly increasing."""
    ego: Trajectory
    """The vehicle's poses, at their own rate."""
    cameras: tuple[LogCamera, ...]
    lidars: tuple[LogLidar, ...]
    tracks: tuple[Track, ...]
    origin: tuple[float, float, float]
    """The map coordinates that were subtracted from every pose, so that the drive starts at the origin."""

    def frames_of(self, track: Track) -> range:
        """Those that it exists in. A track timed by a sensor's clock belongs to the nearest frames."""
        start, end = track.trajectory.times[[0, -1]]
        if start > self.frame_times[-1] + TIME_SLACK or end < -TIME_SLACK:
            return range(0)
        first, last = np.abs(self.frame_times[:, None] - (start, end)).argmin(axis=0).tolist()
        return range(first, last + 1)


Sequences = dict[str, Callable[[], DriveLog]]
"""What a layout finds at a path: a reader for each log, by its name, or under "" if the path is the log."""
