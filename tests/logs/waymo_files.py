"""Waymo segments, written from the field numbers of its dataset.proto and the columns of its v2 components.

Nothing here uses the reader's own schema.
"""

import struct
import zlib
from dataclasses import replace
from types import SimpleNamespace as Record

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import Trajectory, rigid
from tests.logs import street_truth as truth

NAME = "1024360143612057520_3580_000_3600_000"
CAMERA_FROM_FORWARD = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
READOUT, EXPOSURE = 0.044, 0.003
MOUNTS = {
    1: ((0.4, -0.1, 147.9), (0.3, 0, 2.0)),
    2: ((-0.2, 1.2, -0.3), (2.4, 0, 0.7)),
    3: ((0.3, 1.3, 88.8), (1.6, 1.0, 1.0)),
    4: ((0.2, 1.4, -92.2), (1.6, -1.0, 1.0)),
    5: ((0.5, 1.5, 178.4), (-2.3, 0, 0.5)),
}
"""Roll, pitch and yaw in degrees, and the place, of each LiDAR."""


def mount(laser):
    return rigid(Rotation.from_euler("xyz", MOUNTS[laser][0], degrees=True), MOUNTS[laser][1])


def beams_of(laser, height, width):
    """[H, W, 3], by the formulas of Waymo's range_image_utils."""
    even = (0.5 + np.arange(height)) / height * (laser.highest - laser.lowest) + laser.lowest
    inclination = np.array(laser.inclinations or even)[::-1, None]
    ratios = (np.arange(width, 0, -1) - 0.5) / width
    azimuth = (ratios * 2 - 1) * np.pi - np.arctan2(laser.extrinsic[1, 0], laser.extrinsic[0, 0])
    x, y = np.cos(azimuth) * np.cos(inclination), np.sin(azimuth) * np.cos(inclination)
    return np.stack(np.broadcast_arrays(x, y, np.sin(inclination)), axis=-1)


def lasers(rows):
    uneven = (-0.31 + 0.35 * np.linspace(0, 1, rows) ** 0.7).tolist()
    top = Record(extrinsic=mount(1), inclinations=uneven, lowest=-0.312, highest=0.045)
    short = {"inclinations": [], "lowest": -np.pi / 2, "highest": np.pi / 6}
    return {number: Record(extrinsic=mount(number), **short) for number in (2, 5, 3, 4)} | {1: top}


def image(jpeg, world_from_ego, pose_time, middle):
    half = (READOUT + EXPOSURE) / 2
    return Record(jpeg=jpeg, pose=world_from_ego, posed=pose_time, trigger=middle - half, done=middle + half)


def pixel_poses(world_from_ego):
    angles = Rotation.from_matrix(world_from_ego[:, :3, :3]).as_euler("ZYX")[:, ::-1]
    return np.column_stack([angles, world_from_ego[:, :3, 3]])


def tiny_segment(seed=0, frames=3):
    """Noise from a vehicle that rolls, pitches and turns hard, far from the map's origin."""
    rng = np.random.default_rng(seed)

    def ego(times):
        turn = Rotation.from_euler("xyz", np.outer(times, (0.3, -0.2, 0.8)) + np.array((0.1, 0.2, -2.0)))
        return rigid(turn, np.outer(times, (-9, -20, 1)) + np.array((900, -700, 30)))

    camera = Record(intrinsic=[20, 21, 8.5, 4.25, 0.04, -0.3, 0.001, -0.002, 0.01], size=(16, 8), direction=2)
    camera.extrinsic = rigid(translation=(1.5, 0, 2))
    segment = Record(cameras={1: camera, 4: camera}, lasers=lasers(4), frames=[], ego=ego)
    for index in range(frames):
        time, start_us = index / 10, truth.EPOCH_US + index * 100_000 - 52_000
        frame = Record(start_us=start_us, pose=ego([time])[0], images={}, scans={})
        for number, lag in ((4, -0.03), (1, 0.0)):
            jpeg = truth.encoded(np.full((8, 16, 3), 40 * index % 200 + 10 * number, np.uint8), "JPEG")
            posed = truth.EPOCH_US / 1e6 + time + lag
            frame.images[number] = image(jpeg, ego([time + lag])[0], posed, posed - 0.002)
        for number in segment.lasers:
            ranges = np.float32(rng.uniform((-10, 0, 0, -1), (60, 1.2, 1, 1), (4, 12, 4)))
            poses = pixel_poses(ego(time - 0.052 + (np.arange(12) + 0.5) / 120))
            poses = np.float32(poses * (ranges[..., :1] > 0)) if number == 1 else None
            frame.scans[number] = Record(ranges=ranges, poses=poses)
        frame.boxes = [Record(id="-uZg_4Sg", type=1, numbers=(12, 0, 1, 4.5, 2, 1.6, 0.3))]
        segment.frames.append(frame)
    return segment


