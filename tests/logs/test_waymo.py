"""Waymo segments of both versions, made by the tests, and the real samples."""

import gc
import shutil
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from scipy.spatial.transform import Rotation

from real2sim import InputError, read_log
from real2sim.logs.read import is_log
from real2sim.logs.sweeps import placed_sweep
from real2sim.logs.waymo import parquet
from real2sim.scene.poses import rigid, transform_points
from real2sim.scene.vehicles.bodywork import is_vehicle
from tests.logs import street_truth as truth
from tests.logs import waymo_files as files
from tests.logs.mutations import mutated, survives
from tests.logs.waymo_files import NAME, Record, tiny_segment, write_v1, write_v2

both_versions = pytest.mark.parametrize("write", [write_v1, write_v2])


def in_world(log, lidar, frame):
    """Its points in Waymo's world, and their times."""
    points, times = placed_sweep(log, log.lidars[lidar], frame, np.eye(4))
    return points + np.array(log.origin), times


def pixel_by_pixel(segment, frame, number):
    laser, scan, points = segment.lasers[number], frame.scans[number], []
    beams = files.beams_of(laser, *scan.ranges.shape[:2])
    for row, column in np.argwhere(scan.ranges[..., 0] > 0):
        pose = frame.pose
        if scan.poses is not None:
            roll, pitch, yaw, *place = scan.poses[row, column].tolist()
            turns = [Rotation.from_rotvec(axis) for axis in np.diag([roll, pitch, yaw])]
            pose = rigid(turns[2] * turns[1] * turns[0], place)
        points.append(
            transform_points(pose @ laser.extrinsic, beams[row, column] * scan.ranges[row, column, 0])
        )
    return np.array(points)


@pytest.fixture(scope="module")
def street():
    return files.street_segment(4, (96, 54))


@both_versions
def test_the_street_reads_back_to_a_centimetre(street, write, tmp_path):
    segment, true_log = street
    log = read_log(write(segment, tmp_path))
    assert max(truth.errors(log, true_log).values()) < truth.CENTIMETRE
    for camera, true in zip(log.cameras, true_log.cameras, strict=True):
        np.testing.assert_allclose(camera.ego_from_camera, true.ego_from_camera, atol=1e-9)
        seen = truth.shot(camera, camera.images[2].time)
        assert np.abs(camera.images[2].load().astype(int) - seen).mean() < 2


def test_the_street_reconstructs(street, tmp_path):
    assert truth.held_out_psnr(write_v2(street[0], tmp_path / "log"), "FRONT", tmp_path) > 25


@both_versions
@pytest.mark.parametrize("seed", range(3))
def test_range_images_follow_waymos_formulas(write, seed, tmp_path):
    segment = tiny_segment(seed)
    log = read_log(write(segment, tmp_path))
    sides = ("TOP", "FRONT", "SIDE_LEFT", "SIDE_RIGHT", "REAR")
    assert [lidar.name for lidar in log.lidars] == [f"LIDAR_{side}" for side in sides]
    frame = segment.frames[1]
    for index, lidar in enumerate(log.lidars):
        ranges, (points, times) = frame.scans[index + 1].ranges, in_world(log, index, 1)
        np.testing.assert_allclose(points, pixel_by_pixel(segment, frame, index + 1), atol=1e-4)
        np.testing.assert_allclose(lidar.sweeps[1].load()[:, 3], ranges[ranges[..., 0] > 0][:, 1].clip(0, 1))
        columns = np.nonzero(ranges[..., 0] > 0)[1]
        np.testing.assert_allclose(times, 0.1 if index else 0.048 + (columns + 0.5) / 120, atol=1e-6)


