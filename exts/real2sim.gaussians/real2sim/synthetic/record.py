"""The ego's sensors, and the drive log that they record of the built-in street."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.compute.devices import Device
from real2sim.logs.model import Capture, DriveLog, LogCamera, LogLidar, Track
from real2sim.logs.plain.writer import check_log_folder, write_log
from real2sim.scene.cameras import READOUT_SHARES, View, travel_of
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import FORWARD_FROM_CAMERA, Trajectory, rigid
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress, silent
from real2sim.synthetic.actors import Motion
from real2sim.synthetic.noise import with_noise
from real2sim.synthetic.street import Street

FRAME_RATE = 10
MAX_FRAMES = 100
"""After these the traffic nears the ends of the street."""
MIN_SIDE, MAX_SIDE = 16, 4096
LENSES = {
    "pinhole": (LensModel.PINHOLE, 0.78, ()),
    "opencv": (LensModel.PINHOLE, 0.74, (-0.3, 0.1, 0.001, -0.0015, -0.01)),
    "fisheye": (LensModel.FISHEYE, 0.29, (0.02, -0.006, 0.001, -0.0002)),
    "ftheta": (LensModel.FTHETA, 0.49, (0.01, -0.04, 0.005)),
}
"""Model, focal length in image widths, and distortion. They see 65°, 76°, 195° and 120° across."""

_GENERATOR = "real2sim synthesize"
_CAMERAS = (("front", 0.0, 1.0), ("front_left", 52.0, 0.6), ("front_right", -52.0, 0.6))
"""Name, heading in degrees, and size as a share of the front camera's."""
_READOUT = 0.03
"""Seconds, from the top row down."""
_POSES_PER_FRAME = 10
_EGO_FROM_LIDAR = rigid(translation=(0.3, 0.0, 1.9))
_LIDAR_ELEVATIONS = np.radians(np.linspace(10.0, -22.0, 64))


def synthesize_log(
    output: Path | str,
    *,
    seed: int = 0,
    frames: int = 40,
    size: tuple[int, int] = (640, 360),
    lens: str = "pinhole",
    rolling: bool = False,
    noise: bool = False,
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> Path:
    """Record the street of `seed` into the folder `output`, in the plain layout, and return that folder.

    `size` is the front camera's width and height. The side cameras, and the LiDAR's steps round its turn,
    scale with it. `lens` is pinhole, opencv, fisheye or ftheta. With `rolling`, shutters take 30 ms and the
    LiDAR a frame to turn, and poses are logged at 100 Hz. `noise` is put on the logged poses and boxes.

    An earlier recording in the folder is replaced, and everything else there is left alone.
    The street is traced on the CPU whatever the `device`, so a seed gives the same log with or without a GPU.
    """
    Device(device)
    output = Path(output)
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"frames {frames}: the built-in street has room for 1 to {MAX_FRAMES}")
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in size):
        raise InputError(f"size {size[0]}x{size[1]}: each side must be {MIN_SIDE} to {MAX_SIDE} pixels")
    if lens not in LENSES:
        raise InputError(f"lens {lens!r}: choose from {', '.join(LENSES)}")
    check_log_folder(output, _GENERATOR)
    progress("Building the street", 0.0)
    street = Street(seed)
    progress("Building the street", 1.0)
    log = street_log(street, frames, size, output, lens, rolling)
    write_log(with_noise(log, seed) if noise else log, output, generator=_GENERATOR, progress=progress)
    return output


def street_log(
    street: Street,
    frames: int,
    size: tuple[int, int],
    path: Path,
    lens: str = "pinhole",
    rolling: bool = False,
) -> DriveLog:
    """The log, whose captures are traced when they are loaded."""
    times = np.arange(frames) / FRAME_RATE
    beams = _lidar_beams(steps=size[0])
    lidar = LogLidar("lidar", _EGO_FROM_LIDAR, {}, rolling / FRAME_RATE)

    def picture(optics: Lens, ego_from_camera: Array, time: float) -> Array:
        return street.look(camera_view(street, optics, ego_from_camera, time), time).picture

    def sweep(time: float) -> Array:
        if not rolling:
            return street.sweep(street.ego_motion(time) @ _EGO_FROM_LIDAR, beams, time)
        turn = sampled(lambda t: street.ego_motion(t) @ _EGO_FROM_LIDAR, time + READOUT_SHARES / FRAME_RATE)
        return street.sweep(turn, beams, time + lidar.delays(beams))

    def captures(take: Callable[[float], Array]) -> dict[int, Capture]:
        return {frame: Capture(time, path, partial(take, time)) for frame, time in enumerate(times.tolist())}

    def sampled(motion: Motion, when: Array = times) -> Trajectory:
        return Trajectory(when, np.array([motion(time) for time in when]))

    cameras, (model, focal_length, distortion) = [], LENSES[lens]
    for name, heading, share in _CAMERAS:
        width, height = round(size[0] * share), round(size[1] * share)
        focal, readout = focal_length * width, (0.0, _READOUT * rolling)
        optics = Lens(width, height, focal, focal, width / 2, height / 2, model, distortion, readout)
        turn = Rotation.from_euler("z", heading, degrees=True)
        mount = rigid(turn * FORWARD_FROM_CAMERA, np.add(turn.apply((0.5, 0, 0)), (0.5, 0, 1.65)))
        cameras.append(LogCamera(name, optics, mount, captures(partial(picture, optics, mount))))
    lidars = (replace(lidar, sweeps=captures(sweep)),)
    tracks = tuple(Track(a.id, a.label, a.size, sampled(a.world_from_body)) for a in street.actors)
    fine = np.arange(-_POSES_PER_FRAME, frames * _POSES_PER_FRAME + 1) / (FRAME_RATE * _POSES_PER_FRAME)
    ego = sampled(street.ego_motion, fine if rolling else times)
    return DriveLog(path, "synthetic", times, ego, tuple(cameras), lidars, tracks, (0.0, 0.0, 0.0))


def camera_view(street: Street, lens: Lens, ego_from_camera: Array, time: float) -> View:
    """The true view of a camera on the ego."""

    def pose_at(when: float) -> Array:
        return street.ego_motion(when) @ ego_from_camera

    return View(lens, pose_at(time), travel=travel_of(lens, time, pose_at))


def _lidar_beams(steps: int) -> Array:
    """Unit directions [64 * steps, 3], ring by ring. The rings are staggered, as a real sensor's are."""
    stagger = np.arange(len(_LIDAR_ELEVATIONS))[:, None] % 4 / 4
    azimuth = (np.arange(steps) + stagger) * (2 * np.pi / steps)
    flat, up = np.cos(_LIDAR_ELEVATIONS)[:, None], np.sin(_LIDAR_ELEVATIONS)[:, None]
    beams = np.broadcast_arrays(flat * np.cos(azimuth), flat * np.sin(azimuth), up)
    return np.stack(beams, axis=-1).reshape(-1, 3)
