import gzip
import pickle
import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from real2sim.logs.pandaset import frames
from real2sim.logs.pandaset.frames import read_columns
from real2sim.logs.read import read_log
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid, transform_points
from real2sim.support.errors import InputError
from tests.logs import data_sets as drive

EPOCH = 1557539924.0
FRAMES = (0.0, 0.1, 0.2)


def save_sensor(folder, lag, ego_from_sensor):
    poses = [drive.ego_at(time + lag) @ ego_from_sensor for time in FRAMES]
    keyed = [
        {
            "position": dict(zip("xyz", pose[:3, 3], strict=True)),
            "heading": dict(zip("wxyz", drive.wxyz(pose), strict=True)),
        }
        for pose in poses
    ]
    drive.save_json(folder / "poses.json", keyed)
    drive.save_json(folder / "timestamps.json", [EPOCH + time + lag for time in FRAMES])


def cuboid(time, uuid="car", sensor=-1, sibling="-", **more):
    """The car, where it is as the spinning LiDAR faces it."""
    x, y, _ = (np.linalg.inv(drive.ego_at(time)) @ drive.car_at(time))[:3, 3]
    centre = drive.car_at(time - 0.1 * np.arctan2(y, x) / (2 * np.pi))[:3, 3]
    row = {"uuid": uuid, "label": "Car", "yaw": 2.0 - np.pi / 2, "stationary": False}
    row |= {f"position.{axis}": value for axis, value in zip("xyz", centre, strict=True)}
    row |= {"dimensions.x": 1.8, "dimensions.y": 4.4, "dimensions.z": 1.5}
    return row | {"cuboids.sibling_id": sibling, "cuboids.sensor_id": sensor} | more


def save_cuboids(folder, frame, *rows):
    pd.DataFrame(rows).to_pickle(folder / f"annotations/cuboids/{frame:02d}.pkl.gz")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "001"
    save_sensor(folder / "lidar", 0.05, rigid(Rotation.from_euler("z", -np.pi / 2)))
    for name, lag in (("front_camera", 0.0), ("back_camera", -0.0499)):
        save_sensor(folder / "camera" / name, lag, drive.EGO_FROM_CAMERA)
        drive.save_json(
            folder / "camera" / name / "intrinsics.json", {"fx": 900, "fy": 901, "cx": 959.5, "cy": 539.5}
        )
    drive.save_image(folder / "camera/front_camera/00.jpg", 90, (1920, 1080))
    (folder / "annotations/cuboids").mkdir(parents=True)
    for frame, time in enumerate(FRAMES):
        points = np.vstack([drive.LANDMARKS, transform_points(drive.ego_at(time), np.array([0.5, 0.3, 1.5]))])
        stamps = EPOCH + time + np.array([0, 0.01, 0.04, 0])
        sweep = pd.DataFrame(points, columns=list("xyz")).assign(i=51.0, t=stamps, d=[0, 0, 1, 0])
        sweep.to_pickle(folder / f"lidar/{frame:02d}.pkl.gz")
        save_cuboids(folder, frame, cuboid(time))
    return folder


def test_the_drive_reads_back(folder):
    log = read_log(folder.parent)
    drive.assert_is_the_drive(log, 0.0)
    front, back = log.cameras
    assert_allclose(log.frame_times, FRAMES, atol=1e-6)
    assert_allclose(back.ego_from_camera, drive.EGO_FROM_CAMERA, atol=1e-4)
    assert front.lens == Lens(1920, 1080, 900, 901, 960, 540) and front.images[0].load()[0, 0, 0] == 90
    assert front.mask is None and back.mask.load()[[0, -1], 0, 0].tolist() == [0, 255]
    assert_allclose(log.lidars[0].sweeps[1].load()[:, 3:], [[0.2, -0.05], [0.2, -0.04]], atol=1e-6)


def test_a_cameras_own_poses_are_kept_over_a_bump(folder):
    def bump(poses):
        poses[1]["position"]["z"] += 0.03

    drive.edit_json(folder / "camera/front_camera/poses.json", bump)
    log = read_log(folder)
    height = (log.ego.at(log.cameras[0].images[1].time) @ log.cameras[0].ego_from_camera)[2, 3] + log.origin[
        2
    ]
    assert height == pytest.approx((drive.ego_at(0.1) @ drive.EGO_FROM_CAMERA)[2, 3] + 0.03, abs=1e-4)


@pytest.mark.parametrize("lasting", ["spinning", "forward"])
def test_the_boxes_of_both_lidars_are_one_track(folder, lasting):
    late = cuboid(0.1, "forward", 1, "spinning", **{"position.z": 99.0})
    save_cuboids(folder, 0, cuboid(0.0, lasting))
    save_cuboids(folder, 1, late, cuboid(0.1, "spinning", 0, "forward"))
    save_cuboids(folder, 2, cuboid(0.2, lasting))
    log = read_log(folder)
    assert [len(track.trajectory.times) for track in log.tracks] == [3]
    drive.assert_is_the_drive(log, 0.0)


def test_a_ridden_bicycle_is_a_cyclist(folder):
    ridden = cuboid(0.0, "a", label="Bicycle", **{"attributes.rider_status": "With Rider"})
    save_cuboids(folder, 0, ridden, cuboid(0.0, "b", label="Bicycle"), cuboid(0.0, "c", label="Cones"))
    assert [track.label for track in read_log(folder).tracks] == ["cyclist", "bicycle", "cone", "car"]