@both_versions
def test_cameras_keep_their_lenses_times_and_poses(write, tmp_path):
    segment = tiny_segment()
    log = read_log(write(segment, tmp_path))
    front, side = log.cameras
    assert (front.name, side.name, log.origin) == ("FRONT", "SIDE_LEFT", (900, -700, 30))
    lens = front.lens
    assert [lens.fx, lens.fy, lens.cx, lens.cy, *lens.distortion] == segment.cameras[1].intrinsic
    assert lens.readout == pytest.approx((files.READOUT, 0), abs=1e-6)
    assert (front.images[1].time, side.images[1].time) == pytest.approx((0.098, 0.068), abs=1e-6)
    assert (front.images[2].load().mean(), side.images[1].load().mean()) == (90, 80)
    np.testing.assert_allclose(log.ego.times, [-0.03, 0, 0.07, 0.1, 0.17, 0.2], atol=1e-6)
    world_from_ego = rigid(translation=log.origin) @ log.ego.world_from_body
    np.testing.assert_allclose(world_from_ego, segment.ego(log.ego.times), atol=1e-4)


@pytest.mark.parametrize(("direction", "way"), [(1, (0, 1)), (3, (0, -1)), (4, (-1, 0)), (5, (0, 0))])
def test_shutter_directions(direction, way, tmp_path):
    segment = tiny_segment()
    segment.cameras[1].direction = direction
    readout = read_log(write_v1(segment, tmp_path)).cameras[0].lens.readout
    assert readout == pytest.approx(np.multiply(way, files.READOUT), abs=1e-6)


def test_classes_and_ids(tmp_path):
    segment = tiny_segment(frames=1)
    kinds = [(1, 2.2, 0.9), (2, 1, 1), (3, 0.1, 0.6), (4, 1.8, 0.8), (0, 1, 1)]
    for index, (kind, length, width) in enumerate(kinds):
        segment.frames[0].boxes.append(
            Record(id=str(index), type=kind, numbers=(9, 0, 1, length, width, 2, 0))
        )
    car, *others = read_log(write_v1(segment, tmp_path)).tracks
    assert (car.id, car.size, is_vehicle(car.label)) == ("-uZg_4Sg", (4.5, 2, 1.6), True)
    assert [track.label for track in others] == ["motorcycle", "pedestrian", "sign", "cyclist", "misc"]


def test_a_follower_on_the_seam_of_the_turn_moves_evenly(tmp_path):
    """It is met at the end of one turn and again at the start of the next."""
    segment = tiny_segment(frames=6)
    for index, frame in enumerate(segment.frames):
        frame.pose = rigid(translation=(2 * index, 0, 0))
        side = (-1) ** index * 1e-3
        frame.boxes[0].numbers = (-20 + 20 * (-0.002 - 50 * side), side, 1, 4.5, 2, 2, 0)
    track = read_log(write_v1(segment, tmp_path)).tracks[0]
    np.testing.assert_allclose(track.trajectory.world_from_body[:, 0, 3], 2 * np.arange(6) - 20, atol=0.01)


@both_versions
def test_a_frame_may_lack_any_sensor(write, tmp_path):
    segment = tiny_segment()
    segment.frames[1].images.clear()
    del segment.frames[2].scans[1]
    log = read_log(write(segment, tmp_path))
    assert (list(log.cameras[0].images), list(log.lidars[0].sweeps)) == ([0, 2], [0, 1])
    np.testing.assert_allclose(
        in_world(log, 1, 1)[0], pixel_by_pixel(segment, segment.frames[1], 2), atol=1e-4
    )


def test_without_pixel_poses_v2_follows_the_vehicles_path(tmp_path, caplog):
    segment = tiny_segment()
    shutil.rmtree(write_v2(segment, tmp_path) / "lidar_pose")
    points, _ = in_world(read_log(tmp_path), 0, 1)
    assert "lacks the components lidar_pose" in caplog.text
    np.testing.assert_allclose(points, pixel_by_pixel(segment, segment.frames[1], 1), atol=0.02)


def test_every_level_can_be_named(tmp_path):
    for name in ("111_0_20", "222_0_20"):
        record = write_v1(tiny_segment(), tmp_path / "one/individual_files/training", name)
        split = write_v2(tiny_segment(), tmp_path / "two/training", name)
    assert read_log(record).path == read_log(tmp_path / "one", sequence="222").path == record
    for place in (tmp_path / "two", split, split / "lidar"):
        assert read_log(place, sequence="222").path.stem == "222_0_20"
    assert read_log(split / "lidar/111_0_20.parquet").path.stem == "111_0_20"
    with pytest.raises(InputError, match="holds 2 logs"):
        read_log(split)
    shutil.copytree(split / "lidar", tmp_path / "other/lidar")
    assert not is_log(tmp_path / "other")


