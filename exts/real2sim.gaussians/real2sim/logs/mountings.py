"""Warnings of sensors that do not sit on the vehicle as the log says."""

import logging
from collections.abc import Iterable

import cv2
import numpy as np
from scipy.spatial import KDTree

from real2sim.logs.model import TIME_SLACK, Capture, DriveLog, LogCamera, LogLidar
from real2sim.logs.sweeps import placed_sweep
from real2sim.scene.poses import transform_points
from real2sim.scene.road import fit_ground_plane
from real2sim.support.arrays import Array

_CAMERA_HEIGHT = 3.0
"""Metres above the road within which a vehicle has its lowest camera."""
_GROUND_RADIUS = 12.0
_OVERTURNED = 0.8
"""How nearly the foot of a picture, or its axis, may point up."""
_TOLERANCE = 6.0
"""Degrees by which a sensor may disagree with the poses. Their own drift accounts for half of that."""
_PAIRS, _BASELINE = 5, 1.2
"""How many pairs of captures are compared, and how many metres apart their two are at least."""
_LONGEST_BASELINE = 8.0
_WIDTH, _LEAST_FOCAL_LENGTH = 640, 150
"""Pixels. Coarser images do not give a direction to within the tolerance."""
_LEAST_MATCHES = 40
_TURNS = np.radians(np.arange(-180, 180, 2))
_MATCH, _CLEARLY_BETTER = 0.1, 1.15

_log = logging.getLogger(__name__)


def is_upright(vehicle_from_camera: Array) -> bool:
    """Whether the top of a camera's picture is within 60° of the vehicle's up."""
    return bool(vehicle_from_camera[2, 1] < -0.5)


def doubt_camera_pose(log: DriveLog, camera: LogCamera) -> None:
    if not is_upright(camera.ego_from_camera) and is_upright(np.linalg.inv(camera.ego_from_camera)):
        _log.warning(
            "%s: the pose of camera %s looks inverted: it is upright only the other way round",
            log.path,
            camera.name,
        )
    elif camera.ego_from_camera[2, 1:3].max() > _OVERTURNED:
        way = "upside down" if camera.ego_from_camera[2, 1] > _OVERTURNED else "facing the sky"
        _warn(log, f"camera {camera.name}", f"it is {way}, given that it has y down and z forward")


def doubt_lidar_pose(log: DriveLog, lidar: LogLidar, points: Array) -> None:
    """From the `points` [N, 3] of one sweep."""
    mountings = [camera.ego_from_camera[:3, 3] for camera in log.cameras] or [lidar.ego_from_lidar[:3, 3]]
    lowest = min(mountings, key=lambda place: place[2])

    def finds_the_road(ego_from_lidar: Array) -> bool:
        road = fit_ground_plane(transform_points(ego_from_lidar, points), lowest, radius=_GROUND_RADIUS)
        return road is not None and 0 < lowest[2] - road.point[2] < _CAMERA_HEIGHT

    if not finds_the_road(lidar.ego_from_lidar) and finds_the_road(np.linalg.inv(lidar.ego_from_lidar)):
        _log.warning(
            "%s: the pose of LiDAR %s looks inverted: the road is under the cameras only the other way round",
            log.path,
            lidar.name,
        )


def doubt_aims(log: DriveLog) -> None:
    """Compare what each sensor sees of the road and of its own travel with what the poses say.

    This decodes up to ten images or sweeps of each.
    """
    for camera in (camera for camera in log.cameras if camera.lens.fx >= _LEAST_FOCAL_LENGTH):
        errors = (_camera_error(log, camera, *pair) for pair in _pairs(log, camera.images))
        if degrees := _agreed(errors):
            _warn(
                log,
                f"camera {camera.name}",
                f"its images show it travelling {degrees:.0f}° off the ego's path",
            )
    for lidar in log.lidars:
        frames = sorted(lidar.sweeps)
        if degrees := _agreed(_road_tilt(lidar, frame) for frame in frames[:: 1 + len(frames) // _PAIRS]):
            _warn(log, f"LiDAR {lidar.name}", f"it finds the road tilted by {degrees:.0f}° under the vehicle")
        elif degrees := _agreed(_lidar_error(log, lidar, *pair) for pair in _pairs(log, lidar.sweeps)):
            _warn(
                log, f"LiDAR {lidar.name}", f"its sweeps show it travelling {degrees:.0f}° off the ego's path"
            )


def _warn(log: DriveLog, sensor: str, cause: str) -> None:
    _log.warning("%s: the extrinsics of %s look wrong: %s", log.path, sensor, cause)


def _agreed(errors: Iterable[float | None]) -> float:
    """The usual error in degrees, if nearly all that could be measured are past the tolerance; or else 0."""
    known = [error for error in errors if error is not None]
    return float(np.median(known)) if known and np.quantile(known, 0.2) > _TOLERANCE else 0.0


def _pairs(log: DriveLog, captures: dict[int, Capture]) -> list[tuple[int, int]]:
    """Frames that are a baseline apart, from all along the drive."""
    frames = sorted(captures)
    if len(frames) < 2:
        return []
    places = log.ego.at([captures[frame].time for frame in frames], extrapolate=TIME_SLACK)[:, :3, 3]
    travelled = np.append(0, np.cumsum(np.linalg.norm(np.diff(places, axis=0), axis=1)))
    firsts = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _PAIRS, endpoint=False)))
    seconds = np.searchsorted(travelled, travelled[firsts] + _BASELINE).clip(max=len(frames) - 1)
    apart = np.linalg.norm(places[seconds] - places[firsts], axis=1)
    usable = (apart > 0.8 * _BASELINE) & (apart < _LONGEST_BASELINE)
    return [
        (frames[first], frames[second]) for first, second in zip(firsts[usable], seconds[usable], strict=True)
    ]


