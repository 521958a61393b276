"""Rig files, and what their cameras see."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.spatial.transform import Rotation

from real2sim import (
    CLASSES,
    InputError,
    SceneStage,
    Sensors,
    SetRig,
    edit_scene,
    load_rig,
    read_log,
    render_scene,
    synthesize_log,
    write_rig,
)
from real2sim.sensors.rig_files import SHIPPED_RIGS, rig_document
from real2sim.stage.write import write_scene
from tests.scenes import blobs, small_scene, straight_path

CAMERA = {"name": "a", "position": [0, 0, 1.5], "size": [160, 90], "fov": 70}
LIDAR = {"name": "top", "position": [0, 0, 2], "beams": 32, "steps": 90}


def rig_file(folder, *cameras, **others):
    (folder / "rig.yaml").write_text(
        yaml.safe_dump({"cameras": [CAMERA | each for each in cameras], **others})
    )
    return folder / "rig.yaml"


def test_the_shipped_rigs_are_as_described():
    suv, sedan, surround = map(load_rig, ("suv", "sedan", "surround"))
    assert [{c.ego_from_camera[2, 3] for c in rig.cameras} for rig in (suv, sedan)] == [{1.8}, {1.2}]
    assert len(surround.cameras) == 12


@pytest.mark.parametrize("name", SHIPPED_RIGS)
def test_a_rig_survives_a_stage_and_a_file(scene_file, name):
    layer = edit_scene(scene_file, [SetRig(name)], scene_file.with_name("rig.usda"))
    written = write_rig(layer, scene_file.with_name("rig.yaml"))
    ours, given = (rig_document(load_rig(each)) for each in (written.file, name))
    for camera, own in zip(ours["cameras"], given["cameras"], strict=True):
        # USD holds a lens in float32.
        assert camera.pop("focal") == pytest.approx(own.pop("focal"), abs=1e-3)
    assert ours == given


def test_a_logs_own_rig_can_be_written_out_and_sees_what_the_log_did(tmp_path):
    source = rig_file(tmp_path, {"position": [0.7, 0, 1.2]}, lidars=[LIDAR | {"steps": 360}], body="sedan")
    log = synthesize_log(tmp_path / "log", frames=3, rig=source)
    given, found = load_rig(source), load_rig(write_rig(log, tmp_path / "own.yaml").file)
    assert found.cameras[0].ego_from_camera == pytest.approx(given.cameras[0].ego_from_camera, abs=0.06)
    assert found.cameras[0].mask[-1].all() and not found.cameras[0].mask[:45].any()
    assert not read_log(log).cameras[0].images[0].load()[-1].std(axis=1).any()
    beams, true = found.lidars[0].beams, given.lidars[0].beams
    assert (beams.steps, beams.turn_seconds) == (360, 0.1)
    assert beams.elevations == pytest.approx(true.elevations[: len(beams.elevations)], abs=0.01)


@pytest.mark.parametrize(
    ("cameras", "others", "message"),
    [
        ([{"postion": 1}], {}, r"cameras\[0\].*postion.*did you mean '?position"),
        ([{}], {"lidar": []}, "lidar.*did you mean '?lidars"),
        ([{"lens": "fisheie"}], {}, r"cameras\[0\].lens.*fisheye"),
        ([{"fov": 190}], {}, r"cameras\[0\].*fov.*at most 165.*fisheye"),
        ([{"focal": 100}], {}, "either fov"),
        ([{"fov": None, "focal": 6}], {}, "focal: .* it is in pixels"),
        ([], {"lidars": [LIDAR | {"range": 100}]}, r"lidars\[0\].range: must be a list"),
        ([{"fov": 120, "distortion": [-0.9]}], {}, "distortion: folds"),
        ([{"readout": 30}], {}, "readout.*in seconds"),
        ([{"size": [0, 90]}], {}, r"cameras\[0\].size"),
        ([{}, {"name": "A"}], {}, r"cameras\[1\].name: 'A' is already"),
        ([{"name": "top"}], {"lidars": [LIDAR]}, r"lidars\[0\].name"),
        ([], {"lidars": [LIDAR | {"beams": 40}]}, "tables of 32, 64, 128"),
        ([], {"lidars": [LIDAR | {"blind": [[32, 0, 1]]}]}, "blind"),
        ([], {}, "no cameras and no lidars"),
        ([{}], {"version": 2}, "version"),
    ],
)
def test_a_bad_rig_is_refused_with_its_file_and_key(tmp_path, cameras, others, message):
    with pytest.raises(InputError, match=f"rig.yaml.*{message}"):
        load_rig(rig_file(tmp_path, *cameras, **others))


def test_a_misspelt_shipped_rig_or_weather_is_named(scene_file):
    with pytest.raises(InputError, match="did you mean 'sedan'"):
        Sensors(scene_file, rig="sedna")
    with pytest.raises(InputError, match="did you mean 'night'"):
        Sensors(scene_file, weather="nite")


def marker_pixels(folder, camera, markers, speed=0.0):
    """Where a camera at the origin, at 0.5 s, draws each of `markers`, in OpenCV's convention."""
    white = blobs(markers, (1, 1, 1), 0.04, 0.6)
    scene = replace(small_scene(()), background=white, ego=straight_path((-0.5 * speed, 0, 0), speed))
    write_scene(scene, folder / "markers.usdz")
    rig = rig_file(
        folder, {"position": [0, 0, 0], "size": [640, 480], "fov": None, "centre": [322, 236]} | camera
    )
    alpha = Sensors(folder / "markers.usdz", rig=rig).at(0.5).picture("a").alpha
    count, regions = cv2.connectedComponents((alpha > 0).astype(np.uint8))
    moments = [cv2.moments(alpha * (regions == region)) for region in range(1, count)]
    return np.array([(m["m10"] / m["m00"], m["m01"] / m["m00"]) for m in moments])


