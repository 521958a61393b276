import shutil
import struct

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyarrow import feather
from scipy.spatial.transform import Rotation

from real2sim.logs.argoverse.feather import Table
from real2sim.logs.read import read_log
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid, transform_points
from real2sim.support.errors import InputError
from tests.logs import data_sets as drive

EPOCH_NS = 315_966_265_259_836_001
CAMERAS = ("ring_front_center", "ring_rear_left", "stereo_front_left")
MOUNTINGS = {
    **dict.fromkeys(CAMERAS, drive.EGO_FROM_CAMERA),
    "up_lidar": rigid(translation=(1.35, 0, 1.64)),
    "down_lidar": rigid(Rotation.from_euler("x", np.pi), (1.35, 0, 1.52)),
}
SWEEPS = (0.0, 0.1, 0.2)
FIRST_SWEEP = f"sensors/lidar/{EPOCH_NS}.feather"


def stamp(time):
    return EPOCH_NS + round(time * 1e9)


def placed(pose):
    names = ("qw", "qx", "qy", "qz", "tx_m", "ty_m", "tz_m")
    return dict(zip(names, (*drive.wxyz(pose), *pose[:3, 3]), strict=True))


def save(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    feather.write_feather(pa.Table.from_pylist(table) if isinstance(table, list) else table, path, **options)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "sensor/val/0b86f508-5df9-4a46-bc59-5b9536dbde9f"
    poses = [{"timestamp_ns": stamp(time), **placed(drive.ego_at(time))} for time in np.arange(-10, 40) / 100]
    save(folder / "city_SE3_egovehicle.feather", [*poses, poses[-1] | {"timestamp_ns": stamp(0.39) + 1}])
    mountings = [{"sensor_name": name, **placed(pose)} for name, pose in MOUNTINGS.items()]
    save(folder / "calibration/egovehicle_SE3_sensor.feather", mountings)
    lens = {
        "fx_px": 20.0,
        "fy_px": 21.0,
        "cx_px": 7.5,
        "cy_px": 3.5,
        "k1": -0.24,
        "height_px": 8,
        "width_px": 16,
    }
    save(folder / "calibration/intrinsics.feather", [{"sensor_name": name, **lens} for name in CAMERAS])
    boxes = []
    for time in SWEEPS:
        ego_from_city = np.linalg.inv(drive.ego_at(time))
        sweep = dict(zip("xyz", transform_points(ego_from_city, drive.LANDMARKS).T.astype("f2"), strict=True))
        sweep |= {"intensity": np.uint8([51, 0, 255]), "laser_number": np.uint8([0, 31, 32])}
        save(
            folder / f"sensors/lidar/{stamp(time)}.feather",
            pa.table(sweep | {"offset_ns": np.int32([2e6, 5e7, 1e8])}),
        )
        named = {"timestamp_ns": stamp(time), "track_uuid": "1046f12a-152a", "category": "REGULAR_VEHICLE"}
        size = dict(zip(("length_m", "width_m", "height_m"), drive.CAR_SIZE, strict=True))
        boxes.append(named | size | placed(ego_from_city @ drive.car_at(time + 0.05)))
    save(folder / "annotations.feather", boxes)
    for camera, lag in zip(CAMERAS, (0.012, 0.041, 0.0), strict=True):
        for index in range(6):
            drive.save_image(folder / f"sensors/cameras/{camera}/{stamp(lag + index / 20)}.jpg", 40 * index)
    return folder


def test_the_drive_reads_back(folder):
    log = read_log(folder.parents[2])
    drive.assert_is_the_drive(log, 0.05)
    assert log.frame_times.tolist() == list(SWEEPS)
    assert log.tracks[0].id == "1046f12a-152a"
    assert np.diff(log.ego.times).min() > 0.009


def test_each_colour_camera_gives_its_image_nearest_the_middle_of_the_sweep(folder):
    front, rear = read_log(folder).cameras
    assert front.lens == Lens(16, 8, 20, 21, 8, 4)
    assert [image.time for image in front.images.values()] == [0.012, 0.112, 0.212]
    assert [image.load()[0, 0, 0] for image in front.images.values()] == [40, 120, 200]
    assert [image.time for image in rear.images.values()] == [-0.009, 0.091, 0.191]


def test_the_lidars_share_out_a_sweep_by_laser(folder):
    up, down = (lidar.sweeps[1] for lidar in read_log(folder).lidars)
    assert up.time == down.time == 0.05
    assert_allclose(up.load()[:, 3:], [[0.2, 0.002], [0, 0.05]])
    assert_allclose(down.load(), [[-22.35, -6, -1.48, 1, 0.1]], atol=0.01)


def test_a_missing_sweep_keeps_its_frame(folder):
    (folder / f"sensors/lidar/{stamp(0.1)}.feather").unlink()
    with pytest.raises(InputError, match=rf"{stamp(0.1)}.feather: the sweep is missing"):
        read_log(folder).lidars[0].sweeps[1].check()


def test_boxes_and_lidar_are_optional(folder):
    (folder / "annotations.feather").unlink()
    assert read_log(folder).tracks == ()
    shutil.rmtree(folder / "sensors/lidar")
    log = read_log(folder)
    assert (log.lidars, len(log.frame_times), len(log.cameras[0].images)) == ((), 6, 6)
    shutil.rmtree(folder / "sensors")
    with pytest.raises(InputError, match="has no sweeps in sensors/lidar, and no images"):
        read_log(folder)


def test_tables_saved_again_by_pandas_read_alike(folder):
    for file in folder.rglob("*.feather"):
        frame = feather.read_feather(file)
        kinds = {"category": "category", "x": float, "y": float, "z": float}
        frame.astype({name: kinds[name] for name in kinds if name in frame}).to_feather(
            file, compression="zstd", chunksize=2
        )
    drive.assert_is_the_drive(read_log(folder), 0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="qw"), "needs one column 'qw'"),
        (lambda frame: frame.assign(tx_m=np.nan), "row 0: tx_m cannot be nan"),
        (lambda frame: frame.assign(qw=2.0), "row 0: qw, qx, qy and qz are not a quaternion"),
        (lambda frame: frame.astype({"timestamp_ns": float}), "'timestamp_ns', of whole numbers"),
        (lambda frame: frame[:5], "do not span"),
    ],
)
def test_wrong_poses_are_named(folder, change, message):
    file = folder / "city_SE3_egovehicle.feather"
    change(feather.read_feather(file)).to_feather(file)
    with pytest.raises(InputError, match=rf"city_SE3_egovehicle.feather: .*{message}"):
        read_log(folder)


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_buffer_that_claims_a_billion_points_is_refused(tmp_path, compression):
    file = tmp_path / "sweep.feather"
    save(file, pa.table({"x": np.zeros(12_345)}), compression=compression)
    file.write_bytes(file.read_bytes().replace(struct.pack("<q", 8 * 12_345), struct.pack("<q", 8 * 10**9)))
    with pytest.raises(InputError, match="more than the limit of 64 MiB"):
        Table(file, "sweep")


