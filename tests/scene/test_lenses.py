"""Lenses against OpenCV and closed forms."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from real2sim.scene.lenses import Lens, LensModel

PLAIN = Lens(640, 400, 420.0, 425.0, 322.0, 197.0)
DISTORTED = replace(PLAIN, distortion=(-0.28, 0.09, 0.002, -0.003, -0.01, 0.04, 0.01, 0.002))
FISHEYE = replace(PLAIN, fx=180.0, fy=181.0, model=LensModel.FISHEYE, distortion=(0.03, -0.01, 0.002, -2e-4))
FTHETA = replace(PLAIN, fx=300.0, fy=300.0, model=LensModel.FTHETA, distortion=(0.02, -0.05, 0.01))
POINTS = np.random.default_rng(0).uniform((-3, -2, 4), (3, 2, 9), (200, 3))


@pytest.mark.parametrize("lens", [DISTORTED, FISHEYE], ids=["distorted", "fisheye"])
def test_projection_is_opencvs(lens):
    matrix, still = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]), np.zeros(3)
    project = cv2.fisheye.projectPoints if lens.angular else cv2.projectPoints
    expected = project(POINTS[:, None], still, still, matrix, np.array(lens.distortion))[0][:, 0]
    assert lens.project(POINTS) == pytest.approx(expected, abs=1e-6)


def test_an_f_theta_radius_is_its_polynomial():
    across = FTHETA.project(np.array([np.sin(0.9), 0, np.cos(0.9)]))[0] - FTHETA.cx
    assert across == pytest.approx(300 * (0.9 + 0.02 * 0.9**2 - 0.05 * 0.9**3 + 0.01 * 0.9**4))


@pytest.mark.parametrize("lens", [PLAIN, DISTORTED, FISHEYE, FTHETA])
def test_every_pixels_ray_comes_back_to_it_at_depth_one(lens):
    positions = lens.pixel_centres()[::7, ::9]
    rays = lens.rays(positions)
    assert lens.depths(rays) == pytest.approx(1)
    assert lens.project(3 * rays) == pytest.approx(positions, abs=2e-3)


def test_a_point_just_behind_a_distorted_pinhole_does_not_overflow():
    with np.errstate(over="raise"):
        assert np.isfinite(DISTORTED.project(np.float32([(40, 3, -1e-6), (40, 3, 1e-6)]))).all()


def test_a_calibration_that_folds_brings_nothing_back_into_the_picture():
    lens = replace(PLAIN, distortion=(-0.2,))
    tangents = np.linspace(0, 6, 500)
    across = lens.project(np.column_stack([tangents, 0 * tangents, 1 + 0 * tangents]))[:, 0]
    assert (np.diff(across) > 0).all()