def worst_miss(drawn, expected):
    assert len(drawn) == len(expected)
    return np.linalg.norm(drawn[:, None] - expected, axis=2).min(axis=0).max()


def fan(yaws, pitches, distance=6.0):
    """Markers in the world, and in the camera's frame."""
    angles = np.stack(np.meshgrid(yaws, pitches), axis=-1).reshape(-1, 2)
    markers = Rotation.from_euler("ZY", angles, degrees=True).apply((distance, 0, 0))
    return markers, markers[:, (1, 2, 0)] * (-1, -1, 1)


def test_markers_land_where_opencv_puts_them(tmp_path):
    def matrix(focal):
        return np.array([(focal, 0, 322), (0, focal, 236), (0, 0, 1)], float)

    terms, (markers, points) = [0.02, -0.006, 0.001, -0.0002], fan((-85, -40, 3, 55, 84), (-35, 2, 40))
    drawn = marker_pixels(tmp_path, {"lens": "fisheye", "focal": 180, "distortion": terms}, markers)
    assert (
        worst_miss(
            drawn,
            cv2.fisheye.projectPoints(points[None], np.zeros(3), np.zeros(3), matrix(180), np.array(terms))[
                0
            ][0],
        )
        < 0.1
    )
    terms, (markers, points) = [-0.3, 0.1, 0.001, -0.0015, -0.01], fan((-33, -10, 15, 32), (-20, 1, 21))
    drawn = marker_pixels(tmp_path, {"focal": 450, "distortion": terms}, markers)
    assert (
        worst_miss(
            drawn, cv2.projectPoints(points, np.zeros(3), np.zeros(3), matrix(450), np.array(terms))[0][:, 0]
        )
        < 0.1
    )


def test_a_rolling_shutter_puts_markers_where_the_closed_form_does(tmp_path):
    (markers, points), speed, readout = fan((-28, -10, 15, 27), (-18, 1, 19)), 25.0, 0.03
    drawn = marker_pixels(tmp_path, {"focal": 450, "readout": readout}, markers, speed)
    # A marker is read at the t for which t = readout * (row(t) / 480 - 1 / 2), with its depth z - speed * t.
    _, y, z = points.T
    a, b = readout * (236.5 / 480 - 0.5), readout * 450 / 480 * y
    t = (z + a * speed - np.sqrt((z + a * speed) ** 2 - 4 * speed * (a * z + b))) / (2 * speed)
    expected = 450 * points[:, :2] / (z - speed * t)[:, None] + (322, 236)
    assert worst_miss(drawn, 450 * points[:, :2] / z[:, None] + (322, 236)) > 5
    assert worst_miss(drawn, expected) < 0.1


def test_exposure_and_noise_are_as_stated_and_repeat(scene_file, tmp_path):
    rig = rig_file(
        tmp_path,
        {},
        {"name": "dim", "exposure": -1},
        {"name": "b", "noise": 0.02},
        {"name": "c", "noise": 0.02},
    )
    plain, dim, noisy, other = (
        p.rgb.astype(float) for p in Sensors(scene_file, rig=rig).at(0).measure()[0].values()
    )
    assert dim.mean() / plain.mean() == pytest.approx(0.5 ** (1 / 2.2), abs=0.01)
    grey = np.abs(plain - 128) < 25
    assert (noisy - plain)[grey].std() == pytest.approx(0.02 * 255, rel=0.1)
    assert abs(np.corrcoef((noisy - plain).ravel(), (other - plain).ravel())[0, 1]) < 0.05
    assert np.array_equal(Sensors(scene_file, rig=rig).at(0).picture("b").rgb, noisy)


def test_the_bonnet_hides_what_is_behind_it_in_every_label(scene_file, tmp_path):
    sensors = Sensors(scene_file, rig=rig_file(tmp_path, {"position": [0.7, 0, 1.2]}, body="sedan"))
    picture = sensors.at(0).picture("a")
    mask = picture.mask
    assert mask[-1].all() and not mask[:60].any()
    assert picture.rgb[mask].max() < 70 and {CLASSES[each] for each in picture.classes[mask]} == {"ego"}
    for label in (picture.depth, picture.normals, picture.flow_to(sensors.at(0.1).picture("a")).visible):
        assert not label[mask].any() and label[~mask].any()


