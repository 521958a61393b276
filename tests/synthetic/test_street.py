import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from real2sim.scene.cameras import Exposure, View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid, transform_points
from real2sim.support.errors import InputError
from real2sim.synthetic import plan
from real2sim.synthetic.materials import Label
from real2sim.synthetic.street import Street
from real2sim.synthetic.traffic import build_traffic

LENS = Lens(320, 180, 250, 250, 160, 90)
FORWARD = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
VIEW = View(LENS, rigid(FORWARD, (1, 0, 1.65)))


def world_points(view, depth):
    finite = np.where(np.isfinite(depth), depth, 1000)
    return transform_points(view.world_from_camera, LENS.rays(LENS.pixel_centres()) * finite[..., None])


def test_depth_and_labels_describe_the_plan(street):
    truth = street.look(VIEW, 0.0)
    assert set(np.unique(truth.classes)) == set(Label)
    assert_array_equal(np.isinf(truth.depth), truth.classes == Label.SKY)
    assert_array_equal(truth.instances > 0, np.isin(truth.classes, [Label.VEHICLE, Label.PEDESTRIAN]))
    road = world_points(VIEW, truth.depth)[truth.classes == Label.ROAD]
    assert_allclose(road[:, 2], plan.road_height(road[:, 0]), atol=1e-3)
    assert np.ptp(road[:, 2]) > 1


@pytest.mark.parametrize("time", [0.0, 1.37])
def test_actors_lie_in_their_boxes(street, time):
    truth = street.look(VIEW, time)
    points = world_points(VIEW, truth.depth)
    for number, actor in enumerate(street.actors[:4], start=1):
        local = transform_points(
            np.linalg.inv(actor.world_from_body(time)), points[truth.instances == number]
        )
        length, width, height = actor.size
        mirrors = 0.14 * (actor.label != "pedestrian")
        assert len(local) > 20
        assert (
            np.abs(local - (0, 0, height / 2)) < np.array([length, width + 2 * mirrors, height]) / 2 + 0.02
        ).all()


def test_static_surfaces_look_the_same_from_another_place(street):
    other = View(LENS, rigid(FORWARD, (1.4, 0.5, 1.7)))
    here, there = street.look(VIEW, 0.0), street.look(other, 0.0)
    in_other = transform_points(np.linalg.inv(other.world_from_camera), world_points(VIEW, here.depth))
    sources = (LENS.project(in_other) - 0.5).astype(np.float32)
    same_point = np.abs(cv2.remap(there.depth, sources, None, cv2.INTER_LINEAR) - in_other[..., 2]) < 0.05
    error = np.abs(cv2.remap(there.picture, sources, None, cv2.INTER_LINEAR) - here.picture.astype(float))
    road = same_point & (here.classes == Label.ROAD)
    assert road.sum() > 10_000
    assert np.median(error[road]) <= 1


def test_the_picture_is_close_to_one_of_sixteen_times_the_pixels(street):
    fine = street.look(View(LENS.resized(1280, 720), VIEW.world_from_camera), 0.0).picture
    error = cv2.resize(fine, (320, 180), interpolation=cv2.INTER_AREA) - street.look(
        VIEW, 0.0
    ).picture.astype(float)
    assert 20 * np.log10(255 / np.sqrt(np.mean(error**2))) > 30


def test_the_picture_is_the_same_on_any_number_of_threads(street, monkeypatch):
    pictures = []
    for threads in ("1", "5"):
        monkeypatch.setenv("REAL2SIM_THREADS", threads)
        pictures.append(street.look(VIEW, 0.5).picture)
    assert_array_equal(*pictures)


def test_exposure_scales_the_picture(street):
    dim = View(LENS, VIEW.world_from_camera, Exposure((0.5, 1, 1), (0, 0, -0.1)))
    expected = (street.look(VIEW, 0.0).picture * (0.5, 1, 1) - (0, 0, 25.5)).clip(0)
    assert_allclose(street.look(dim, 0.0).picture, expected, atol=1)


def test_a_removed_car_takes_its_shadow_and_nothing_else(street):
    before, after = street.look(VIEW, 0.0), Street(0, without=["0"]).look(VIEW, 0.0)
    car = before.instances == 1
    assert (after.depth[car] > before.depth[car]).all()
    assert_array_equal(after.depth[~car], before.depth[~car])
    brighter = after.picture.sum(axis=-1, dtype=int) - before.picture.sum(axis=-1, dtype=int) > 60
    assert (brighter & (before.classes == Label.ROAD)).sum() > 100
    assert_array_equal(after.picture[:60], before.picture[:60])


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="seed -1"):
        Street(-1)
    with pytest.raises(InputError, match="no actor named 'lead'"):
        Street(0, without=["lead"])


@pytest.mark.parametrize("seed", range(5))
def test_every_seed_is_fit_for_a_crash(seed):
    ego, actors = build_traffic(np.random.default_rng(seed))
    for time in np.linspace(0, 9.9, 12):
        lead, *others = (actor.world_from_body(time)[:2, 3] for actor in actors)
        assert 9 < lead[0] - ego(time)[0, 3] < 14 and lead[1] == 0
        assert min(abs(y) for _, y in others) > 3
    speeds = [actor.world_from_body(1)[0, 3] - actor.world_from_body(0)[0, 3] for actor in actors]
    assert speeds[0] > 5 and speeds[1] > 3 and speeds[2] < -5 and speeds.count(0) >= 6