def test_files_may_be_unzipped_missing_or_left_out(folder, caplog):
    for file in (folder / "lidar").glob("0[02].pkl.gz"):
        file.with_suffix("").write_bytes(gzip.decompress(file.read_bytes()))
    for file in [*folder.glob("lidar/*.gz"), folder / "annotations/cuboids/01.pkl.gz"]:
        file.unlink()
    log = read_log(folder)
    assert len(log.lidars[0].sweeps[2].load()) == 2 and log.cameras[1].images == {}
    assert "01.pkl.gz: the file of boxes is missing" in caplog.text
    with pytest.raises(InputError, match=r"01.pkl: the sweep is missing"):
        log.lidars[0].sweeps[1].check()
    shutil.rmtree(folder / "annotations")
    assert read_log(folder).tracks == ()


def test_lists_of_other_lengths_are_named(folder):
    drive.edit_json(folder / "camera/back_camera/poses.json", list.pop)
    with pytest.raises(InputError, match=r"back_camera/poses.json: has 2 poses for 3 timestamps"):
        read_log(folder)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("text_type", [object, "str", "string[python]", "string[pyarrow]", "category"])
def test_frames_read_back_however_pandas_saves_them(tmp_path, protocol, text_type):
    random = np.random.default_rng(protocol)
    for rows in (0, 1, 9):
        frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc")).assign(
            n=random.integers(-9, 9, rows), s=random.choice(["Car", "Café", None], rows), f=np.float32(0.5)
        )
        frame = frame.astype({"s": text_type})[random.permutation(frame.columns)]
        for saved in (frame, frame[1:], frame[frame.n > 0].copy()):
            saved.to_pickle(tmp_path / "frame.pkl.gz", protocol=protocol)
            found = read_columns(tmp_path / "frame.pkl.gz", "sweep", list("cabnf"), ["s", "absent"])
            assert_array_equal(np.transpose([found[name] for name in "cabnf"]), saved[list("cabnf")])
            assert found["s"].tolist() == saved.s.astype(object).fillna("").tolist()
            assert found["absent"].tolist() == [""] * len(saved)


class Calling:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


def test_a_pickle_calls_nothing(tmp_path):
    made, file = tmp_path / "made", tmp_path / "frame.pkl"
    file.write_bytes(pickle.dumps(Calling(open, (str(made), "w"))))
    with pytest.raises(InputError, match=r"frame.pkl: .* names '_?io.open', which is not on the allow-list"):
        read_columns(file, "sweep", ["x"])
    assert not made.exists()


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(Calling(np.ndarray, ((10**12,),))),
        pickle.dumps(Calling(bytes, (10**12,))),
        b"\x80\x04Nr\xff\xff\xff\xff.",
        b"\x80\x04\x8e" + (10**12).to_bytes(8, "little"),
        b"\x80\x04})" + b"\x85" * 50_000 + b"Ns.",
    ],
    ids=["array", "bytes", "memo", "length", "nested key"],
)
def test_allowed_names_and_steps_cannot_exhaust_memory(tmp_path, content):
    (tmp_path / "frame.pkl").write_bytes(content)
    with pytest.raises(InputError, match=r"frame.pkl: the sweep is (corrupt|truncated)"):
        read_columns(tmp_path / "frame.pkl", "sweep", ["x"])


def test_sizes_past_the_limits_are_refused(tmp_path, monkeypatch):
    file, rows = tmp_path / "frame.pkl.gz", (70_001).to_bytes(4, "little")
    content = pickle.dumps(pd.DataFrame({"x": np.zeros(70_001)}))
    file.write_bytes(gzip.compress(content.replace(rows, (10**9).to_bytes(4, "little"))))
    with pytest.raises(InputError, match="more than the limit of 2,000,000 rows"):
        read_columns(file, "sweep", ["x"])
    monkeypatch.setattr(frames, "MAX_FRAME_BYTES", 2**20)
    file.write_bytes(gzip.compress(bytes(2**20)) * 10_000)
    with pytest.raises(InputError, match="more than the limit of 1 MiB"):
        read_columns(file, "sweep", ["x"])


@pytest.mark.parametrize("text_type", [object, "str", "category"])
def test_damaged_pickles_give_columns_or_an_input_error(tmp_path, text_type):
    content = pickle.dumps(
        pd.DataFrame({"x": [1.0, 2.0], "d": [0, 1], "s": ["a", "b"]}).astype({"s": text_type})
    )
    for copy in drive.damaged(content, 300):
        (tmp_path / "frame.pkl").write_bytes(copy)
        with suppress(InputError):
            columns = read_columns(tmp_path / "frame.pkl", "sweep", ["x", "d"], ["s"])
            assert len({column.shape for column in columns.values()}) == 1


@pytest.mark.parametrize(
    "file",
    [
        "lidar/00.pkl.gz",
        "lidar/poses.json",
        "lidar/timestamps.json",
        "camera/back_camera/intrinsics.json",
        "annotations/cuboids/01.pkl.gz",
    ],
)
def test_a_damaged_file_reads_or_is_refused(folder, file):
    drive.assert_survives_damage(folder, file)


def test_real_frames_of_an_old_pandas_read_as_pandas_reads_them(shared_data):
    log = read_log(shared_data / "logs/pandaset")
    sweep = pd.read_pickle(log.path / "lidar/00.pkl.gz")
    points = drive.map_points(log, 0)
    assert_allclose(points[-62_285:], sweep[sweep.d == 1][list("xyz")], atol=1e-4)
    assert len(sweep) - len(points) == 655  # Of the vehicle's own roof.
    assert len(log.tracks) == 151 - 12
    assert log.cameras[0].ego_from_camera[0, 2] > 0.999
    nearest = min(log.tracks, key=lambda track: np.linalg.norm(track.trajectory.world_from_body[0, :3, 3]))
    assert nearest.size[0] > 2 * nearest.size[1] and drive.points_in(log, nearest, 0.0, points) > 1000