@pytest.mark.parametrize(
    "pixels", [(0, 255), (0, 1), ((255, 255, 255, 0), (255, 255, 255, 255))], ids=["grey", "labels", "clear"]
)
def test_a_drawn_mask_hides_the_same_rays_in_a_picture_of_any_shape(scene_file, tmp_path, pixels):
    Image.fromarray(np.uint8(pixels)[np.indices((30, 40))[0] // 20]).save(tmp_path / "bonnet.png")
    moment = Sensors(scene_file, rig=rig_file(tmp_path, {"size": [80, 60], "mask": "bonnet.png"})).at(0)
    for height in (60, 100, 30):
        mask = moment.picture("a", size=(80, height)).mask
        assert np.array_equal(mask, np.indices(mask.shape)[0] >= height / 2 + 10)


@pytest.mark.parametrize("pixels", [(255, 255), ((0, 0, 0, 0), (0, 0, 0, 255))], ids=["white", "clear"])
def test_a_mask_that_cannot_be_meant_is_refused(tmp_path, pixels):
    Image.fromarray(np.uint8([pixels])).save(tmp_path / "bonnet.png")
    with pytest.raises(InputError, match=r"bonnet\.png: the rig's mask must be white where"):
        load_rig(rig_file(tmp_path, {"mask": "bonnet.png"}))


def test_anchors_may_stand_under_defaults_and_a_file_is_written_out_again(tmp_path):
    text = "defaults: &d {size: 64x48, fov: 60, position: [0, 0, 1]}\ncameras: [{<<: *d, name: a}]"
    (tmp_path / "rig.yaml").write_text(text)
    (camera,) = load_rig(write_rig(tmp_path / "rig.yaml", tmp_path / "again.yaml").file).cameras
    assert (camera.name, camera.lens.width) == ("a", 64)


def test_a_rig_without_cameras_gives_sweeps_and_boxes_and_is_named_for_pictures(scene_file, tmp_path):
    options = {"rig": rig_file(tmp_path, lidars=[LIDAR]), "frames": slice(20, 21)}
    render_scene(scene_file, tmp_path / "out", outputs=["lidar", "boxes"], **options)
    assert {path.parent.name for path in tmp_path.glob("out/*/000020.*")} == {"top", "boxes"}
    with pytest.raises(InputError, match=r"rig\.yaml: has no camera"):
        render_scene(scene_file, tmp_path / "out", **options)


def test_a_size_or_a_time_that_is_no_number_is_named(scene_file):
    with pytest.raises(InputError, match="in whole pixels"):
        Sensors(scene_file).at(0).picture("front", size="64x36")
    with pytest.raises(InputError, match="time nan"):
        Sensors(scene_file).at(float("nan"))


def test_a_rig_stands_on_the_road_of_any_stage_and_leaves_it_unchanged(composer_file):
    scene = SceneStage.open(composer_file)
    view = Sensors(scene, rig="suv", weather="fog").at(1.0).picture("front", size=(64, 36)).view
    assert view.world_from_camera[:3, 3] == pytest.approx((3.55, 0, 1.8), abs=1e-3)
    assert scene.camera_names == ("front", "right") and not scene.weather().visibility


def test_render_writes_every_output_through_a_rig(scene_file, tmp_path):
    rig, out = rig_file(tmp_path, {"name": "../boxes"}, {"name": "boxes"}, lidars=[LIDAR]), tmp_path / "out"
    kinds = ["rgb", "normals", "class", "flow", "occlusion", "mask", "boxes", "lidar"]
    result = render_scene(
        scene_file, out, rig=rig, outputs=kinds, frames=slice(29, None), tile=True, harmonise=True
    )
    assert len({*result.cameras, "boxes"}) == 3 and result.videos == (out / "tiles.mp4",)
    folder, moment = out / result.cameras[1], Sensors(scene_file, rig=rig).at(0.927)
    picture, sweep = moment.picture("boxes"), moment.sweep("top")

    assert np.fromfile(out / "top/000029.bin", "<f4").reshape(-1, 4) == pytest.approx(
        np.c_[sweep.points, sweep.intensities], abs=1e-4
    )
    assert (np.load(out / "top/labels/000029.npy")["instance"] == sweep.instances).all()
    normals = cv2.imread(str(folder / "normals/000029.png"), cv2.IMREAD_UNCHANGED)[-5, 10, ::-1] / 32767.5 - 1
    assert normals == pytest.approx(picture.normals[-5, 10], abs=1e-3) and normals[1] < -0.9
    # The recording has no frame after its last.
    assert [path.name for path in (folder / "flow").iterdir()] == ["000029.npy"]
    assert np.load(folder / "flow/000029.npy")[-5, 80, 1] > 1
    boxes = json.loads((out / "boxes/000029.json").read_text())["boxes"]
    assert [(box["actor"], round(box["velocity"][0])) for box in boxes] == [("van_0", 5), ("car_1", 0)]
    seen = json.loads((folder / "boxes/000029.json").read_text())["boxes"]
    assert [tuple(box["visible"]) for box in seen] == [box.visible for box in picture.boxes]
    assert json.loads((out / "collisions.json").read_text())["collisions"] == []
