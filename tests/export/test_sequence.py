import dataclasses
import json

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pxr import Gf, Usd, UsdGeom

from real2sim import SetRig, edit_scene, export_dataset
from real2sim.export.sequence import render_scene
from real2sim.export.timeline import plan_timeline
from real2sim.stage.layers import new_layer
from real2sim.stage.read import SceneStage
from real2sim.stage.schema import BAKE_KEY
from real2sim.stage.write import write_scene
from real2sim.support.errors import InputError
from tests.scenes import FRAME_NUMBERS, FRAME_TIMES, LENS, small_scene

FIRST = slice(20, 21)
VAN_PIXEL = (50, 83)
"""Row and column of the van's back in the front camera's first frame."""


def picture(folder, kind="rgb", camera="front", number=20):
    return np.asarray(Image.open(folder / camera / kind / f"{number:06d}.png"))


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_by_default_every_recorded_frame_of_the_rig_is_rendered_under_its_number(scene_file, tmp_path):
    result = render_scene(scene_file, tmp_path / "out")
    assert files(result.folder) == [
        f"{name}/rgb/{n:06d}.png" for name in ("front", "right") for n in FRAME_NUMBERS
    ]
    assert picture(result.folder).shape == (LENS.height, LENS.width, 3)
    assert_allclose(picture(result.folder)[VAN_PIXEL], np.multiply((0.9, 0.1, 0.1), 255), atol=3)


def test_depth_instances_and_alpha_describe_the_same_picture(scene_file, tmp_path):
    render_scene(
        scene_file, tmp_path, frames=FIRST, cameras=["front"], outputs=["depth", "instance", "alpha"]
    )
    depth = np.load(tmp_path / "front/depth/000020.npy")
    instance, alpha = picture(tmp_path, "instance"), picture(tmp_path, "alpha")
    assert (depth.dtype, instance.dtype, alpha.dtype) == (np.float32, np.uint16, np.uint8)
    assert depth[VAN_PIXEL] == pytest.approx(10 - 4.4 / 2, abs=0.4), "a little shows through the shell"
    assert (instance[VAN_PIXEL], alpha[VAN_PIXEL]) == (1, 255)
    assert (depth[0, 0], instance[0, 0], alpha[0, 0]) == (0, 0, 0)
    legend = json.loads((tmp_path / "instances.json").read_text())
    assert (legend["version"], legend["instances"]["1"]) == (1, {"actor": "van_0", "label": "van"})


def test_a_change_made_with_usd_alone_shows_in_the_render(scene_file, tmp_path):
    stage = Usd.Stage.CreateNew(str(tmp_path / "moved.usda"))
    stage.GetRootLayer().subLayerPaths.append("./scene.usdz")
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    translate = stage.GetAttributeAtPath("/World/Actors/van_0.xformOp:translate")
    translate.Set(translate.Get() + Gf.Vec3d(0, 3, 0))
    stage.Save()
    left_edges = []
    for name in ("scene.usdz", "moved.usda"):
        render_scene(tmp_path / name, tmp_path / "out", frames=FIRST, outputs=["instance"])
        left_edges.append(np.flatnonzero(picture(tmp_path / "out", "instance")[VAN_PIXEL[0]] == 1).min())
    assert left_edges[0] - left_edges[1] == pytest.approx(LENS.fx * 3 / 7.8, abs=2)


def test_a_y_up_centimetre_stage_gives_the_same_picture(scene_file, composer_file, tmp_path):
    for path in (scene_file, composer_file):
        render_scene(path, tmp_path / path.stem, frames=slice(24, 25), cameras=["front"])
    ours, theirs = (picture(tmp_path / name, number=24).astype(int) for name in ("scene", "composer"))
    # Gaussians on a grid tie in depth, and rounding may order them either way.
    assert np.abs(ours - theirs).mean() < 0.2


def test_any_camera_makes_a_slow_motion_video_past_the_logs_end(scene_file, tmp_path):
    with new_layer(SceneStage.open(scene_file), tmp_path / "shot.usda") as draft:
        UsdGeom.Camera.Define(draft.stage, "/World/Drone").AddTranslateOp().Set((15, 0, 30))
    options = {"start": 1.0, "duration": 0.5, "fps": 10, "slow_motion": 2, "size": (65, 49), "video": True}
    result = render_scene(
        tmp_path / "shot.usda", tmp_path / "out", cameras=["/World/Drone"], outputs=(), **options
    )
    assert files(result.folder) == ["Drone.mp4"]
    with av.open(result.videos[0]) as video:
        assert video.duration == 1_000_000
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(frames) == result.frames == 10
    assert_allclose(frames[-1][24, 32], np.multiply((0.9, 0.1, 0.1), 255), atol=12)


def test_a_cameras_name_cannot_lead_out_of_the_folder(tmp_path):
    plain = small_scene()
    cameras = tuple(
        dataclasses.replace(plain.cameras[0], name=name) for name in ("../up", "..", "cam-0", "CAM-0")
    )
    write_scene(dataclasses.replace(plain, cameras=cameras), tmp_path / "scene.usdz")
    result = render_scene(tmp_path / "scene.usdz", tmp_path / "out", frames=FIRST)
    assert result.cameras == ("___up", "__", "cam-0", "CAM_0")
    assert len(files(result.folder)) == 4


def test_ctrl_c_keeps_finished_images_and_leaves_no_broken_file(scene_file, tmp_path):
    def interrupt(phase, fraction):
        if phase == "Rendering" and fraction > 0.25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        render_scene(scene_file, tmp_path / "out", cameras=["front"], video=True, progress=interrupt)
    assert files(tmp_path / "out") == [".unfinished", *(f"front/rgb/{n:06d}.png" for n in (20, 21, 22))]


