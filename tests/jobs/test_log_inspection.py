import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from real2sim import InputError, inspect_log, read_log
from real2sim.cli.main import main
from real2sim.export.log_sheets import draw_contact_sheet
from real2sim.logs.model import Track
from real2sim.scene.lenses import LensModel
from real2sim.scene.poses import Trajectory, rigid, transform_points


def test_a_sound_log_is_summarised_and_drawn(street_log, tmp_path, capsys):
    assert main(["inspect", str(street_log), "-o", str(tmp_path), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["frames"], summary["cameras"]) == (10, ["front", "front_left", "front_right"])
    assert summary["lacks"] == summary["warnings"] == []
    assert summary["sensors"]["front_left"]["heading"] == pytest.approx(52)
    assert summary["sensors"]["lidar"]["rate"] == pytest.approx(10)
    assert summary["track_details"]["0"]["travel"] == pytest.approx(0.9 * 5.5, abs=0.3)
    assert [Image.open(path).width > 1000 for path in summary["written"]] == [True, True]


def test_missing_files_are_warnings_and_a_cut_one_is_an_error(street_log, tmp_path):
    log = read_log(shutil.copytree(street_log, tmp_path / "log"))
    shutil.rmtree(log.lidars[0].sweeps[0].path.parent)
    summary = inspect_log(log.path, tmp_path)
    assert (summary.lacks, summary.sensors["lidar"].captures) == (("LiDAR",), 0)
    assert ["(10 frames do, up to 9)" in warning for warning in summary.warnings] == [True]
    image = log.cameras[2].images[7].path
    image.write_bytes(image.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"front_right.000007\.png: the image cannot be read"):
        inspect_log(log.path)


def test_found_tracks_are_saved_and_can_be_inspected_again(street_log, tmp_path):
    with pytest.raises(InputError, match="give a folder"):
        inspect_log(street_log, ignore_tracks=True)
    found = inspect_log(street_log, tmp_path, ignore_tracks=True)
    assert 3 <= found.tracks < 15
    assert inspect_log(street_log, tracks=found.written[-1]).track_details == found.track_details


@pytest.mark.parametrize("model", [LensModel.PINHOLE, LensModel.FISHEYE])
def test_a_return_and_a_box_land_on_their_pixels(street_log, tmp_path, model):
    log = read_log(street_log)
    camera, black = log.cameras[1], np.zeros((60, 120, 3), np.uint8)
    lens = replace(camera.lens.resized(120, 60), model=model, distortion=(-0.2,))
    camera = replace(camera, lens=lens, images={4: replace(camera.images[4], load=lambda: black)})
    spots = np.array([(15.0, 45.0), (100.0, 12.0)])
    point, corner = transform_points(camera.ego_from_camera, 9 * lens.rays(spots))
    pose = log.ego.at(0.4) @ rigid(translation=corner)
    speck = Track("0", "speck", (0.02, 0.02, 0.02), Trajectory(np.array([0.4]), pose[None]))
    draw_contact_sheet(
        replace(log, cameras=(camera,), tracks=(speck,)), [4], lambda _: point[None], tmp_path / "s.png"
    )

    picture = np.asarray(Image.open(tmp_path / "s.png"))[-600:]
    magenta = (picture == (255, 60, 255)).all(axis=2)
    drawn = [np.argwhere(where).mean(axis=0)[::-1] for where in (picture.any(axis=2) & ~magenta, magenta)]
    assert np.array(drawn) == pytest.approx(10 * spots, abs=2)


def test_the_kitti_drive_raises_no_doubt(kitti_drive):
    summary = inspect_log(kitti_drive)
    assert (summary.frames, summary.cameras, summary.tracks) == (50, ("image_02", "image_03"), 4)
    assert not summary.warnings
