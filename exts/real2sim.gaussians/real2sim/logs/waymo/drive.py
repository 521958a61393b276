"""A segment of either version, as a `DriveLog`. The ego's frame is Waymo's vehicle frame."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.logs.annotations import Box, tracks_of
from real2sim.logs.captures import embedded_image_capture
from real2sim.logs.model import Capture, DriveLog, LogCamera, LogLidar, Track
from real2sim.logs.timing import path_through
from real2sim.logs.validation import rigid_poses, sound_boxes
from real2sim.logs.waymo.range_images import load_sweep
from real2sim.logs.waymo.segment import TOP, TURN_SECONDS, Frame, Image, Segment
from real2sim.scene.lenses import MAX_IMAGE_SIDE, MAX_READOUT, Lens
from real2sim.scene.poses import FORWARD_FROM_CAMERA, Trajectory, rigid
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_CAMERAS = dict(
    enumerate(
        ("FRONT", "FRONT_LEFT", "FRONT_RIGHT", "SIDE_LEFT", "SIDE_RIGHT", "REAR_LEFT", "REAR", "REAR_RIGHT"),
        1,
    )
)
_FRONT = 1
_LASERS = dict(
    enumerate(("LIDAR_TOP", "LIDAR_FRONT", "LIDAR_SIDE_LEFT", "LIDAR_SIDE_RIGHT", "LIDAR_REAR"), 1)
)
"""Waymo's own names have no prefix, so that three are also those of cameras."""
_VEHICLE = 1
_LABELS = {_VEHICLE: "vehicle", 2: "pedestrian", 3: "sign", 4: "cyclist"}
_MOTORCYCLE = (3.2, 1.3)
"""Length and width in metres under which a `vehicle` has two wheels. Waymo gives them no class."""
_SHUTTERS = {1: (0, 1), 2: (1, 0), 3: (0, -1), 4: (-1, 0)}
"""The way that each direction rolls, across and down."""
_SAME_SIGHTING = 0.02
"""Seconds. What follows the vehicle may be met at the end of one turn and again at the start of the next."""
_MAX_LAG = 1.0
"""Seconds from a frame's start within which its images' times must lie."""


def drive_log(segment: Segment) -> DriveLog:
    return _Drive(segment).log()


