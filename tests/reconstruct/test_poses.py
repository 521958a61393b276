"""Poses, against the built-in street's true ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from real2sim.logs.read import read_log
from real2sim.reconstruct.bundle import adjust_bundle
from real2sim.reconstruct.evidence import gather_evidence
from real2sim.reconstruct.features import track_features
from real2sim.reconstruct.motion import carry_wrenches, wrenches
from real2sim.reconstruct.paths import fill_between, fit_spline, spline_poses
from real2sim.reconstruct.recording import load, select
from real2sim.scene.poses import rigid

TIMES = np.arange(40) * 0.1


def step_errors(poses, truth):
    """Metres and radians by which the motion between frames is off, as RMS."""
    off = np.linalg.inv(np.linalg.inv(truth[:-1]) @ truth[1:]) @ np.linalg.inv(poses[:-1]) @ poses[1:]
    return np.sqrt(
        [
            np.square(off[:, :3, 3]).sum(1).mean(),
            np.square(Rotation.from_matrix(off[:, :3, :3]).magnitude()).mean(),
        ]
    )


def test_bundle_adjustment_removes_most_of_the_noise_in_a_log(street_log):
    log = read_log(street_log)
    true = load(log, select(log, None, None, None, 1))
    rng = np.random.default_rng(0)
    noise = rigid(Rotation.from_rotvec(rng.normal(0, 0.003, (10, 3))), rng.normal(0, 0.04, (10, 3)))
    noisy = replace(true, logged_ego=true.logged_ego @ noise)
    adjusted = adjust_bundle(noisy, track_features(noisy, [gather_evidence(noisy, p) for p in noisy.photos]))
    assert adjusted.error_after < 0.4 * adjusted.error_before
    assert (
        step_errors(adjusted.ego, true.logged_ego) < 0.3 * step_errors(noisy.logged_ego, true.logged_ego)
    ).all()


def test_a_path_through_noisy_boxes_is_nearer_the_truth_even_across_half_a_turn():
    headings = 2.5 + 0.4 * TIMES
    turns = Rotation.from_euler("ZYX", np.column_stack([headings, 0 * TIMES + 0.05, 0 * TIMES - 0.02]))
    true = rigid(turns, 15 * np.column_stack([np.sin(headings), -np.cos(headings), 0 * TIMES]))
    spline = fit_spline(TIMES, true @ rigid(translation=np.random.default_rng(0).normal(0, 0.2, (40, 3))))
    fitted = spline_poses(spline.coefficients, *spline.basis(TIMES))
    assert np.std(fitted[:, :3, 3] - true[:, :3, 3]) < 0.12
    np.testing.assert_allclose(fitted[:, :3, :3], true[:, :3, :3], atol=1e-3)


@pytest.mark.parametrize(("speed", "parked"), [(0.0, True), (0.8, False)])
def test_a_wandering_box_is_parked_and_a_slow_walker_is_not(speed, parked):
    positions = np.random.default_rng(1).normal(0, 0.15, (40, 3)) + np.outer(TIMES, (speed, 0, 0))
    assert (len(fit_spline(TIMES, rigid(translation=positions)).coefficients) == 1) == parked


def test_unseen_frames_keep_the_logged_shake_and_lose_the_logged_jumps():
    rng = np.random.default_rng(2)
    true = rigid(Rotation.from_rotvec(rng.normal(0, 0.01, (40, 3))), np.outer(TIMES**2, (1, 0.2, 0)))
    drift = Rotation.from_rotvec(np.outer(TIMES, (0, 0, 0.002)))
    logged = rigid(
        drift * Rotation.from_matrix(true[:, :3, :3]), true[:, :3, 3] + rng.normal(0, 0.05, (40, 3))
    )
    known = np.flatnonzero(np.arange(40) % 4 != 2)
    adjusted = logged.copy()
    adjusted[known] = true[known]
    np.testing.assert_allclose(fill_between(TIMES, logged, adjusted, known), true, atol=1e-6)


def test_wrenches_are_the_gradients_of_small_motions():
    rng = np.random.default_rng(3)
    pose = rigid(Rotation.random(random_state=rng), rng.normal(size=3))
    d_matrix, d_eye = rng.normal(size=(3, 4)), rng.normal(size=3)

    def loss(camera_from_local):
        return (camera_from_local[:3] * d_matrix).sum() + np.linalg.inv(camera_from_local)[:3, 3] @ d_eye

    nudges = [rigid(Rotation.from_rotvec(step[3:]), step[:3]) for step in 1e-7 * np.eye(6)]
    local = wrenches(pose[None], np.linalg.inv(pose)[None, :3, 3], d_matrix[None], d_eye[None])
    assert local[0] == pytest.approx([(loss(pose @ n) - loss(pose)) / 1e-7 for n in nudges], abs=1e-4)
    in_camera = carry_wrenches(pose[None], local)[0]
    assert in_camera == pytest.approx([(loss(n @ pose) - loss(pose)) / 1e-7 for n in nudges], abs=1e-4)


@pytest.mark.parametrize("unseen", [2, 0, 3], ids=["between", "also the first", "also the last"])
def test_unseen_frames_lose_a_shake_that_the_cameras_never_saw(unseen):
    true = rigid(Rotation.from_rotvec(np.outer(TIMES, (0, 0, 0.1))), np.outer(TIMES, (5, 0, 0)))
    logged = true @ rigid(Rotation.from_rotvec(np.random.default_rng(4).normal(0, 0.002, (40, 3))))
    known = np.flatnonzero(np.arange(40) % 4 != unseen)
    adjusted = logged.copy()
    adjusted[known] = true[known]
    np.testing.assert_allclose(fill_between(TIMES, logged, adjusted, known), true, atol=1e-6)
