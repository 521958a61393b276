import io
import json
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from real2sim.logs.read import read_log
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import rigid, transform_points
from real2sim.support.errors import InputError
from tests.logs import data_sets as drive

EPOCH_US = 1_561_645_825_000_000
SCENE = f"000000/scene_{'ab' * 20}.json"
CALIBRATION, FIRST_SWEEP = "000000/calibration/k.json", "000000/point_cloud/LIDAR/0.npz"
MOUNTINGS = {"LIDAR": rigid(translation=(1, 0, 2)), "CAMERA_01": drive.EGO_FROM_CAMERA}
FRAMES = (0.0, 0.1, 0.2)


def pose_of(pose):
    """With its zeros left out, as protocol buffers do."""
    turn = zip(("qw", "qx", "qy", "qz"), drive.wxyz(pose), strict=True)
    shift = zip("xyz", pose[:3, 3], strict=True)
    return {"rotation": {k: v for k, v in turn if v}, "translation": {k: v for k, v in shift if v}}


def save_scene(root, clock=1):
    def stamped(time, name=""):
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(
            microseconds=clock * (EPOCH_US + round(time * 1e6))
        )
        return {"name": name, "timestamp": moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")}

    folder, data, samples = root / "000000", [], []
    (folder / "point_cloud/LIDAR").mkdir(parents=True, exist_ok=True)
    for frame, time in enumerate(FRAMES):
        for name, moment in (("LIDAR", time), ("CAMERA_01", time - 0.009)):
            pose, boxes = drive.ego_at(moment) @ MOUNTINGS[name], f"bounding_box_3d/{name}/{frame}.json"
            size = dict(zip(("length", "width", "height"), drive.CAR_SIZE, strict=True))
            box = {"pose": pose_of(np.linalg.inv(pose) @ drive.car_at(moment)), **size}
            drive.save_json(folder / boxes, {"annotations": [{"box": box, "instance_id": 4_000_000_000}]})
            reading = {"pose": pose_of(pose), "annotations": {"1": boxes}}
            if name == "LIDAR":
                reading |= {
                    "filename": f"point_cloud/LIDAR/{frame}.npz",
                    "point_format": [*"XYZ", "INTENSITY"],
                }
                points = transform_points(np.linalg.inv(pose), drive.LANDMARKS)
                np.savez_compressed(folder / reading["filename"], data=np.column_stack([points, [0.2] * 3]))
            else:
                reading |= {"filename": f"rgb/{name}/{frame}.png", "width": 16, "height": 8}
                drive.save_image(folder / reading["filename"], frame)
            content = {"point_cloud" if name == "LIDAR" else "image": reading}
            data.append({"id": stamped(moment, name), "key": f"{name}{frame}", "datum": content})
        samples.append(
            {"id": stamped(time), "calibration_key": "k", "datum_keys": [each["key"] for each in data[-2:]]}
        )
    drive.save_json(root / SCENE, {"data": data[::-1], "samples": samples, "ontologies": {"1": "o"}})
    drive.save_json(
        folder / "ontology/o.json", {"items": [{"id": 5, "name": "WheeledSlow"}, {"name": "Car"}]}
    )
    intrinsics = [{}, {"fx": 20, "fy": 21, "cx": 7.5, "cy": 3.5}]
    extrinsics = [pose_of(pose) for pose in MOUNTINGS.values()]
    drive.save_json(
        root / CALIBRATION, {"names": [*MOUNTINGS], "intrinsics": intrinsics, "extrinsics": extrinsics}
    )
    drive.save_json(root / "ddad.json", {"scene_splits": {split: {"filenames": [SCENE]} for split in "01"}})
    return root


@pytest.fixture
def root(tmp_path):
    return save_scene(tmp_path)


@pytest.mark.parametrize("clock", [1, 10], ids=["microseconds", "DDAD's ticks"])
def test_the_drive_reads_back(tmp_path, clock):
    log = read_log(save_scene(tmp_path, clock))
    drive.assert_is_the_drive(log, 0.0)
    assert log.frame_times.tolist() == list(FRAMES) and log.cameras[0].images[1].time == 0.091
    assert log.cameras[0].lens == Lens(16, 8, 20, 21, 8, 4)
    assert (log.tracks[0].id, log.tracks[0].trajectory.times.tolist()) == ("4000000000", list(FRAMES))


@pytest.mark.parametrize("named", ["ddad.json", "000000", SCENE])
def test_any_level_may_be_named(root, named):
    assert read_log(root / named).path == root / "000000"


def test_a_scene_without_its_file_says_so(root):
    (root / SCENE).unlink()
    with pytest.raises(InputError, match=r"scene.json: the scene's file is missing"):
        read_log(root)


def test_cameras_give_the_boxes_where_there_is_no_lidar(root):
    drive.edit_json(root / SCENE, lambda scene: [sample["datum_keys"].pop(0) for sample in scene["samples"]])
    shutil.rmtree(root / "000000/point_cloud")
    drive.save_json(root / "000000/ontology/o.json", {"items": [{"name": "WheeledSlow"}]})
    log = read_log(root)
    (track,) = log.tracks
    assert (log.lidars, track.label) == ((), "wheeled_slow")
    assert_allclose(track.trajectory.at(0.1)[:2, 3] + log.origin[:2], drive.car_at(0.1)[:2, 3])


def test_lenses(root):
    def lens_with(**terms):
        drive.edit_json(root / CALIBRATION, lambda calibration: calibration["intrinsics"][1].update(terms))
        return read_log(root).cameras[0].lens

    assert lens_with(k1=0.1, k2=0.2, k3=0.3, p1=0.01).terms == (0.1, 0.2, 0.01, 0, 0.3, 0, 0, 0)
    assert lens_with(fisheye=True) == Lens(16, 8, 20, 21, 8, 4, LensModel.FISHEYE, (0.1, 0.2, 0.3, 0))
    with pytest.raises(InputError, match=r"k.json: CAMERA_01: its lens is neither"):
        lens_with(fisheye=3)


def test_a_cloud_with_named_fields_brings_its_times(root):
    fields = [("TIMESTAMP", "u8"), ("INTENSITY", "u1"), ("X", "f4"), ("Y", "f4"), ("Z", "f4")]
    np.savez(root / FIRST_SWEEP, data=np.array([(EPOCH_US - 30_000, 51, 1, 2, 3)], fields))
    assert_allclose(read_log(root).lidars[0].sweeps[0].load(), [[1, 2, 3, 0.2, -0.03]], rtol=1e-6)


def test_pickled_and_oversized_clouds_are_refused(root):
    sweep = read_log(root).lidars[0].sweeps[0]
    np.savez(sweep.path, data=np.array([[{}]]))
    with pytest.raises(InputError, match=r"0.npz: the sweep is not loaded, as it holds pickled objects"):
        sweep.load()
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 4)}
    )
    with zipfile.ZipFile(sweep.path, "w") as archive:
        archive.writestr("data.npy", header.getvalue())
    with pytest.raises(InputError, match=r"0.npz: the sweep has more than the limit of 20,000,000 points"):
        sweep.load()


@pytest.mark.parametrize("file", [SCENE, CALIBRATION, FIRST_SWEEP, "000000/bounding_box_3d/LIDAR/1.json"])
def test_a_damaged_file_reads_or_is_refused(root, file):
    drive.assert_survives_damage(root, file, rounds=40)


def test_real_boxes_hold_a_fifth_of_their_counts_of_points(shared_data):
    """The sample's sweeps have a fifth of the points that were counted."""
    log = read_log(shared_data / "logs/ddad_dgp")
    assert_allclose(log.frame_times, [0, 0.1, 0.2], atol=0.002)
    assert (len(log.cameras), len(log.tracks)) == (6, 13)
    rows = json.loads((log.path / "bounding_box_3d/LIDAR/15616458250027900.json").read_text())["annotations"]
    points = drive.map_points(log, 0)
    for track, row in zip(log.tracks, rows, strict=True):
        assert track.id == str(row["instance_id"])
        assert drive.points_in(log, track, 0.0, points) == pytest.approx(
            row["num_points"] / 5, rel=0.02, abs=10
        )
