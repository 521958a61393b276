"""The ego's sensors, and the drive log that they record of the built-in street."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.compute.devices import Device
from real2sim.logs.model import Capture, DriveLog, LogCamera, LogLidar, Track
from real2sim.logs.plain.writer import check_log_folder, write_log
from real2sim.scene.beams import BeamRays, Beams
from real2sim.scene.cameras import READOUT_SHARES, View, travel_of
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import FORWARD_FROM_CAMERA, Trajectory, rigid
from real2sim.scene.rigs import Rig, RigCamera, RigLidar
from real2sim.sensors.mounts import camera_mount, rays_past
from real2sim.sensors.rig_files import load_rig
from real2sim.stage.rigs import carrier_mesh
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
_SIZE = 640, 360
_CAMERAS = (("front", 0.0, 1.0), ("front_left", 52.0, 0.6), ("front_right", -52.0, 0.6))
"""Name, heading in degrees, and size as a share of the front camera's."""
_READOUT = 0.03
"""Seconds, from the top row down."""
_POSES_PER_FRAME = 10
_EGO_FROM_LIDAR = rigid(translation=(0.3, 0.0, 1.9))
_LIDAR_ELEVATIONS = tuple(np.linspace(10.0, -22.0, 64).tolist())


def synthesize_log(
    output: Path | str,
    *,
    seed: int = 0,
    frames: int = 40,
    size: tuple[int, int] = _SIZE,
    lens: str = "pinhole",
    rolling: bool = False,
    noise: bool = False,
    rig: Rig | Path | str | None = None,
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> Path:
    """Record the street of `seed` into the folder `output`, in the plain layout, and return that folder.

    `size` is the front camera's width and height. The side cameras, and the LiDAR's steps round its turn,
    scale with it. `lens` is pinhole, opencv, fisheye or ftheta. With `rolling`, shutters take 30 ms and the
    LiDAR a frame to turn, and poses are logged at 100 Hz. `noise` is put on the logged poses and boxes.
    A `rig` records it instead, through its own lenses, shutters and beams, and past its own body.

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
    if rig is not None and (lens != "pinhole" or rolling or tuple(size) != _SIZE):
        raise InputError(
            "a rig has its own sizes, lenses and shutters, so leave out --size, --lens and --rolling"
        )
    rig = None if rig is None else load_rig(rig)
    check_log_folder(output, _GENERATOR)
    progress("Building the street", 0.0)
    street = Street(seed)
    progress("Building the street", 1.0)
    log = street_log(street, frames, size, output, lens, rolling, rig)
    write_log(with_noise(log, seed) if noise else log, output, generator=_GENERATOR, progress=progress)
    return output


def street_log(
    street: Street,
    frames: int,
    size: tuple[int, int],
    path: Path,
    lens: str = "pinhole",
    rolling: bool = False,
    rig: Rig | None = None,
) -> DriveLog:
    """The log, whose captures are traced when they are loaded."""
    times, rig = np.arange(frames) / FRAME_RATE, rig or _own_rig(size, lens, rolling)
    body = carrier_mesh(rig.body) if rig.body else None
    mounts = {c: camera_mount(c.lens, c.ego_from_camera, body, c.mask) for c in rig.cameras}
    clear_rays = {each: rays_past(each.beams, each.ego_from_lidar, body) for each in rig.lidars}

    def picture(camera: RigCamera, time: float) -> Array:
        seen = street.look(camera_view(street, camera.lens, camera.ego_from_camera, time), time).picture
        return mounts[camera].painted(seen)

    def sweep(lidar: RigLidar, time: float) -> Array:
        rays, turn_seconds = clear_rays[lidar], lidar.beams.turn_seconds
        if not turn_seconds:
            return street.sweep(street.ego_motion(time) @ lidar.ego_from_lidar, rays.directions, time)
        when = time + READOUT_SHARES * abs(turn_seconds)
        turn = sampled(lambda t: street.ego_motion(t) @ lidar.ego_from_lidar, when)
        return street.sweep(turn, rays.directions, time + rays.delays)

    def captures(take: Callable[[float], Array]) -> dict[int, Capture]:
        return {frame: Capture(time, path, partial(take, time)) for frame, time in enumerate(times.tolist())}

    def sampled(motion: Motion, when: Array = times) -> Trajectory:
        return Trajectory(when, np.array([motion(time) for time in when]))

    def mask_of(camera: RigCamera) -> Capture | None:
        white = np.repeat(mounts[camera].mask[..., None], 3, axis=2) * np.uint8(255)
        return Capture(0.0, path, lambda: white) if white.any() else None

    cameras = [
        LogCamera(c.name, c.lens, c.ego_from_camera, captures(partial(picture, c)), mask_of(c))
        for c in rig.cameras
    ]
    lidars = tuple(
        LogLidar(each.name, each.ego_from_lidar, captures(partial(sweep, each)), each.beams.turn_seconds)
        for each in rig.lidars
    )
    rolling = any(c.lens.readout_seconds for c in cameras) or any(each.turn_seconds for each in lidars)
    tracks = tuple(Track(a.id, a.label, a.size, sampled(a.world_from_body)) for a in street.actors)
    fine = np.arange(-_POSES_PER_FRAME, frames * _POSES_PER_FRAME + 1) / (FRAME_RATE * _POSES_PER_FRAME)
    ego = sampled(street.ego_motion, fine if rolling else times)
    return DriveLog(path, "synthetic", times, ego, tuple(cameras), lidars, tracks, (0.0, 0.0, 0.0))


def camera_view(street: Street, lens: Lens, ego_from_camera: Array, time: float) -> View:
    """The true view of a camera on the ego."""

    def pose_at(when: float) -> Array:
        return street.ego_motion(when) @ ego_from_camera

    return View(lens, pose_at(time), travel=travel_of(lens, time, pose_at))


def _own_rig(size: tuple[int, int], lens: str, rolling: bool) -> Rig:
    cameras, (model, focal_length, distortion) = [], LENSES[lens]
    for name, heading, share in _CAMERAS:
        width, height = round(size[0] * share), round(size[1] * share)
        focal, readout = focal_length * width, (0.0, _READOUT * rolling)
        optics = Lens(width, height, focal, focal, width / 2, height / 2, model, distortion, readout)
        turn = Rotation.from_euler("z", heading, degrees=True)
        mount = rigid(turn * FORWARD_FROM_CAMERA, np.add(turn.apply((0.5, 0, 0)), (0.5, 0, 1.65)))
        cameras.append(RigCamera(name, optics, mount))
    beams = _StaggeredBeams(_LIDAR_ELEVATIONS, steps=size[0], turn_seconds=rolling / FRAME_RATE)
    return Rig(tuple(cameras), (RigLidar("lidar", _EGO_FROM_LIDAR, beams),))


class _StaggeredBeams(Beams):
    """Each ring fires a little after the one above it, as a real sensor's do."""

    @cached_property
    def rays(self) -> BeamRays:
        rings, steps = np.indices((len(self.elevations), self.steps)).reshape(2, -1)
        azimuths = (steps + rings % 4 / 4) * (2 * np.pi / self.steps)
        return self.rays_at(rings, np.arctan2(np.sin(azimuths), np.cos(azimuths)))