def _camera_error(log: DriveLog, camera: LogCamera, *frames: int) -> float | None:
    """Degrees between the logged direction of travel and that of the two images' essential matrix."""
    lens = camera.lens.downscaled(max(1, camera.lens.width / _WIDTH))
    before, after = (
        cv2.resize(
            cv2.cvtColor(camera.images[f].load(), cv2.COLOR_RGB2GRAY),
            (lens.width, lens.height),
            interpolation=cv2.INTER_AREA,
        )
        for f in frames
    )
    if (starts := cv2.goodFeaturesToTrack(before, 800, 0.005, 6)) is None:
        return None
    ends = cv2.calcOpticalFlowPyrLK(before, after, starts, None, winSize=(15, 15), maxLevel=4)[0]
    back = cv2.calcOpticalFlowPyrLK(after, before, ends, None, winSize=(15, 15), maxLevel=4)[0]
    # What stays put in the picture is the vehicle's own body, traffic that keeps pace, or too far to tell.
    kept = (np.linalg.norm(back - starts, axis=-1) < 0.5) & (np.linalg.norm(ends - starts, axis=-1) > 1.5)
    rays = lens.rays(np.stack([starts[kept], ends[kept]]) + 0.5)
    rays = rays[:, (rays[..., 2] > 0.4).all(axis=0)]
    if rays.shape[1] < _LEAST_MATCHES:
        return None
    first, second = rays[..., :2] / rays[..., 2:]
    essential, inliers = cv2.findEssentialMat(
        first, second, np.eye(3), cv2.USAC_ACCURATE, 0.999, 0.5 / lens.fx
    )
    if essential is None:
        return None
    count, _, shift, _ = cv2.recoverPose(essential[:3], first, second, np.eye(3), mask=inliers)
    if count < max(_LEAST_MATCHES, 0.4 * len(first)):
        return None
    poses = (
        log.ego.at([camera.images[f].time for f in frames], extrapolate=TIME_SLACK) @ camera.ego_from_camera
    )
    logged = (np.linalg.inv(poses[1]) @ poses[0])[:3, 3]
    return float(np.degrees(np.arccos(np.clip(logged @ shift.ravel() / np.linalg.norm(logged), -1, 1))))


def _road_tilt(lidar: LogLidar, frame: int) -> float | None:
    points = transform_points(lidar.ego_from_lidar, lidar.sweeps[frame].load()[:, :3])
    road = fit_ground_plane(points, (0, 0), radius=_GROUND_RADIUS)
    return None if road is None else float(np.degrees(np.arccos(road.normal[2])))


def _lidar_error(log: DriveLog, lidar: LogLidar, *frames: int) -> float | None:
    """Degrees by which to turn the logged travel, to lay the upright surfaces of two sweeps together."""
    poses = log.ego.at([lidar.sweeps[f].time for f in frames], extrapolate=TIME_SLACK)
    here_from_world = np.linalg.inv(poses[0])
    start, end = (here_from_world @ poses @ lidar.ego_from_lidar)[:, :2, 3] @ (1, 1j)
    before, after = (_uprights(placed_sweep(log, lidar, f, here_from_world)[0]) for f in frames)
    if min(len(before), len(after)) < _LEAST_MATCHES:
        return None
    shifts = (end - start) * (np.exp(1j * _TURNS) - 1)
    moved = (after[:: 1 + len(after) // 400] @ (1, 1j) + shifts[:, None])[..., None].view(float)
    distances = KDTree(before).query(moved, distance_upper_bound=3 * _MATCH)[0]
    fits = np.exp(-np.square(distances / _MATCH)).mean(axis=1)
    best = fits.argmax() if fits.max() > _CLEARLY_BETTER * fits[len(fits) // 2] else len(fits) // 2
    return float(abs(np.degrees(_TURNS[best])))


def _uprights(points: Array) -> Array:
    """[M, 2] the places where `points` [N, 3] stand above one another: walls and posts."""
    points = points[(np.abs(points[:, :2]) < 50).all(axis=1)]
    _, first, columns = np.unique(points[:, :2] // _MATCH @ (1e4, 1), return_index=True, return_inverse=True)
    rises = np.zeros(len(first))
    np.maximum.at(rises, columns, np.abs(points[:, 2] - points[first, 2][columns]))
    return points[first[rises > 0.5], :2]
