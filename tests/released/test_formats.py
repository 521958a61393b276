"""What the first release stored opens, whole. The files in `v1` are never written again.

Their scene is that of `tests.scenes`, made smaller, and their log is the built-in street.
"""

import json
import lzma
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import Image
from pxr import Sdf
from pytest import approx

import real2sim
from real2sim import InputError, Material, SceneStage, Sensors, Weather

V1 = Path(__file__).with_name("v1")
HOME = "/drives"
"""The folder in which they say that they were written."""


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(V1, tmp_path / "v1")


def loaded(path):
    return json.loads(path.read_text(encoding="utf-8"))


def rewrite(path, pattern, new):
    text, count = re.subn(pattern, new, path.read_text(encoding="utf-8"), count=1)
    assert count
    path.write_text(text, encoding="utf-8")


def place(scene, name, time):
    """x, y, z and the heading in degrees."""
    pose = scene.actor(name).world_from_body(time)
    return approx((*pose[:3, 3], np.degrees(np.arctan2(pose[1, 0], pose[0, 0]))), abs=0.01)


def assert_holds(now, then, where=""):
    """Keys may have been added, and nothing else has changed."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}.{key}"
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == (approx(then, abs=2e-3) if isinstance(then, float) else then), where


def test_a_scene():
    scene = SceneStage.open(V1 / "scene.usdz")
    assert (scene.frame_numbers, scene.held_out_frames) == (tuple(range(20, 31)), (23, 27))
    assert scene.frame_times == approx(np.arange(11) * 0.103)
    assert [(a.name, a.label, a.instance, a.size) for a in scene.actors] == [
        ("van_0", "van", 1, (4.4, 1.8, 2.0)),
        ("car_1", "car", 2, (2.4, 1.2, 0.9)),
        ("pedestrian_2", "pedestrian", 3, (0.6, 0.6, 1.8)),
    ]
    assert place(scene, "van_0", 0.5) == (12.5, 0, 0, 0) and place(scene, "car_1", 0.5) == (14, -4, 0, 30)
    van, _, walker = scene.actors
    assert (van.material().name, van.material().zones["front"].kind) == ("van", "foam")
    assert [walker.visible(time) for time in (0.2, 0.4, 0.7)] == [False, True, False]
    assert walker.gaussians(0.618).means[0] - walker.gaussians(0.309).means[0] == approx(
        (0.1, 0, 0), abs=1e-5
    )
    assert scene.ground().heights(np.array([(5.0, 1.0)])) == approx(0, abs=1e-5)
    assert (scene.camera_names, scene.trained_camera_names) == (("front", "wide"), ("front",))
    front, wide = (scene.view(name, 0.515) for name in scene.camera_names)
    assert (front.lens.fx, front.lens.fy, front.lens.cx, front.lens.cy) == approx((60, 59, 41.25, 22.5))
    assert front.world_from_camera[:3, 2:].T.ravel() == approx((1, 0, 0, 1.545, 0, 1.6), abs=1e-6)
    assert (*front.exposure.gain, *front.exposure.bias) == approx((0.9, 0.9, 0.9, 0, 0, 0.01), abs=1e-5)
    assert (wide.lens.model, wide.lens.distortion, wide.lens.readout) == (
        "fisheye",
        (0.02, -0.006),
        (0, 0.03),
    )


def test_a_scene_looks_and_echoes_as_it_did():
    now = Sensors(V1 / "scene.usdz", device="cpu").at(0.0)
    picture, sweep = now.picture("front"), now.sweep("roof")
    # The van's colour waves make its red orange, and the road's first band reddens its grey.
    sky, van, car, road = (2, 10), (26, 41), (28, 59), (35, 20)
    colours = {sky: (138, 168, 230), van: (229, 97, 26), car: (30, 53, 224), road: (113, 91, 91)}
    for pixel, colour in colours.items():
        assert picture.rgb[pixel].tolist() == approx(colour, abs=6), pixel
    assert [picture.instance[pixel] for pixel in colours] == [0, 1, 2, 0]
    assert picture.depth[van] == approx(8, abs=0.3)
    behind = sweep.points[:, 0] < 0
    assert sweep.points[behind, 0].mean() == approx(-4, abs=0.1), "what only the LiDAR met"
    assert sweep.intensities[behind] == approx(0.75, abs=0.01)
    assert np.median(sweep.intensities[~behind & (sweep.instances == 0)]) == approx(0.25, abs=0.01)
    assert now.picture("wide").mask[:, 24].tolist() == [False] * 30 + [True] * 6


def test_an_actors_asset_is_inserted(tmp_path):
    edit = real2sim.Insert(V1 / "van.usdz", real2sim.Vector(x=20, y=2), name="guest")
    scene = SceneStage.open(real2sim.edit_scene(V1 / "scene.usdz", [edit], tmp_path / "guest.usda"))
    guest, van = scene.actor("guest"), scene.actor("van_0")
    assert (guest.label, guest.size, guest.material()) == ("van", van.size, van.material())
    assert guest.gaussians(0.0).means == approx(van.gaussians(0.0).means)
    assert place(scene, "guest", 0.0) == (20, 2, 0, 0)


def test_a_layer_of_edits():
    sensors = Sensors(V1 / "edits.usda", device="cpu")
    scene = sensors.scene
    assert {a.name: a.instance for a in scene.actors} == {"van_0": 1, "car_1": 2, "twin": 4, "guest": 5}
    assert place(scene, "van_0", 0.515) == (12.575, -1, 0, 0) and place(scene, "car_1", 0) == (16, -4, 0, 90)
    assert place(scene, "twin", 1) == (10, 3, 0, 0) and place(scene, "guest", 1) == (22, -1, 0, 0)
    twin = scene.actor("twin")
    assert (twin.material().mass, *twin.velocity(0.0)) == approx((2600, 7, 0, 0))
    assert len(scene.actor("guest").gaussians(0.0)) == len(twin.gaussians(0.0)) > 100
    (wall,) = scene.colliders(0.0)
    assert (wall.path, *wall.mesh.vertices.min(axis=0)) == approx(("/World/Walls/end", 26, -2.5, 0))
    assert sensors.at(0.0).weather == Weather(daylight=0.5, visibility=300, rain=2, wetness=0.5)
    assert_has_the_rig(sensors)


def assert_has_the_rig(sensors):
    assert (sensors.cameras, sensors.lidars) == (("nose", "mirror"), ("top",))
    nose, mirror = (sensors.scene.view(name, 0.0) for name in sensors.cameras)
    assert (nose.lens.width, nose.lens.fx, *nose.lens.readout) == approx((64, 32, 0, 0.02))
    assert nose.exposure.gain[0] == approx(2 ** (-0.5 / 2.2))
    assert mirror.lens.model == "fisheye"
    assert mirror.world_from_camera[:3, 2:].T.ravel() == approx((0, 0.75**0.5, -0.5, 0.8, 1.1, 1.1), abs=1e-6)


def test_a_rig_that_was_typed_and_one_that_was_written(tmp_path):
    assert_has_the_rig(Sensors(V1 / "scene.usdz", rig=V1 / "rig.yaml", device="cpu"))
    again = real2sim.write_rig(V1 / "written-rig.yaml", tmp_path / "written-rig.yaml").file
    recorded = real2sim.write_rig(V1 / "scene.usdz", tmp_path / "scene" / "written-rig.yaml").file
    then = yaml.safe_load((V1 / "written-rig.yaml").read_text(encoding="utf-8"))
    for file in (again, recorded):
        assert_holds(yaml.safe_load(file.read_text(encoding="utf-8")), then)


def test_a_material_preset():
    suv = real2sim.material_preset(V1 / "preset.usda")
    assert (suv.name, suv.grip, suv.zones["front"].yield_stress) == ("suv", 0.9, 123e3)


def test_a_bake_plays_is_fresh_and_is_carried_on(tmp_path):
    scene = SceneStage.open(V1 / "crash.usda")
    car = scene.actor("car_1")
    assert scene.stale_bake() is None and car.material() == Material("foam", 242, 21.7e6, 0, 160e3)
    assert place(scene, "car_1", 0.02) == (14 + 0.24 * 0.75**0.5, -3.88, 0, 30)
    assert [np.ptp(car.gaussians(time).means[:, 0]) for time in (0, 0.1)] == approx((2.4, 2.23), abs=0.02)
    later = real2sim.simulate_scene(
        V1 / "crash.usda", tmp_path / "on.usda", start=0.1, duration=0.01, cell=0.4
    )
    assert SceneStage.open(later.layer).actor("car_1").gaussians(0.11).means == approx(
        car.gaussians(0.1).means, abs=0.02
    )


def test_an_editors_bake_is_a_sublayer(copy):
    rewrite(copy / "wall.usda", r"subLayers = \[", "subLayers = [@./editor-bake.usdc@,")
    # As in a host's stage, the edits are the root, and the bake is over the scene.
    sensors = Sensors(copy / "wall.usda", device="cpu")
    (blow,) = sensors.collisions()
    assert (blow.actor, blow.time, blow.others) == ("car_1", approx(0.03), ("/World/Walls/wall",))
    assert sensors.scene.stale_bake() is None
    assert np.ptp(sensors.scene.actor("car_1").gaussians(0.05).means[:, 0]) < 2.3


def test_label_files_keep_their_names_keys_and_values(tmp_path):
    outputs = "instance", "class", "depth", "boxes", "lidar"
    options = {"frames": slice(21, 22), "cameras": ["front"], "size": (40, 24), "device": "cpu"}
    real2sim.render_scene(V1 / "crash.usda", tmp_path, outputs=outputs, **options)
    files = list((V1 / "frames").rglob("*.*"))
    assert len(files) == 10
    for then in files:
        now = tmp_path / then.relative_to(V1 / "frames")
        if then.suffix == ".json":
            new, old = loaded(now), loaded(then)
            if "classes" in old:  # More may follow, and the numbers stay.
                del new["classes"][len(old["classes"]) :]
            assert_holds(new, old, then.name)
            continue
        read = {".npy": np.load, ".png": Image.open, ".bin": lambda file: np.fromfile(file, "<f4")}[
            then.suffix
        ]
        new, old = np.array(read(now)), np.array(read(then))
        assert (new.dtype, new.shape) == (old.dtype, old.shape), then
        assert np.isclose(new.tolist(), old.tolist(), atol=0.05).mean() > 0.98, then


def test_a_road_map_as_it_was_corrected_is_driven(copy):
    shift = 'double3 xformOp:translate = (0, 0.5, 0)\nuniform token[] xformOpOrder = ["xformOp:translate"]'
    rewrite(copy / "roads.usda", r'(def BasisCurves "Route"[^{]*\{)', rf"\1\n{shift}")
    scenario = real2sim.Scenario.load(copy / "scenario.yaml").changed({"sweep": None, "duration": 0.1})
    layer = real2sim.compile_scenario(scenario, copy / "again.usda", scene=copy / "roads.usda", device="cpu")
    assert place(SceneStage.open(layer), "van_0", 0) == (9, 0.5, 0, 0)


def test_a_scenario_and_its_layer(tmp_path):
    assert_holds(
        real2sim.Scenario.load(V1 / "scenario.yaml").keys(),
        {
            "name": "The van brakes",
            "duration": 0.5,
            "actors": {"lead": {"who": ["van_0"], "do": [{"brake": {"deceleration": 6}}]}},
        },
    )
    scene = SceneStage.open(V1 / "run.usda")
    assert place(scene, "ego", 0.5) == (2, 0, 0, 0)
    assert place(scene, "van_0", 0) == (9, 0, 0, 0) and place(scene, "van_0", 0.5) == (10.21, 0, 0, 0)
    assert scene.view("front", 0.5).world_from_camera[:3, 3] == approx((2, 0, 1.6), abs=0.01)
    real2sim.render_scene(scene, tmp_path, cameras=["chase"], size=(16, 9), device="cpu")
    assert len(list(tmp_path.glob("chase/rgb/*.png"))) == 6, "its steps, and not the recorded frames"


def test_a_sweep_resumes_and_its_reports_keep_their_keys(copy):
    from pyarrow import parquet

    report = real2sim.run_scenario(copy / "scenario.yaml", copy / "sweep", workers=1, device="cpu")
    assert (report.resumed, report.passed) == (2, True)
    assert [(run.values["ego.speed"], run.min_gap) for run in report.runs] == [
        (2, approx(4.35)),
        (4, approx(3.35)),
    ]

    now, then = (loaded(folder / "sweep/report.json") for folder in (copy, V1))
    for run in then["runs"]:
        assert run.pop("command").startswith("real2sim run")
    assert_holds(now, then | {key: now[key] for key in ("resumed", "seconds") if key in then})
    now, then = (parquet.read_schema(folder / "sweep/runs.parquet") for folder in (copy, V1))
    assert set(then) <= set(now)
    now, then = (ElementTree.parse(folder / "sweep/junit.xml").iter("testcase") for folder in (copy, V1))
    assert [case.get("name") for case in now] == [case.get("name") for case in then] != []


def test_a_data_set_is_made_again_from_its_manifest(tmp_path):
    real2sim.export_dataset(V1 / "coco/manifest.json", tmp_path, scene_file=V1 / "scene.usdz")
    assert_holds(
        loaded(tmp_path / "manifest.json")["settings"], loaded(V1 / "coco/manifest.json")["settings"]
    )
    now, then = (loaded(folder / "truth/000021.json") for folder in (tmp_path, V1 / "coco"))
    assert_holds(now, {key: then[key] for key in then.keys() - {"files", "labels"}})
    now, then = (np.array(Image.open(f / "images/front/000021.jpg"), int) for f in (tmp_path, V1 / "coco"))
    assert np.abs(now - then).mean() < 4


def test_an_export_resumes(copy, caplog):
    rewrite(copy / "coco/manifest.json", r'"release": "[^"]*"', '"release": "0.0.9"')
    rewrite(copy / "coco/manifest.json", r'"digest": "[^"]*"', '"digest": null')
    for name in ("truth/000021.json", "annotations/instances.json"):
        (copy / "coco" / name).unlink()
    export = real2sim.export_dataset(copy / "coco", copy / "coco", scene_file=copy / "scene.usdz")
    assert (export.frames, export.resumed) == (2, 1) and "0.0.9 began it" in caplog.text
    now, then = (loaded(folder / "coco/annotations/instances.json") for folder in (copy, V1))
    assert now["images"] == then["images"] and now["annotations"][0] == then["annotations"][0]


def test_a_log_its_tracks_and_a_colmap_models_settings():
    log = real2sim.read_log(V1 / "log")
    (camera,), (lidar,) = log.cameras, log.lidars
    assert log.frame_times == approx((0, 0.1, 0.2)) and (camera.name, lidar.name) == ("front", "top")
    assert (camera.lens.fx, camera.lens.cx, *camera.ego_from_camera[:3, 3]) == approx(
        (50.23, 32, 0.7, 0, 1.6), 1e-4
    )
    assert camera.images[1].load()[2, 32].tolist() == [116, 164, 225]
    assert lidar.sweeps[1].load()[0, :4] == approx((6.4325, -11.1415, 0.8996, 0.1698), abs=1e-3)
    assert (len(log.tracks), *log.ego.at(0.2)[:3, 3]) == approx((15, 1.105, 0.021, 0.018), abs=1e-3)
    assert (log.tracks[0].label, log.tracks[0].size) == ("car", (4.6, 1.82, 1.45))
    assert real2sim.inspect_log(V1 / "log", tracks=V1 / "tracks.json").tracks == 1
    model = real2sim.read_log(V1 / "colmap")
    assert model.frame_times == approx((0, 0.05, 0.1))
    assert model.ego.at(0.1)[:3, 3] == approx((1.5, 0, 0), abs=1e-6)


def test_a_list_of_logs_names_the_scene_that_is_there(copy):
    rewrite(copy / "scenes/logs.json", f'"log": "{HOME}', f'"first": "{copy.resolve().as_posix()}')
    shutil.copy(copy / "scene.usdz", copy / "scenes/first.usdz")
    (result,) = real2sim.reconstruct_logs([copy / "log"], copy / "scenes")
    assert (result.scene.name, result.earlier) == ("first.usdz", True)


def resume(folder, **changes):
    """For its size, the checkpoint is packed, with its tables rounded and their moments zeroed."""
    packed = folder / "street.usdz.checkpoint.npz.xz"
    (checkpoint := packed.with_suffix("")).write_bytes(lzma.decompress(packed.read_bytes()))
    if changes:
        np.savez(checkpoint, **{**np.load(checkpoint), **changes})
    shares = []
    made = real2sim.reconstruct_scene(
        folder / "log",
        folder / "street.usdz",
        tracks=folder / "tracks.json",
        steps=8,
        gaussians=1000,
        degree=0,
        resume=True,
        device="cpu",
        progress=lambda phase, share: shares.append(share) if phase == "Training" else None,
    )
    return made, shares


def test_a_checkpoint_resumes(copy):
    made, shares = resume(copy)
    assert (made.steps, made.actors, shares[0]) == (8, ("car_0",), 7 / 8)
    scene = SceneStage.open(made.scene)
    assert scene.actor("car_0").world_from_body(0.2)[:3, 3] == approx((12.78, 0, 0.255), abs=0.1)
    drawn = Sensors(scene, device="cpu").at(0.1).picture("front", labels=False).rgb
    assert np.abs(drawn.astype(int) - real2sim.read_log(V1 / "log").cameras[0].images[1].load()).mean() < 20


def test_a_checkpoint_keeps_its_bodywork_and_fits_none_afresh(copy):
    car = SceneStage.open(resume(copy, style_0="van")[0].scene).actor("car_0")
    assert car.bodywork().style.value == "van"


READERS = {
    "edits.usda": lambda folder: SceneStage.open(folder / "edits.usda"),
    "crash.usdc": lambda folder: SceneStage.open(folder / "crash.usda"),
    "roads.usda": lambda folder: SceneStage.open(folder / "roads.usda"),
    "run.usda": lambda folder: SceneStage.open(folder / "run.usda"),
    "preset.usda": lambda folder: real2sim.material_preset(folder / "preset.usda"),
    "rig.yaml": lambda folder: real2sim.load_rig(folder / "rig.yaml"),
    "scenario.yaml": lambda folder: real2sim.Scenario.load(folder / "scenario.yaml"),
    "sweep/runs.jsonl": lambda folder: real2sim.run_scenario(folder / "scenario.yaml", folder / "sweep"),
    "coco/manifest.json": lambda folder: real2sim.export_dataset(folder / "coco", folder / "again"),
    "log/log.json": lambda folder: real2sim.read_log(folder / "log"),
    "tracks.json": lambda folder: real2sim.inspect_log(folder / "log", tracks=folder / "tracks.json"),
    "colmap/real2sim.json": lambda folder: real2sim.read_log(folder / "colmap"),
    "scenes/logs.json": lambda folder: real2sim.reconstruct_logs([folder / "log"], folder / "scenes"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_newer_version_is_refused_in_one_line(copy, name):
    if name.endswith(".usdc"):
        layer = Sdf.Layer.FindOrOpen(str(copy / name))
        layer.customLayerData = {"real2sim:formatVersion": 99}
        layer.Save()
    else:
        rewrite(copy / name, r'(?i)(version"?(?::| =) )1', r"\g<1>99")
    with pytest.raises(InputError, match=rf"^.*{Path(name).name}: .*version 99\b.*\Z"):
        READERS[name](copy)


def test_a_newer_checkpoint_is_refused_in_one_line(copy):
    with pytest.raises(InputError, match=r"^.*checkpoint\.npz: .*version 99\b.*\Z"):
        resume(copy, version=99)
