"""The part of a log that is reconstructed, loaded into memory. Held-out files are never opened."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from real2sim.compute.threads import parallel_map
from real2sim.logs.check import check_log
from real2sim.logs.model import DriveLog, LogCamera, Track
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import transform_points
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.names import name_list

MAX_PIXELS = 1_500_000_000
"""In all training images together. They are held in memory, at about ten bytes a pixel."""
MIN_SIDE = 16

_TIME_SLACK = 0.2
"""Seconds past its last pose for which a body is taken to move on, to meet a sensor that fires later."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """Which frames and cameras of a log are used."""

    frames: tuple[int, ...]
    held_out: tuple[int, ...]
    cameras: tuple[str, ...]
    downscale: int
    ignore_tracks: bool
    bodywork: bool
    """Whether vehicles are fitted with one, and completed."""

    @property
    def trained(self) -> list[int]:
        return sorted(set(self.frames) - set(self.held_out))


def held_out_frames(frames: Sequence[int], holdout: int) -> tuple[int, ...]:
    if holdout < 2:
        raise InputError(f"--holdout {holdout}: must be 2 or more, or no frame is left to train on")
    return tuple(frame for frame in frames if frame % holdout == holdout - 1)


def select(
    log: DriveLog,
    frames: slice | None,
    cameras: Sequence[str] | None,
    holdout: int | None,
    downscale: int,
    ignore_tracks: bool,
    bodywork: bool = True,
) -> Selection:
    """Checks the choice, and the files that it names, without decoding any."""
    count = len(log.frame_times)
    chosen = tuple(range(count)[frames or slice(None)])
    if not chosen or chosen[0] > chosen[-1]:
        raise InputError(f"{log.path}: --frames selects none of its frames (it has 0 to {count - 1})")
    if downscale < 1:
        raise InputError(f"--downscale {downscale}: must be 1 or more")
    held_out = () if holdout is None else held_out_frames(chosen, holdout)
    if holdout and not held_out:
        _log.warning("--holdout %d holds out none of frames %d to %d", holdout, chosen[0], chosen[-1])
    names = name_list(cameras or (camera.name for camera in log.cameras))
    selection = Selection(chosen, held_out, names, downscale, ignore_tracks, bodywork)
    trained = set(selection.trained)
    check_log(log, selection.trained, names)

    pixels = 0
    for camera in (camera for camera in log.cameras if camera.name in names):
        lens = camera.lens.downscaled(downscale)
        if min(lens.width, lens.height) < MIN_SIDE:
            raise InputError(f"{log.path}: {camera.name} would be only {lens.width}x{lens.height} pixels")
        pixels += lens.width * lens.height * len(trained & camera.images.keys())
    if not pixels:
        raise InputError(f"{log.path}: the selected frames and cameras leave no image to train on")
    if pixels > MAX_PIXELS:
        raise InputError(
            f"{log.path}: {pixels:,} pixels to train on is past the limit of {MAX_PIXELS:,}; "
            "use --frames, --cameras or --downscale"
        )
    return selection


@dataclass(frozen=True, eq=False)
class Photo:
    camera: int
    """Index into `Recording.cameras`."""
    frame: int
    """Index into `Recording.times`."""
    time: float
    lens: Lens
    ego_from_camera: Array
    """Relative to the ego at the frame's time, so it includes the ego's motion until this image's."""
    image: Array
    """[H, W, 3] uint8."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """One track in the frames that have it."""

    track: Track
    frames: Array
    """[T] consecutive indices into `Recording.times`."""
    ego_from_box: Array
    """[T, 4, 4]. Boxes are labelled from the vehicle, so this holds when the ego's poses are corrected."""

    def at(self, frame: int) -> Array | None:
        return (
            self.ego_from_box[frame - self.frames[0]] if self.frames[0] <= frame <= self.frames[-1] else None
        )


@dataclass(frozen=True, eq=False)
class Recording:
    log: DriveLog
    selection: Selection
    times: Array
    """[F] seconds since the first selected frame."""
    logged_ego: Array
    """[F, 4, 4] world_from_ego."""
    cameras: tuple[LogCamera, ...]
    photos: tuple[Photo, ...]
    """By camera, then by frame."""
    sweeps: dict[int, Array]
    """By frame: the points [N, 3] of all LiDARs, in the ego's frame."""
    boxes: tuple[Boxes, ...]

    def points(self, frame: int) -> Array:
        return self.sweeps.get(frame, np.zeros((0, 3), np.float32))


def load(log: DriveLog, selection: Selection) -> Recording:
    log_times = log.frame_times[list(selection.frames)]
    ego = log.ego.at(log_times, extrapolate=_TIME_SLACK)
    ego_from_world = np.linalg.inv(ego)
    by_name = {camera.name: camera for camera in log.cameras}
    cameras = tuple(by_name[name] for name in selection.cameras)
    held_out = set(selection.held_out)
    trained = {frame: number for frame, number in enumerate(selection.frames) if number not in held_out}

    def ego_from_sensor(frame: int, time: float, mounting: Array) -> Array:
        return ego_from_world[frame] @ log.ego.at(time, extrapolate=_TIME_SLACK) @ mounting

    def load_photo(key: tuple[int, int]) -> Photo:
        index, frame = key
        camera = cameras[index]
        capture, lens = camera.images[trained[frame]], camera.lens.downscaled(selection.downscale)
        mounting = ego_from_sensor(frame, capture.time, camera.ego_from_camera)
        return Photo(index, frame, capture.time - log_times[0], lens, mounting, resize(capture.load(), lens))

    def load_sweeps(frame: int) -> Array:
        clouds = [
            transform_points(ego_from_sensor(frame, sweep.time, lidar.ego_from_lidar), sweep.load()[:, :3])
            for lidar in log.lidars
            if (sweep := lidar.sweeps.get(trained[frame]))
        ]
        return np.concatenate([np.zeros((0, 3)), *clouds]).astype(np.float32)

    boxes = []
    for track in () if selection.ignore_tracks else log.tracks:
        start, end = track.trajectory.times[[0, -1]]
        if start > log_times[-1] + _TIME_SLACK or end < log_times[0] - _TIME_SLACK:
            continue
        # A track that is timed by a sensor's clock belongs to the nearest frames.
        first, last = np.abs(log.frame_times[:, None] - (start, end)).argmin(axis=0)
        frames = np.flatnonzero((np.array(selection.frames) >= first) & (np.array(selection.frames) <= last))
        if len(frames):
            poses = track.trajectory.at(log_times[frames], extrapolate=_TIME_SLACK)
            boxes.append(Boxes(track, frames, ego_from_world[frames] @ poses))

    keys = [
        (i, frame) for i, camera in enumerate(cameras) for frame in trained if trained[frame] in camera.images
    ]
    photos = tuple(parallel_map(load_photo, keys))
    sweeps = dict(zip(trained, parallel_map(load_sweeps, trained), strict=True))
    return Recording(log, selection, log_times - log_times[0], ego, cameras, photos, sweeps, tuple(boxes))


def resize(image: Array, lens: Lens) -> Array:
    """`image` averaged down to the size of `lens`."""
    return cv2.resize(image, (lens.width, lens.height), interpolation=cv2.INTER_AREA)