def street_segment(frames, size):
    """The built-in street, and its true log. Each camera fires as the top LiDAR passes it."""
    log, epoch = truth.true_log(frames, size, "opencv"), truth.EPOCH_US / 1e6
    cameras = [replace(c, lens=replace(c.lens, readout=(READOUT, 0.0))) for c in log.cameras]
    segment = Record(cameras={}, lasers=lasers(64), frames=[])

    def world_from_ego(times):
        return truth.MAP_FROM_STREET @ truth.ego_at(times)

    for index, time in enumerate(log.frame_times):
        start_us = truth.EPOCH_US + index * 100_000 - 50_000
        frame = Record(start_us=start_us, pose=world_from_ego([time])[0], images={}, scans={})
        frame.boxes = [_box(actor, time) for actor in truth.street().actors]
        segment.frames.append(frame)
    for number, (camera, lag) in enumerate(zip(cameras, (0.0, -0.0144, 0.0144), strict=True), 1):
        lens = camera.lens
        intrinsic = [lens.fx, lens.fy, lens.cx, lens.cy, *lens.distortion]
        segment.cameras[number] = Record(intrinsic=intrinsic, size=(lens.width, lens.height), direction=2)
        segment.cameras[number].extrinsic = camera.ego_from_camera @ CAMERA_FROM_FORWARD
        for frame, time in zip(segment.frames, log.frame_times, strict=True):
            jpeg, posed = truth.encoded(truth.shot(camera, time + lag), "JPEG"), time + round(lag, 2)
            frame.images[number] = image(jpeg, world_from_ego([posed])[0], epoch + posed, epoch + time + lag)
    lidars = []
    for number, laser in sorted(segment.lasers.items()):
        height, width = (64, 2 * size[0]) if number == 1 else (16, size[0] // 2)
        beams = beams_of(laser, height, width).reshape(-1, 3)
        lags = ((np.arange(width) + 0.5) / width - 0.5) * truth.TURN * (number == 1)
        returns = [truth.scanned(laser.extrinsic, beams, t, np.tile(lags, height)) for t in log.frame_times]
        lidars.append(truth.true_lidar(str(number), laser.extrinsic, beams, np.tile(lags, height), returns))
        for frame, time, pairs in zip(segment.frames, log.frame_times, returns, strict=True):
            ranges = np.pad(pairs, ((0, 0), (0, 2))).reshape(height, width, 4)
            poses = pixel_poses(world_from_ego(time + lags)) * (ranges[..., :1] > 0) if number == 1 else None
            frame.scans[number] = Record(ranges=ranges, poses=poses)
    tracks = tuple(map(_upright, log.tracks))
    return segment, replace(log, cameras=tuple(cameras), lidars=tuple(lidars), tracks=tracks)


def _upright(track):
    """Waymo's boxes have no pitch or roll of their own."""
    times, world_from_ego = track.trajectory.times, truth.ego_at(track.trajectory.times)
    poses = np.linalg.inv(world_from_ego) @ track.trajectory.world_from_body
    turns = Rotation.from_rotvec(np.outer(np.arctan2(poses[:, 1, 0], poses[:, 0, 0]), (0, 0, 1)))
    return replace(track, trajectory=Trajectory(times, world_from_ego @ rigid(turns, poses[:, :3, 3])))


def _box(actor, time):
    """Round the actor's points: where the top LiDAR meets it."""
    ego_from_world, met = np.linalg.inv(truth.street().ego_motion(time)), time
    for _ in range(3):
        ego_from_box = ego_from_world @ actor.world_from_body(met)
        x, y, _ = ego_from_box[:3, 3] - MOUNTS[1][1]
        met = time - truth.TURN * np.arctan2(y, x) / (2 * np.pi)
    centre = ego_from_box[:3, 3] + (0, 0, actor.size[2] / 2)
    numbers = (*centre, *actor.size, np.arctan2(ego_from_box[1, 0], ego_from_box[0, 0]))
    return Record(id=actor.id, type=2 if actor.label == "pedestrian" else 1, numbers=numbers)


def wire(*fields):
    """A protocol buffer of (number, value) pairs. A list is a repeated field that is not packed."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def one(number, value):
        if isinstance(value, list):
            return b"".join(one(number, item) for item in value)
        if isinstance(value, bytes):
            return varint(number << 3 | 2) + varint(len(value)) + value
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        return varint(number << 3 | 1) + struct.pack("<d", value)

    return b"".join(one(number, value) for number, value in fields if value is not None)


def matrix(values):
    if values is None or isinstance(values, bytes):
        return values
    return zlib.compress(wire((1, values.astype("<f4").tobytes()), (2, wire((1, list(values.shape))))), 1)


def _floats(values):
    return np.ravel(values).astype(float).tolist()


def frame_message(segment, frame, name=NAME):
    def transform(values):
        return wire((1, _floats(values)))

    cameras = [
        wire(*enumerate((number, _floats(c.intrinsic), transform(c.extrinsic), *c.size, c.direction), 1))
        for number, c in segment.cameras.items()
    ]
    lidars = [
        wire(*enumerate((number, c.inclinations, c.lowest, c.highest, transform(c.extrinsic)), 1))
        for number, c in segment.lasers.items()
    ]
    images = [
        wire(*enumerate((number, i.jpeg, transform(i.pose), None, i.posed, EXPOSURE, i.trigger, i.done), 1))
        for number, i in frame.images.items()
    ]
    scans = [
        wire((1, number), (2, wire((2, matrix(scan.ranges)), (4, matrix(scan.poses)))))
        for number, scan in frame.scans.items()
    ]
    labels = [
        wire(
            (1, wire(*zip((1, 2, 3, 5, 4, 6, 7), _floats(b.numbers), strict=True))),
            (3, b.type),
            (4, b.id.encode()),
        )
        for b in frame.boxes
    ]
    context = wire((1, name.encode()), (2, cameras), (3, lidars))
    return wire(*enumerate((context, frame.start_us, transform(frame.pose), images, scans, labels), 1))


def checked(content):
    crc = google_crc32c.value(content)
    return content + struct.pack("<I", ((crc >> 15) + (crc << 17) + 0xA282EAD8) % 2**32)


def write_records(path, payloads):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(checked(struct.pack("<Q", len(payload))) + checked(payload) for payload in payloads)
    return path


def write_v1(segment, folder, name=NAME):
    payloads = (frame_message(segment, frame, name) for frame in segment.frames)
    return write_records(folder / f"segment-{name}_with_camera_labels.tfrecord", payloads)


def v2_tables(segment, name=NAME):
    """By component. Rows are shuffled, since no two components need share an order."""
    transform, real, small = pa.list_(pa.float64(), 16), pa.float64(), pa.int8()
    stamp, camera, laser = (
        ("frame_timestamp_micros", pa.int64()),
        ("camera_name", small),
        ("laser_name", small),
    )
    pixels = [("range_image_return1.values", pa.list_(pa.float32()))]
    pixels += [("range_image_return1.shape", pa.list_(pa.int32(), 3))]
    rng = np.random.default_rng(0)

    def table(component, keys, columns, rows):
        fields = [(f"key.{key}", kind) for key, kind in [("segment_context_name", pa.string()), *keys]]
        schema = pa.schema(fields + [(f"[{component}Component].{key}", kind) for key, kind in columns])
        rows = [dict(zip(schema.names, (name, *row), strict=True)) for row in rows]
        return pa.Table.from_pylist([rows[index] for index in rng.permutation(len(rows))], schema)

    def reals(prefix, names):
        return [(f"{prefix}{each}", real) for each in names.split()]

    def range_rows(field):
        scans = ((f.start_us, n, getattr(s, field)) for f in segment.frames for n, s in f.scans.items())
        return [(start, n, np.float32(m).ravel(), m.shape) for start, n, m in scans if m is not None]

    return {
        "vehicle_pose": table(
            "VehiclePose",
            [stamp],
            [("world_from_vehicle.transform", transform)],
            [(frame.start_us, _floats(frame.pose)) for frame in segment.frames],
        ),
        "camera_calibration": table(
            "CameraCalibration",
            [camera],
            [
                *reals("intrinsic.", "f_u f_v c_u c_v k1 k2 p1 p2 k3"),
                ("extrinsic.transform", transform),
                *[("width", pa.int32()), ("height", pa.int32()), ("rolling_shutter_direction", small)],
            ],
            [
                (n, *c.intrinsic, _floats(c.extrinsic), *c.size, c.direction)
                for n, c in segment.cameras.items()
            ],
        ),
        "lidar_calibration": table(
            "LiDARCalibration",
            [laser],
            [
                ("extrinsic.transform", transform),
                *reals("beam_inclination.", "min max"),
                ("beam_inclination.values", pa.list_(real)),
            ],
            [
                (n, _floats(c.extrinsic), c.lowest, c.highest, c.inclinations or None)
                for n, c in segment.lasers.items()
            ],
        ),
        "camera_image": table(
            "CameraImage",
            [stamp, camera],
            [
                *[("image", pa.binary()), ("pose.transform", transform), ("pose_timestamp", real)],
                *reals("rolling_shutter_params.", "shutter camera_trigger_time camera_readout_done_time"),
            ],
            [
                (frame.start_us, n, i.jpeg, _floats(i.pose), i.posed, EXPOSURE, i.trigger, i.done)
                for frame in segment.frames
                for n, i in frame.images.items()
            ],
        ),
        "lidar": table("LiDAR", [stamp, laser], pixels, range_rows("ranges")),
        "lidar_pose": table("LiDARPose", [stamp, laser], pixels, range_rows("poses")),
        "lidar_box": table(
            "LiDARBox",
            [stamp, ("laser_object_id", pa.string())],
            [*reals("box.", "center.x center.y center.z size.x size.y size.z heading"), ("type", small)],
            [(frame.start_us, b.id, *b.numbers, b.type) for frame in segment.frames for b in frame.boxes],
        ),
    }


def write_v2(segment, folder, name=NAME):
    for component, table in v2_tables(segment, name).items():
        (folder / component).mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / component / f"{name}.parquet", row_group_size=4, compression="snappy")
    return folder
