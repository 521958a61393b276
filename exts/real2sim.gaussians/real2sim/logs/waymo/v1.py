"""A v1 segment: a TFRecord of frames. One pass indexes it, and a capture seeks to its frame when loaded."""

import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from real2sim.logs.model import DriveLog
from real2sim.logs.waymo import messages
from real2sim.logs.waymo.drive import drive_log
from real2sim.logs.waymo.range_images import shaped
from real2sim.logs.waymo.segment import MAX_MATRIX_VALUES, Camera, Frame, Image, Label, Laser, Scan, Segment
from real2sim.logs.waymo.tfrecord import record_at, records
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

LAYOUT = "waymo-v1"


def read_segment(path: Path) -> DriveLog:
    context, frames = None, []
    for offset, payload in records(path):
        message = _parse(path, payload)
        if context is None:
            context = message.context
        if message.context.name != context.name:
            raise InputError(f"{path}: holds frames of more than one segment")
        frames.append(_frame(path, offset, message))
    if context is None:
        raise InputError(f"{path}: the TFRecord is empty")
    cameras = {
        c.name: Camera(
            c.intrinsic[:], c.extrinsic.transform[:], c.width, c.height, c.rolling_shutter_direction
        )
        for c in context.camera_calibrations
    }
    lasers = {
        c.name: Laser(
            c.extrinsic.transform[:], c.beam_inclinations[:], c.beam_inclination_min, c.beam_inclination_max
        )
        for c in context.laser_calibrations
    }
    return drive_log(Segment(path, LAYOUT, cameras, lasers, frames))


def _parse(path: Path, payload: bytes) -> Any:
    try:
        message = messages.Frame.FromString(payload)
        if message.pose.transform:
            return message
    except DecodeError:
        pass
    raise InputError(f"{path}: holds a record that is not a frame of the Waymo perception data set")


def _frame(path: Path, offset: int, message: Any) -> Frame:
    """Copies what it keeps: any part of a message would hold the whole of it in memory."""
    frame = Frame(message.timestamp_micros, message.pose.transform[:])
    for image in message.images:
        if image.image:
            times = image.pose_timestamp, image.shutter, image.camera_trigger_time
            fetch = partial(_fetch_image, path, offset, image.name)
            frame.images[image.name] = Image(
                image.pose.transform[:], *times, image.camera_readout_done_time, path, fetch
            )
    for laser in message.lasers:
        if laser.ri_return1.range_image_compressed:
            raw = bool(laser.ri_return1.range_image_pose_compressed)
            frame.scans[laser.name] = Scan(raw, path, partial(_fetch_scan, path, offset, laser.name))
    for label in message.laser_labels:
        b = label.box
        numbers = b.center_x, b.center_y, b.center_z, b.length, b.width, b.height, b.heading
        frame.labels.append(Label(label.id.decode(errors="replace"), label.type, numbers))
    return frame


def _part(path: Path, offset: int, field: str, sensor: int) -> Any:
    for part in getattr(_parse(path, record_at(path, offset)), field):
        if part.name == sensor:
            return part
    raise InputError(f"{path}: has changed since it was opened")


def _fetch_image(path: Path, offset: int, camera: int) -> bytes:
    return _part(path, offset, "images", camera).image


def _fetch_scan(path: Path, offset: int, laser: int) -> tuple[Array, Array | None]:
    first = _part(path, offset, "lasers", laser).ri_return1
    poses = first.range_image_pose_compressed
    return _matrix(path, first.range_image_compressed), _matrix(path, poses) if poses else None


def _matrix(path: Path, compressed: bytes) -> Array:
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(compressed, 4 * MAX_MATRIX_VALUES)
        if stream.unconsumed_tail:
            raise InputError(f"{path}: a range image expands past the limit of {MAX_MATRIX_VALUES:,} values")
        matrix = messages.MatrixFloat.FromString(content)
    except (zlib.error, DecodeError) as error:
        raise InputError(f"{path}: a range image is corrupt ({error})") from None
    packed = b"".join(matrix.data)
    return shaped(path, np.frombuffer(packed, "<f4", len(packed) // 4), matrix.shape.dims[:])