def test_indexing_keeps_no_image_and_decodes_none(tmp_path):
    segment = tiny_segment(frames=40)
    for frame in segment.frames:
        frame.images[1].jpeg, frame.scans[1].ranges = bytes(500_000), b"not zlib"
    path = write_v1(segment, tmp_path)
    read_log(path)
    gc.collect()
    tracemalloc.start()
    log = read_log(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5
    with pytest.raises(InputError, match="is not a PNG, JPEG"):
        log.cameras[0].images[0].load()
    with pytest.raises(InputError, match="a range image is corrupt"):
        log.lidars[0].sweeps[0].load()


def test_v2_decodes_each_row_once_in_any_order_from_any_thread(tmp_path, monkeypatch):
    decoded, cells = [], parquet._cells
    monkeypatch.setattr(parquet, "_cells", lambda *place: (decoded.append(c) or c for c in cells(*place)))
    log = read_log(write_v2(tiny_segment(frames=5), tmp_path))
    assert not decoded
    frames = [4, 0, 2, 2, 1, 3, 4, 0]
    with ThreadPoolExecutor(4) as pool:
        greys = list(pool.map(lambda frame: log.cameras[0].images[frame].load().mean(), frames))
    assert greys == [40 * frame + 10 for frame in frames]
    assert len(decoded) == len(set(decoded))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:-1], "is truncated"),
        (lambda content: content + b"\0", "is truncated"),
        (lambda content: content[:-99] + b"?" + content[-98:], "is corrupt"),
        (lambda content: content + bytes(64), "is corrupt"),
        (zlib.compress, "not an uncompressed TFRecord"),
        (lambda content: files.checked(struct.pack("<Q", 2**40)), "larger than the limit"),
    ],
)
def test_a_broken_tfrecord_is_named(spoil, message, tmp_path):
    path = write_v1(tiny_segment(), tmp_path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path.name}: .*{message}"):
        read_log(tmp_path)


def test_records_of_other_kinds_or_segments_are_refused(tmp_path):
    segment = tiny_segment()
    mixed = [files.frame_message(segment, frame, str(frame.start_us)) for frame in segment.frames]
    cases = {"not a frame": [files.wire((1, 0.5), (5, b"scenario"))], "more than one": mixed}
    for message, payloads in (cases | {"same time": mixed[:1] * 2}).items():
        with pytest.raises(InputError, match=message):
            read_log(files.write_records(tmp_path / "other.tfrecord", payloads))


def test_range_images_that_claim_too_much_are_refused(tmp_path):
    segment = tiny_segment(frames=1)
    scans = segment.frames[0].scans
    scans[1].poses = scans[1].poses * 0
    scans[2].ranges = zlib.compress(bytes(40 * 2**20), 1)
    scans[3].ranges = zlib.compress(files.wire((1, bytes(16)), (2, files.wire((1, [1000, 10**6, 4])))))
    lidars = read_log(write_v1(segment, tmp_path)).lidars
    for lidar, message in zip(lidars, ("far from its frame", "expands past", "has 4 values"), strict=False):
        with pytest.raises(InputError, match=message):
            lidar.sweeps[0].load()


def test_broken_components_are_named(tmp_path):
    tables = files.v2_tables(tiny_segment())
    boxes, poses = tables["lidar_box"], tables["vehicle_pose"]
    endless = pa.table({name: pa.nulls(2 * 10**6, pa.int8()) for name in boxes.column_names})
    cases = [
        (
            "lidar_box",
            boxes.drop_columns("[LiDARBoxComponent].type"),
            r"no column \[LiDARBoxComponent\].type",
        ),
        ("lidar_box", boxes.set_column(1, boxes.field(1), pa.nulls(3, pa.int64())), "has an empty cell"),
        ("lidar_box", endless, "more than the limit of 1,000,000 rows"),
        ("vehicle_pose", poses[:2], "which vehicle_pose lacks"),
        ("lidar_calibration", tables["lidar_calibration"][:0], "no calibration for LiDAR 1"),
    ]
    for component, table, message in cases:
        pq.write_table(table, write_v2(tiny_segment(), tmp_path) / component / f"{NAME}.parquet")
        with pytest.raises(InputError, match=message):
            read_log(tmp_path)
    path = tmp_path / "lidar" / f"{NAME}.parquet"
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match=f"lidar/{NAME}.parquet: the Parquet file is truncated or corrupt"):
        read_log(tmp_path)


