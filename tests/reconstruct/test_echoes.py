"""Beams and echoes, learned from a log of a scene whose true echoes are known."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from real2sim import Sensors, read_log
from real2sim.jobs.lidar_scores import score_lidar
from real2sim.logs.model import Capture, DriveLog, LogLidar
from real2sim.reconstruct.echoes import with_echoes
from real2sim.scene.beams import Beams
from real2sim.scene.gaussians import joined
from real2sim.sensors.lidar.beam_finding import find_beams
from real2sim.sensors.lidar.recorded import RecordedLidar
from real2sim.stage.write import write_scene
from real2sim.support.progress import silent
from tests.scenes import FRAME_TIMES, blobs, small_scene
from tests.sensors.test_lidar import wall_at

BEAMS = Beams(tuple(np.linspace(8, -22, 24).tolist()), (0.2,) * 12 + (0.1,) * 12, 720, blind=((23, -20, 20),))
HELD_OUT = 3, 7


def scene_of(*clouds):
    scene = small_scene()
    lidar = replace(scene.lidars[0], beams=BEAMS)
    background = joined([scene.background, *clouds])
    return replace(
        scene,
        background=background,
        lidars=(lidar,),
        frame_numbers=tuple(range(11)),
        held_out_frames=HELD_OUT,
    )


def recorded(folder, scene, corrected):
    write_scene(scene, folder / "true.usdz")
    sensors, read = Sensors(folder / "true.usdz"), set()

    def load(frame):
        read.add(frame)
        sweep = sensors.at(FRAME_TIMES[frame]).sweep("roof")
        return np.c_[sweep.steady_points() if corrected else sweep.points, sweep.intensities, sweep.delays]

    sweeps = {frame: Capture(time, folder, partial(load, frame)) for frame, time in enumerate(FRAME_TIMES)}
    lidar = LogLidar("roof", scene.lidars[0].ego_from_lidar, sweeps, corrected=corrected)
    return DriveLog(Path("log"), "test", FRAME_TIMES, scene.ego, (), (lidar,), (), (0, 0, 0)), read


@pytest.mark.parametrize("corrected", [False, True])
def test_learning_clears_floaters_moves_surfaces_and_fills_in_what_no_camera_saw(tmp_path, corrected):
    wall = wall_at(25, [(0.9, 0.8, 0), (0, 0, 0)])
    wall.echoes[wall.means[:, 1] > 6, 0, 2] = 0.95
    log, read = recorded(tmp_path, scene_of(wall, wall_at(-9)), corrected)
    floaters = blobs([(8, y, 2.2) for y in np.arange(-5, 5, 0.4)], (1, 1, 1), 0.3)
    fitted = scene_of(replace(wall_at(25.12), echoes=None), floaters)
    learned = with_echoes(fitted, log, 10**6)
    assert read and not read & set(HELD_OUT)

    def scores(scene):
        write_scene(scene, tmp_path / "scene.usdz")
        return score_lidar(Sensors(tmp_path / "scene.usdz"), log, log.lidars[0], HELD_OUT, silent)

    before, after = scores(fitted), scores(learned)
    assert before.within_half_a_metre < 0.8 and after.within_half_a_metre > 0.97
    assert after.range_error < 0.01 and after.intensity_error < before.intensity_error / 2
    assert after.drop_accuracy > 0.97
    sweep = Sensors(tmp_path / "scene.usdz").at(0).sweep("roof")
    x, y, z = sweep.steady_points().T
    on_wall = (x > 24) & (z > -1.5)
    assert np.median(x[on_wall]) == pytest.approx(25, abs=0.02) and (y[on_wall] < 7).mean() > 0.97

    beams = learned.lidars[0].beams
    assert beams.elevations == pytest.approx(BEAMS.elevations, abs=0.5) and beams.steps == BEAMS.steps
    assert beams.turn_seconds == pytest.approx(0.1, abs=1e-3)
    assert beams.is_blind(BEAMS.rays)[BEAMS.is_blind(BEAMS.rays)].mean() > 0.9
    assert np.array_equal(learned.background.opacities, fitted.background.opacities)


def test_points_on_no_beams_get_an_even_table_over_their_field():
    points = np.random.default_rng(0).uniform((10, -10, -1), (20, 10, 1), (20_000, 3))
    beams, fits = find_beams([points], 0.1)
    assert not fits and len(beams.elevations) == 64
    assert beams.azimuths == pytest.approx((-45, 45), abs=1) and beams.elevations[0] == pytest.approx(
        5.3, abs=0.5
    )


def test_kittis_beams_are_the_two_blocks_of_an_hdl_64e(kitti_drive):
    log = read_log(kitti_drive)
    lidar = RecordedLidar(log, log.lidars[0], range(6))
    assert lidar.has_rings and len(lidar.beams.elevations) == 64
    assert lidar.beams.heights == pytest.approx([0.2] * 32 + [0.12] * 32, abs=0.015)
    assert 0.02 < (lidar.sweep(2).ranges == 0).mean() < 0.12
