"""Markers through real lenses and shutters, and pictures at other sizes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from real2sim.render.cpu.forward import CpuRenderer
from real2sim.scene.cameras import View, travel_of
from real2sim.scene.lenses import Lens, LensModel
from real2sim.scene.poses import rigid, transform_points
from real2sim.scene.snapshot import Placed, Snapshot
from tests.render.cases import blob, cloud, shaken

LENS = Lens(320, 240, 200.0, 200.0, 160.0, 120.0)


def drawn_at(part, view):
    weights = CpuRenderer().render(Snapshot((part,)), view, labels=True).alpha
    return np.average(view.lens.pixel_centres().reshape(-1, 2), axis=0, weights=weights.ravel())


def test_a_200_degree_fisheye_shows_a_marker_95_degrees_off_its_axis():
    focal, angle = 160 / np.radians(100), np.radians(95)
    lens = replace(LENS, fx=focal, fy=focal, model=LensModel.FISHEYE)
    marker = Placed(blob((5 * np.sin(angle), 0, 5 * np.cos(angle)), (0.06,) * 3))
    assert drawn_at(marker, View(lens, np.eye(4))) == pytest.approx((160 + focal * angle, 120), abs=0.05)
    depth = CpuRenderer().render(Snapshot((marker,)), View(lens, np.eye(4)), labels=True).depth
    assert depth.max() == pytest.approx(5, rel=1e-4)


@pytest.mark.parametrize("readout", [(0.0, 0.04), (0.0, -0.04), (0.04, 0.0)])
def test_a_rolling_shutter_meets_a_moving_marker_where_a_shaken_camera_then_sees_it(readout):
    lens, place, velocity = replace(LENS, readout=readout), np.array([2.0, 1.6, 4.0]), np.array([-9.0, 0, 3])
    twist = np.zeros((4, 4))
    twist[:3, 3] = velocity

    def seen(time):
        return lens.project(transform_points(np.linalg.inv(shaken(time)), place + velocity * time))

    expected = seen(brentq(lambda time: lens.delays(seen(time)) - time, -0.03, 0.03))
    assert np.linalg.norm(expected - seen(0.0)) > 5
    view = View(lens, np.eye(4), travel=travel_of(lens, 0.0, shaken))
    assert drawn_at(Placed(blob(place, (0.03,) * 3), twist=twist), view) == pytest.approx(expected, abs=0.1)


def test_what_rushes_past_under_a_rolling_camera_stays_out_of_its_picture():
    lens = replace(LENS, readout=(0.0, 0.04))
    road = tuple(Placed(blob((0, 1.6, z), (0.1, 0.001, 0.15))) for z in np.linspace(0, 1.5, 61))
    travel = travel_of(lens, 0.0, lambda time: rigid(Rotation.identity(), (0, 0, 12 * time)))
    assert CpuRenderer().render(Snapshot(road), View(lens, np.eye(4), travel=travel)).rgb[:200].max() == 0


@pytest.mark.parametrize("scale", [0.25, 3])
def test_fine_gaussians_keep_their_look_at_other_sizes(scale):
    dust = cloud(np.random.default_rng(0), 3000, 0, spread=(4, 3, 0.5), size=0.006)
    place = np.eye(4)
    place[2, 3] = 5

    def brightness(lens, *pixel_angles):
        picture = CpuRenderer().render(
            Snapshot((Placed(dust, place, pixel_angles=pixel_angles),)), View(lens, np.eye(4))
        )
        return cv2.mean(picture.rgb)[1]

    other, recorded = LENS.downscaled(1 / scale), brightness(LENS, 0, 0)
    own = LENS.pixel_angle
    assert brightness(LENS, own, own) == pytest.approx(recorded, rel=1e-4)
    # Spread thin, the fringes of the faintest fall under the least alpha that is drawn.
    assert brightness(other, own, own) == pytest.approx(recorded, rel=0.1)
    assert brightness(other, 0, 0) != pytest.approx(recorded, rel=0.5)
    # A second camera of that size drew them with no filter, as a host without our attributes does.
    assert brightness(other, *sorted([own, other.pixel_angle])) == brightness(other, 0, 0)