@pytest.mark.filterwarnings("error")
def test_mutated_frames_read_or_are_refused(tmp_path):
    """With right checksums, so that the damage reaches the parser."""
    rng, segment = np.random.default_rng(0), tiny_segment(frames=1)
    segment.frames[0].scans = {1: segment.frames[0].scans[1]}
    payload, path = files.frame_message(segment, segment.frames[0]), tmp_path / "mutated.tfrecord"
    outcomes = {survives(files.write_records(path, [mutated(payload, rng)])) for _ in range(200)}
    assert outcomes == {True, False}


@pytest.mark.filterwarnings("error")
def test_mutated_components_read_or_are_refused(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    for path in sorted(write_v2(tiny_segment(frames=1), tmp_path).glob("*/*")):
        content = path.read_bytes()
        for _ in range(10):
            path.write_bytes(mutated(content, rng))
            outcomes.add(survives(tmp_path))
        path.write_bytes(content)
    assert outcomes == {True, False}


def test_the_real_boxes_land_on_waymos_own_projections(shared_data):
    def fields(message, number):
        return [
            each.data for each in UnknownFieldSet(Empty.FromString(message)) if each.field_number == number
        ]

    log = read_log(shared_data / "logs/waymo/v1")
    assert (len(log.frame_times), len(log.tracks), log.lidars) == (1, 75, ())
    assert [camera.images[0].load().shape[0] for camera in log.cameras] == [1280] * 3 + [886] * 2
    tracks, misses = {track.id: track for track in log.tracks}, []
    corners = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)])
    for projected in fields(log.path.read_bytes()[12:-4], 9):
        camera = log.cameras[fields(projected, 1)[0] - 1]
        camera_from_world = np.linalg.inv(log.ego.at(camera.images[0].time) @ camera.ego_from_camera)
        for label in fields(projected, 2):
            track = tracks[fields(label, 4)[0].decode().removesuffix(f"_{camera.name}")]
            points = transform_points(camera_from_world @ track.trajectory.at(0.0), corners * track.size)
            pixels = camera.lens.project(points)
            if (pixels > 0).all() and (pixels < (camera.lens.width, camera.lens.height)).all():
                centre = np.uint64([fields(fields(label, 1)[0], axis)[0] for axis in (1, 2)]).view(float)
                misses.append(np.abs((pixels.min(axis=0) + pixels.max(axis=0)) / 2 - centre).max())
    assert len(misses) > 30
    assert max(misses) < 0.25


def test_the_real_v2_sample_says_what_it_lacks(shared_data):
    lacking = "camera_calibration, camera_image, lidar_calibration, lidar, lidar_pose, lidar_box"
    with pytest.raises(InputError, match=f"_1140_000 lacks the components {lacking}, and cannot be read"):
        read_log(shared_data / "logs/waymo/v2")


def test_the_real_v2_poses_read(shared_data, tmp_path):
    (poses,) = (shared_data / "logs/waymo/v2/vehicle_pose").iterdir()
    write_v2(tiny_segment(frames=0), tmp_path, poses.stem)
    shutil.copyfile(poses, tmp_path / "vehicle_pose" / poses.name)
    log = read_log(tmp_path)
    assert len(log.frame_times) == 199
    steps = np.linalg.inv(log.ego.world_from_body[:-1]) @ log.ego.world_from_body[1:]
    assert steps[:, 0, 3].sum() > 10 * np.abs(steps[:, 1:3, 3]).sum()
