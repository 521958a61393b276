"""A v2 segment: a Parquet file in each component's folder, joined by frame and sensor."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from real2sim.logs.model import DriveLog
from real2sim.logs.waymo.drive import drive_log
from real2sim.logs.waymo.parquet import LargeColumn, read_rows
from real2sim.logs.waymo.range_images import shaped
from real2sim.logs.waymo.reader import COMPONENTS
from real2sim.logs.waymo.segment import TOP, Camera, Frame, Image, Label, Laser, Scan, Segment
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

LAYOUT = "waymo-v2"
_WHOLE, _REAL, _LIST = pa.int64(), pa.float64(), pa.list_(pa.float64())
_FRAME, _CAMERA, _LASER = (
    {f"key.{name}": _WHOLE} for name in ("frame_timestamp_micros", "camera_name", "laser_name")
)

_Cell = tuple[Path, LargeColumn, int, list[int]]
"""Where a range image lies, and its shape."""

_log = logging.getLogger(__name__)


def read_segment(split: Path, name: str) -> DriveLog:
    paths = {component: split / component / f"{name}.parquet" for component in COMPONENTS}
    files = {component: path for component, path in paths.items() if path.exists()}
    lacking = ", ".join(component for component in COMPONENTS if component not in files)
    needed = ["vehicle_pose", "camera_calibration", *(["lidar_calibration"] if "lidar" in files else [])]
    if absent := [component for component in needed if component not in files]:
        raise InputError(
            f"{split}: Waymo segment {name} lacks the components {lacking}, "
            f"and cannot be read without {' and '.join(absent)}"
        )
    if lacking:
        _log.warning("%s: Waymo segment %s lacks the components %s", split, name, lacking)

    columns = _FRAME | _named("VehiclePose", _LIST, "world_from_vehicle.transform")
    frames = {start: Frame(start, pose) for start, pose in read_rows(files["vehicle_pose"], columns)}
    if not frames:
        raise InputError(f"{files['vehicle_pose']}: has no rows")

    def frame_of(component: str, start: int) -> Frame:
        if start not in frames:
            raise InputError(f"{files[component]}: has frame {start}, which vehicle_pose lacks")
        return frames[start]

    for start, camera, image in _images(files["camera_image"]) if "camera_image" in files else ():
        frame_of("camera_image", start).images[camera] = image
    poses = _range_images(files["lidar_pose"], "LiDARPose") if "lidar_pose" in files else {}
    for (start, laser), cell in (_range_images(files["lidar"], "LiDAR") if "lidar" in files else {}).items():
        pose = poses.get((start, laser))
        fetch = partial(_fetch_scan, cell, pose)
        frame_of("lidar", start).scans[laser] = Scan(laser == TOP or pose is not None, files["lidar"], fetch)
    for start, box in _boxes(files["lidar_box"]) if "lidar_box" in files else ():
        frame_of("lidar_box", start).labels.append(box)
    cameras = _cameras(files["camera_calibration"])
    lasers = _lasers(files["lidar_calibration"]) if "lidar_calibration" in files else {}
    return drive_log(Segment(files["vehicle_pose"], LAYOUT, cameras, lasers, list(frames.values())))


def _named(component: str, kind: Any, *fields: str) -> dict[str, Any]:
    return {f"[{component}Component].{field}": kind for field in fields}


def _cameras(path: Path) -> dict[int, Camera]:
    named = partial(_named, "CameraCalibration")
    terms = ("f_u", "f_v", "c_u", "c_v", "k1", "k2", "p1", "p2", "k3")
    columns = (
        _CAMERA
        | named(_REAL, *(f"intrinsic.{term}" for term in terms))
        | named(_LIST, "extrinsic.transform")
        | named(_WHOLE, "width", "height", "rolling_shutter_direction")
    )
    return {row[0]: Camera(row[1:10], *row[10:]) for row in read_rows(path, columns)}


def _lasers(path: Path) -> dict[int, Laser]:
    named = partial(_named, "LiDARCalibration")
    columns = (
        _LASER
        | named(_LIST, "extrinsic.transform", "beam_inclination.values")
        | named(_REAL, "beam_inclination.min", "beam_inclination.max")
    )
    return {laser: Laser(*rest) for laser, *rest in read_rows(path, columns)}


def _images(path: Path) -> Iterator[tuple[int, int, Image]]:
    named = partial(_named, "CameraImage")
    shutter = ("shutter", "camera_trigger_time", "camera_readout_done_time")
    times = named(_REAL, "pose_timestamp", *(f"rolling_shutter_params.{field}" for field in shutter))
    rows = read_rows(path, _FRAME | _CAMERA | named(_LIST, "pose.transform") | times)
    jpegs = LargeColumn(path, "[CameraImageComponent].image")
    for row, (start, camera, pose, posed, exposure, trigger, done) in enumerate(rows):
        yield (
            start,
            camera,
            Image(pose, posed, exposure, trigger, done, path, partial(jpegs.__getitem__, row)),
        )


def _range_images(path: Path, component: str) -> dict[tuple[int, int], _Cell]:
    """By frame and LiDAR."""
    rows = read_rows(path, _FRAME | _LASER | _named(component, pa.list_(_WHOLE), "range_image_return1.shape"))
    values = LargeColumn(path, f"[{component}Component].range_image_return1.values")
    return {(start, laser): (path, values, i, shape) for i, (start, laser, shape) in enumerate(rows) if shape}


def _fetch_scan(ranges: _Cell, poses: _Cell | None) -> tuple[Array, Array | None]:
    def matrix(path: Path, column: LargeColumn, row: int, shape: list[int]) -> Array:
        content = column[row]
        return shaped(path, np.frombuffer(content, "<f4", len(content) // 4), shape)

    return matrix(*ranges), matrix(*poses) if poses else None


def _boxes(path: Path) -> Iterator[tuple[int, Label]]:
    named = partial(_named, "LiDARBox")
    numbers = named(
        _REAL, *(f"box.{part}.{axis}" for part in ("center", "size") for axis in "xyz"), "box.heading"
    )
    columns = _FRAME | {"key.laser_object_id": pa.string()} | named(_WHOLE, "type") | numbers
    for start, name, kind, *box in read_rows(path, columns):
        yield start, Label(name, kind, box)