def test_a_stale_bake_is_rendered_with_a_warning(scene_file, tmp_path, caplog):
    with new_layer(SceneStage.open(scene_file), tmp_path / "bake.usda") as draft:
        draft.layer.customLayerData = {BAKE_KEY: True}
        draft.stage.GetAttributeAtPath("/World/Actors/van_0.xformOp:translate").Set((9, 0, 0))
    render_scene(tmp_path / "bake.usda", tmp_path / "out", frames=FIRST)
    assert "bake.usda is stale" in caplog.text


@pytest.mark.parametrize(
    ("options", "numbers", "times", "fps"),
    [
        ({"frames": slice(28, None)}, (28, 29, 30), FRAME_TIMES[8:], 1 / 0.103),
        ({"fps": 2}, (0, 1, 2), (0, 0.5, 1), 2),
        ({"start": 5, "duration": 0.1}, (0, 1, 2), 5 + np.arange(3) / 30, 30),
        ({"frames": slice(21, 23), "fps": 5, "slow_motion": 4}, (0, 1, 2), (0.103, 0.153, 0.203), 5),
    ],
)
def test_timelines(scene_file, options, numbers, times, fps):
    timeline = plan_timeline(SceneStage.open(scene_file), **options)
    assert_array_equal(timeline.numbers, numbers)
    assert_allclose(timeline.times, times)
    assert timeline.fps == pytest.approx(fps)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": slice(0, 20)}, "has frames 20:31"),
        ({"frames": FIRST, "start": 0}, "not both"),
        ({"cameras": ["front", "rear"]}, "no camera named 'rear'"),
        ({"outputs": ["normal"]}, "output 'normal'.*did you mean normals"),
        ({"outputs": []}, "nothing to write"),
        ({"size": (0, 10)}, "size 0x10"),
        ({"fps": float("nan")}, "--fps nan"),
        ({"slow_motion": 0}, "--slow-motion 0"),
        ({"start": 2}, "ends at 1.03 s"),
        ({"duration": -1}, "--duration -1"),
        ({"duration": 1e6}, "over the limit"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(scene_file, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        render_scene(scene_file, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_bare_string_is_one_name(scene_file, tmp_path):
    render_scene(scene_file, tmp_path / "out", frames=FIRST, cameras="front", outputs="depth")
    assert files(tmp_path / "out") == ["front/depth/000020.npy"]


def stopped_render(scene_file, folder, **options):
    def stop(phase, share):
        if phase == "Rendering" and share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        render_scene(scene_file, folder, progress=stop, **options)


@pytest.mark.parametrize("extra", [{"rig": "sedan", "weather": "rain"}, {"harmonise": True}])
def test_a_stopped_render_goes_on_to_the_same_files_and_video(scene_file, tmp_path, extra):
    options = {"outputs": ["rgb", "flow", "boxes"], "video": True, "duration": 0.4, "size": (48, 32), **extra}
    options |= {"cameras": ["front"]}
    whole = render_scene(scene_file, tmp_path / "whole", **options)
    stopped_render(scene_file, tmp_path / "parts", **options)
    again = render_scene(scene_file, tmp_path / "parts", **options)
    assert (whole.resumed, again.resumed) == (0, 7)
    assert files(again.folder) == files(whole.folder)
    for name in files(whole.folder):
        assert (again.folder / name).read_bytes() == (whole.folder / name).read_bytes(), name


def test_frames_of_other_settings_or_an_older_scene_are_not_resumed_from(scene_file, tmp_path):
    out = tmp_path / "out"
    render_scene(scene_file, out, size=(32, 32))
    stopped_render(scene_file, out)
    assert 0 < render_scene(scene_file, out).resumed < len(FRAME_NUMBERS) - 1
    assert {picture(out, number=number).shape[0] for number in FRAME_NUMBERS} == {LENS.height}
    stopped_render(scene_file, out, weather="fog")
    assert render_scene(scene_file, out, weather="night").resumed == 0
    stopped_render(scene_file, out)
    write_scene(small_scene([]), scene_file)
    assert render_scene(scene_file, out).resumed == 0


def test_warnings_name_a_camera_that_looks_at_nothing_and_frames_that_are_left_over(tmp_path, caplog):
    scene, rig = small_scene(), tmp_path / "rig.yaml"
    half_seen = np.tile(np.abs(np.arange(16) - 7.5) < 4, (8, 1))
    write_scene(
        dataclasses.replace(scene, sky=dataclasses.replace(scene.sky, seen=half_seen)), tmp_path / "s.usdz"
    )
    cameras = (
        f"- {{name: {n}, position: [0, 0, 2], yaw: {yaw}, size: [32, 18], fov: 60}}"
        for n, yaw in (("ahead", 0), ("back", 180))
    )
    rig.write_text("\n".join(["cameras:", *cameras]))
    render_scene(tmp_path / "s.usdz", tmp_path / "out", rig=rig, duration=0.1)
    assert "what back sees was never recorded" in caplog.text and len(caplog.messages) == 1
    render_scene(tmp_path / "s.usdz", tmp_path / "out", rig=rig, duration=0.05)
    assert "keeps the frames after 1 from an earlier render" in caplog.text

    caplog.clear()
    layer = edit_scene(tmp_path / "s.usdz", [SetRig(rig)], tmp_path / "rigged.usda")
    export_dataset(layer, tmp_path / "data", format="coco", duration=0.1)
    assert [message for message in caplog.messages if "never recorded" in message and "back" in message]
