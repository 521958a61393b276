"""The ego's sensors, and the drive log that they record of the built-in street."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.compute.devices import Device
from real2sim.logs.model import Capture, DriveLog, LogCamera, LogLidar, Track
from real2sim.logs.plain.writer import check_log_folder, write_log
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import FORWARD_FROM_CAMERA, Trajectory, rigid
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress, silent
from real2sim.synthetic.actors import Motion
from real2sim.synthetic.street import Street

FRAME_RATE = 10
MAX_FRAMES = 100
"""After these the traffic nears the ends of the street."""
MIN_SIDE, MAX_SIDE = 16, 4096

_GENERATOR = "real2sim synthesize"
_CAMERAS = (("front", 0.0, 1.0), ("front_left", 52.0, 0.6), ("front_right", -52.0, 0.6))
"""Name, heading in degrees, and size as a share of the front camera's."""
_FOCAL_LENGTH = 0.78
"""In image widths: 65° across."""
_EGO_FROM_LIDAR = rigid(translation=(0.3, 0.0, 1.9))
_LIDAR_ELEVATIONS = np.radians(np.linspace(10.0, -22.0, 64))


def synthesize_log(
    output: Path | str,
    *,
    seed: int = 0,
    frames: int = 40,
    size: tuple[int, int] = (640, 360),
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> Path:
    """Record the street of `seed` into the folder `output`, in the plain layout, and return that folder.

    `size` is the front camera's width and height. The side cameras, and the LiDAR's steps round its turn,
    scale with it. An earlier recording in the folder is replaced, and everything else there is left alone.
    The street is traced on the CPU whatever the `device`, so a seed gives the same log with or without a GPU.
    """
    Device(device)
    output = Path(output)
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"frames {frames}: the built-in street has room for 1 to {MAX_FRAMES}")
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in size):
        raise InputError(f"size {size[0]}x{size[1]}: each side must be {MIN_SIDE} to {MAX_SIDE} pixels")
    check_log_folder(output, _GENERATOR)
    progress("Building the street", 0.0)
    street = Street(seed)
    progress("Building the street", 1.0)
    write_log(street_log(street, frames, size, output), output, generator=_GENERATOR, progress=progress)
    return output


def street_log(street: Street, frames: int, size: tuple[int, int], path: Path) -> DriveLog:
    """The log, whose captures are traced when they are loaded."""
    times = np.arange(frames) / FRAME_RATE
    beams = _lidar_beams(steps=size[0])

    def picture(lens: Lens, ego_from_camera: Array, time: float) -> Array:
        return street.look(View(lens, street.ego_motion(time) @ ego_from_camera), time).picture

    def sweep(time: float) -> Array:
        return street.sweep(street.ego_motion(time) @ _EGO_FROM_LIDAR, beams, time)

    def captures(take: Callable[[float], Array]) -> dict[int, Capture]:
        return {frame: Capture(time, path, partial(take, time)) for frame, time in enumerate(times.tolist())}

    def sampled(motion: Motion) -> Trajectory:
        return Trajectory(times, np.array([motion(time) for time in times]))

    cameras = []
    for name, heading, share in _CAMERAS:
        width, height = round(size[0] * share), round(size[1] * share)
        lens = Lens(width, height, _FOCAL_LENGTH * width, _FOCAL_LENGTH * width, width / 2, height / 2)
        turn = Rotation.from_euler("z", heading, degrees=True)
        mount = rigid(turn * FORWARD_FROM_CAMERA, np.add(turn.apply((0.5, 0, 0)), (0.5, 0, 1.65)))
        cameras.append(LogCamera(name, lens, mount, captures(partial(picture, lens, mount))))
    lidar = LogLidar("lidar", _EGO_FROM_LIDAR, captures(sweep))
    tracks = tuple(Track(a.id, a.label, a.size, sampled(a.world_from_body)) for a in street.actors)
    ego = sampled(street.ego_motion)
    return DriveLog(path, "synthetic", times, ego, tuple(cameras), (lidar,), tracks, (0.0, 0.0, 0.0))


def _lidar_beams(steps: int) -> Array:
    """Unit directions [64 * steps, 3], ring by ring. The rings are staggered, as a real sensor's are."""
    stagger = np.arange(len(_LIDAR_ELEVATIONS))[:, None] % 4 / 4
    azimuth = (np.arange(steps) + stagger) * (2 * np.pi / steps)
    flat, up = np.cos(_LIDAR_ELEVATIONS)[:, None], np.sin(_LIDAR_ELEVATIONS)[:, None]
    beams = np.broadcast_arrays(flat * np.cos(azimuth), flat * np.sin(azimuth), up)
    return np.stack(beams, axis=-1).reshape(-1, 3)