class _Drive:
    """Times are seconds since the first frame's pose. Poses are in Waymo's world until they are `_moved`."""

    def __init__(self, segment: Segment) -> None:
        self._segment, self._path = segment, segment.path
        self._frames = frames = sorted(segment.frames, key=lambda frame: frame.start_us)
        self._poses = rigid_poses([frame.pose for frame in frames], f"{self._path}: the pose of a frame")
        self._origin = self._poses[0, :3, 3]
        starts = np.array([(frame.start_us - frames[0].start_us) / 1e6 for frame in frames])
        lags = np.array([self._pose_lag(frame) for frame in frames])
        self._starts = starts - lags[0]
        self._times = self._starts + lags
        if (np.diff(self._times) <= 0).any():
            raise InputError(f"{self._path}: two frames have the same time, or their images are out of order")
        self._ego = self._ego_path()

    def log(self) -> DriveLog:
        segment = self._segment
        imaged = {number for frame in self._frames for number in frame.images}
        scanned = {number for frame in self._frames for number in frame.scans}
        for kind, numbers, known in (("camera", imaged, segment.cameras), ("LiDAR", scanned, segment.lasers)):
            if unknown := numbers - known.keys():
                raise InputError(f"{self._path}: has no calibration for {kind} {min(unknown)}")
        cameras = tuple(map(self._camera, sorted(segment.cameras)))
        lidars = tuple(map(self._lidar, sorted(scanned)))
        x, y, z = self._origin.tolist()
        ego = Trajectory(self._ego.times, self._moved(self._ego.world_from_body))
        return DriveLog(
            self._path, segment.layout, self._times, ego, cameras, lidars, self._tracks(), (x, y, z)
        )

    def _moved(self, world_from_body: Array) -> Array:
        return rigid(translation=-self._origin) @ world_from_body

    def _lag(self, frame: Frame, image: Image, time: float) -> float:
        """Seconds from the frame's start to one of an image's times."""
        if not abs(lag := time - frame.start_us / 1e6) < _MAX_LAG:
            raise InputError(f"{image.path}: an image of frame {frame.start_us} is timed {lag:.3g} s from it")
        return lag

    def _pose_lag(self, frame: Frame) -> float:
        """A frame's pose has no time. It is the front image's, near the middle of the top LiDAR's turn."""
        front = frame.images.get(_FRONT)
        return self._lag(frame, front, front.pose_time) if front and front.pose_time else TURN_SECONDS / 2

    def _ego_path(self) -> Trajectory:
        times, poses = [], []
        for frame, start, time in zip(self._frames, self._starts, self._times, strict=True):
            posed = [image for image in frame.images.values() if image.pose_time and len(image.pose)]
            times += [start + self._lag(frame, image, image.pose_time) for image in posed] or [time]
            poses += [image.pose for image in posed] or [frame.pose]
        return path_through(times, rigid_poses(poses, f"{self._path}: the pose of an image"))

    def _camera(self, number: int) -> LogCamera:
        camera, name = self._segment.cameras[number], _CAMERAS.get(number, f"CAMERA_{number % 2**32}")
        where = f"{self._path}: camera {name}"
        if len(camera.intrinsic) != 9 or not np.isfinite(camera.intrinsic).all():
            raise InputError(f"{where} needs 9 finite intrinsics")
        # Waymo's first pixel starts at 0, as ours does.
        fx, fy, cx, cy, *distortion = camera.intrinsic
        if min(fx, fy, camera.width, camera.height) <= 0 or max(camera.width, camera.height) > MAX_IMAGE_SIDE:
            raise InputError(
                f"{where} needs positive focal lengths, and sides of 1 to {MAX_IMAGE_SIDE} pixels"
            )
        shots = {index: f.images[number] for index, f in enumerate(self._frames) if number in f.images}
        spans = [i.done_time - i.trigger_time - i.exposure for i in shots.values() if i.trigger_time]
        seconds = float(np.median(spans or [0.0]))
        if not abs(seconds) <= MAX_READOUT:
            raise InputError(f"{where} takes {seconds:.3g} s to read out, over the limit of {MAX_READOUT} s")
        across, down = _SHUTTERS.get(camera.shutter_direction, (0, 0))
        readout = across * max(seconds, 0.0), down * max(seconds, 0.0)
        lens = Lens(
            camera.width, camera.height, fx, fy, cx, cy, distortion=tuple(distortion), readout=readout
        )
        images = {
            index: embedded_image_capture(self._image_time(index, image), image.path, lens, image.fetch)
            for index, image in shots.items()
        }
        ego_from_forward = rigid_poses([camera.extrinsic], f"{where}'s extrinsic")[0]
        return LogCamera(name, lens, ego_from_forward @ rigid(FORWARD_FROM_CAMERA), images)

    def _image_time(self, index: int, image: Image) -> float:
        """The middle of its middle line's exposure."""
        time = (image.trigger_time + image.done_time) / 2 if image.trigger_time else image.pose_time
        if not time:
            return float(self._times[index])
        return float(self._starts[index] + self._lag(self._frames[index], image, time))

    def _lidar(self, number: int) -> LogLidar:
        laser, name = self._segment.lasers[number], _LASERS.get(number, f"LIDAR_{number % 2**32}")
        ego_from_lidar = rigid_poses([laser.extrinsic], f"{self._path}: the extrinsic of {name}")[0]
        if not (np.abs([*laser.inclinations, laser.lowest, laser.highest]) <= np.pi).all():
            raise InputError(f"{self._path}: the beams of {name} have inclinations that are not angles")
        sweeps = {}
        for index, frame in enumerate(self._frames):
            if scan := frame.scans.get(number):
                start, time = float(self._starts[index]), float(self._times[index])
                load = partial(load_sweep, scan, laser, self._poses[index], self._ego, start, time)
                sweeps[index] = Capture(time, scan.path, load)
        return LogLidar(name, ego_from_lidar, sweeps, corrected=True)

    def _tracks(self) -> tuple[Track, ...]:
        boxes, frames_of = [], defaultdict(set)
        for index, frame in enumerate(self._frames):
            for box in self._boxes(index) if frame.labels else ():
                boxes.append(box)
                frames_of[box.track].add(index)
        tracks = tracks_of(sorted(boxes, key=lambda box: box.track))
        return tuple(_at_frames(track, self._times[sorted(frames_of[track.id])]) for track in tracks)

    def _boxes(self, index: int) -> Iterator[Box]:
        """A box is drawn round the points, so it stands where the top LiDAR met it."""
        frame = self._frames[index]
        where = f"{self._path}: a box of frame {frame.start_us}"
        numbers = sound_boxes([label.numbers for label in frame.labels], where)
        ego_from_centre = rigid(Rotation.from_rotvec(numbers[:, 6:] * (0, 0, 1)), numbers[:, :3])
        poses = self._moved(self._poses[index] @ ego_from_centre)
        top = self._segment.lasers.get(TOP)
        x, y = (numbers[:, :2] - (top.extrinsic[3:8:4] if top and len(top.extrinsic) == 16 else 0)).T
        times = self._starts[index] + TURN_SECONDS * (0.5 - np.arctan2(y, x) / (2 * np.pi))
        if TOP in frame.scans and not frame.scans[TOP].raw:
            times[:] = self._times[index]
        for label, time, pose, size in zip(frame.labels, times, poses, numbers[:, 3:6], strict=True):
            narrow = label.type == _VEHICLE and np.less(size[:2], _MOTORCYCLE).all()
            yield Box(label.id, "motorcycle" if narrow else _LABELS.get(label.type, "misc"), time, pose, size)


def _at_frames(track: Track, times: Array) -> Track:
    met = track.trajectory
    anew = np.diff(met.times, prepend=-np.inf) > _SAME_SIGHTING
    poses = Trajectory(met.times[anew], met.world_from_body[anew]).at(times, extrapolate=TURN_SECONDS)
    return replace(track, trajectory=Trajectory(times, poses))