@pytest.mark.parametrize(
    "file",
    [
        "city_SE3_egovehicle.feather",
        "calibration/egovehicle_SE3_sensor.feather",
        "calibration/intrinsics.feather",
        "annotations.feather",
        FIRST_SWEEP,
    ],
)
def test_a_damaged_file_reads_or_is_refused(folder, file):
    drive.assert_survives_damage(folder, file)


def test_real_boxes_hold_their_counts_of_points(shared_data):
    log = read_log(shared_data / "logs/av2")
    assert (len(log.frame_times), len(log.cameras), len(log.tracks)) == (2, 9, 114)
    rows = feather.read_feather(log.path / "annotations.feather")
    for frame, time in enumerate(log.frame_times):
        own = rows[rows.timestamp_ns == int(log.lidars[0].sweeps[frame].path.stem)]
        points, counts = (
            drive.map_points(log, frame),
            dict(zip(own.track_uuid, own.num_interior_pts, strict=True)),
        )
        found = {
            each.id: drive.points_in(log, each, time, points) for each in log.tracks if each.id in counts
        }
        assert found == counts and len(counts) > 70


def test_real_lasers_belong_to_the_lidar_that_they_are_given_to(shared_data):
    """Both span -25° to 15° in their own frames, though the lower one hangs upside down."""
    for lidar in read_log(shared_data / "logs/av2").lidars:
        x, y, z = lidar.sweeps[0].load()[:, :3].T
        assert_allclose(
            np.percentile(np.degrees(np.arctan2(z, np.hypot(x, y))), (0.3, 99.7)), (-25, 15), atol=0.4
        )
