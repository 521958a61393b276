"""Rays through Gaussians against a plain sum over all of them, and sweeps against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from real2sim import Duplicate, Insert, Move, Remove, SceneStage, Sensors, Vector, Weather, edit_scene
from real2sim.compute.devices import start_warp
from real2sim.scene.beams import BeamRays, Beams
from real2sim.scene.gaussians import UNKNOWN_ECHO
from real2sim.scene.poses import along_path, rigid, transform_points
from real2sim.scene.rigs import Rig, RigLidar
from real2sim.scene.snapshot import Placed
from real2sim.scene.unseen import unseen_surfaces
from real2sim.scene.vehicles.bodywork import Style
from real2sim.sensors.lidar.casting import KEPT, MAX_ALPHA, MIN_ALPHA, PATH_SHARES, WINDOW, beam_traits
from real2sim.sensors.lidar.cpu import CpuCaster
from real2sim.stage.write import write_scene
from tests.assets.models import boxes
from tests.scenes import FRAME_TIMES, blobs, box_actor, random_gaussians, small_scene, straight_path

STILL = np.tile(np.eye(4), (len(PATH_SHARES), 1, 1))
REACH = 0.5, 100.0


@pytest.fixture(params=["cpu", "warp on the cpu", "cuda"])
def caster(request):
    if request.param == "cpu":
        return CpuCaster()
    if not start_warp().is_cuda_available() and request.param == "cuda":
        pytest.skip("no CUDA device")
    from real2sim.sensors.lidar.cuda import WarpCaster

    return WarpCaster(request.param.split()[-1])


def plain_cast(parts, path, rays):
    """Range, intensity and part of each ray, from every Gaussian."""
    starts = along_path(path, rays.span, rays.origins, rays.delays)
    headings = along_path(path, rays.span, rays.origins + rays.directions, rays.delays) - starts
    found = []
    for start, heading, delay in zip(starts, headings, rays.delays, strict=True):
        met = []
        for index, part in enumerate(parts):
            cloud, traits = part.gaussians, beam_traits(part.gaussians)
            back = np.linalg.inv(part.world_from_local) @ (np.eye(4) - delay * part.twist)
            whitening = np.linalg.inv(cloud.axes())
            a = np.einsum("nij,nj->ni", whitening, cloud.means - transform_points(back, start))
            b = whitening @ (back[:3, :3] @ heading)
            t = (a * b).sum(axis=1) / (b * b).sum(axis=1)
            alpha = traits[:, 0].clip(max=MAX_ALPHA) * np.exp(
                -0.5 * np.square(a - t[:, None] * b).sum(axis=1)
            )
            rows = np.column_stack([t, alpha, traits[:, 1], np.full(len(t), index)])
            met += rows[(alpha > MIN_ALPHA) & (t > REACH[0])].tolist()
        t, alpha, intensity, owner = np.reshape(sorted(met)[:KEPT], (-1, 4)).T
        left = np.cumprod(1 - alpha)
        if not (left < 0.5).any():
            found.append((0, 0, 0))
            continue
        stop = np.argmax(left < 0.5)
        near = (np.abs(t - t[stop]) < WINDOW[0] + WINDOW[1] * t[stop]) & (owner == owner[stop])
        weights = near * alpha * np.append(1, left[:-1])
        found.append((np.average(t, weights=weights), np.average(intensity, weights=weights), owner[stop]))
    return np.array(found).T


def test_hits_are_those_of_a_plain_sum_over_moving_sheared_parts_far_from_the_origin(caster):
    random, far = np.random.default_rng(1), rigid(translation=(5e5, 4e6, 0))
    twist = np.zeros((4, 4))
    twist[:3, 3] = 3, -8, 1
    shear = np.eye(4) + 0.3 * np.eye(4, k=1)
    parts = [
        Placed(random_gaussians(700), far @ rigid(translation=(6, 0, 0)), twist=0 * twist),
        Placed(random_gaussians(45, seed=2), far @ rigid(translation=(3, 1, 0)) @ shear, twist=twist),
        Placed(blobs([(0, 0, 0)], (1, 1, 1), opacity=0.01), far, twist=0 * twist),
    ]
    path = far @ rigid(
        Rotation.from_euler("z", 0.05 * PATH_SHARES[:, None]), np.outer(PATH_SHARES, (0.5, 0, 0))
    )
    directions = random.normal((1, 0, 0), 0.3, (300, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    rays = BeamRays(
        random.normal(0, 0.1, (300, 3)), directions, random.uniform(-0.05, 0.05, 300), np.arange(300)
    )
    hits, (ranges, intensities, owners) = caster.cast(parts, path, rays, REACH), plain_cast(parts, path, rays)
    assert 0.2 < (ranges > 0).mean() < 0.9 and (owners == 1).sum() > 10
    assert hits.ranges == pytest.approx(ranges, abs=2e-3)
    assert hits.intensities == pytest.approx(intensities, abs=2e-3)
    assert (hits.parts == owners).all()


def test_nothing_to_meet_and_nothing_to_fire(caster):
    rays = Beams(steps=8).rays
    assert not caster.cast([], STILL, rays, REACH).ranges.any()
    assert not len(caster.cast([Placed(random_gaussians(5))], STILL, rays.select(slice(0)), REACH).ranges)


def test_a_car_on_the_seam_gives_the_same_ranges_swept_whole_and_in_halves(caster):
    twist = np.zeros((4, 4))
    twist[1, 3] = 10
    car = box_actor("car", "0", (4, 2, 1.5), None).gaussians
    parts = [Placed(car, rigid(translation=(-8, 0, -1)), twist=twist)]
    whole, *halves = (
        Beams(steps=360, azimuths=span).rays for span in ((-180, 180), (-180, 0), (0, 180), (90, 270))
    )

    def by_ray(rays):
        keys = map(tuple, np.column_stack([rays.rings, rays.delays.round(9)]))
        return dict(zip(keys, caster.cast(parts, STILL, rays, REACH).ranges, strict=True))

    expected = by_ray(whole)
    for half in map(by_ray, halves):
        assert np.count_nonzero(list(half.values())) > 50
        assert list(half.values()) == pytest.approx([expected[key] for key in half], abs=1e-4)


def wall_at(x, echo=UNKNOWN_ECHO):
    y, z = np.meshgrid(np.arange(-12, 12, 0.25), np.arange(0, 8, 0.25))
    wall = blobs(np.column_stack([np.full(y.size, x), y.ravel(), z.ravel()]), (0.5, 0.5, 0.5))
    wall.scales[:] = 0.001, 0.25, 0.25
    return replace(wall, echoes=np.tile(np.float32(echo), (len(wall), 1, 1)))


def sensors_on(folder, beams=None, body=None, weather=None, seed=0, height=1.9, **changes):
    write_scene(replace(small_scene(changes.pop("actors", ())), **changes), folder / "scene.usdz")
    rig = Rig((), (RigLidar("top", rigid(translation=(0, 0, height)), beams or Beams(steps=360)),), body)
    return Sensors(folder / "scene.usdz", rig=rig, weather=weather, seed=seed)


@pytest.mark.parametrize("turn", [0.1, -0.1])
@pytest.mark.parametrize("time", [0.0, 0.5])
def test_each_point_is_measured_from_where_the_sensor_is_at_its_own_time(tmp_path, turn, time):
    beams = Beams((0.0, 5.0), (0.2, 0.1), 360, (-30, 30), turn)
    sweep = (
        sensors_on(tmp_path, beams, background=wall_at(15), ego=straight_path((0, 0, 0), 10))
        .at(time)
        .sweep("top")
    )
    x, y, z = sweep.points.T
    assert len(x) == 120
    assert sweep.delays == pytest.approx(turn * np.arctan2(y, x) / (2 * np.pi), abs=1e-6)
    assert x == pytest.approx(15 - 10 * (time + sweep.delays), abs=2e-3)
    assert z == pytest.approx(
        np.where(sweep.rings, 0.1 + np.tan(np.radians(5)) * np.hypot(x, y), 0.2), abs=1e-4
    )
    assert transform_points(sweep.world_from_lidar, sweep.steady_points())[:, 0] == pytest.approx(
        15, abs=2e-3
    )


def test_stored_echoes_move_brighten_drop_and_let_through(tmp_path):
    def sweep(echo, **changes):
        return (
            sensors_on(
                tmp_path,
                Beams((0.0,), azimuths=(-9, 9), turn_seconds=0),
                background=wall_at(20, echo),
                **changes,
            )
            .at(0)
            .sweep("top")
        )

    learned = sweep([(0.9, 0.8, 0), (0.25, 0, 0)])
    assert learned.points[:, 0] == pytest.approx(20.25, abs=2e-3)
    assert learned.intensities == pytest.approx(0.8, abs=1e-3)
    assert not len(sweep([(0.9, 0.8, 0.9), (0, 0, 0)]).points)
    assert 0.2 < len(sweep([(0.9, 0.8, 0.5), (0, 0, 0)]).points) / len(learned.points) < 0.8
    behind = wall_at(25, [(0.9, 0.3, 0), (0, 0, 0)])
    normals = np.tile((-1.0, 0, 0), (len(behind), 1))
    unseen = unseen_surfaces(behind.means, normals, np.full(len(behind), 0.25), behind.echoes)
    assert sweep([(0, 0.8, 0), (0, 0, 0)], unseen=unseen).points[:, 0] == pytest.approx(25, abs=0.01)
    assert len(SceneStage.open(tmp_path / "scene.usdz").snapshot(0).parts) == 1


def test_edited_actors_show_under_their_own_numbers(scene_file):
    edits = [Duplicate("car_1", Vector(left=8)), Move("car_1", Vector(forward=3)), Remove("van_0")]
    moment = Sensors(edit_scene(scene_file, edits, scene_file.with_name("edits.usda"))).at(0.1)
    sweep = moment.sweep("roof")
    assert set(sweep.instances) == {0, *(box.instance for box in moment.boxes)} and len(moment.boxes) == 2
    for box in moment.boxes:
        pose = np.linalg.inv(box.world_from_box) @ sweep.world_from_lidar
        local = transform_points(pose, sweep.steady_points()[sweep.instances == box.instance])
        assert (np.abs(local - (0, 0, box.size[2] / 2)) < np.divide(box.size, 2) + 0.3).all()


def test_an_inserted_mesh_stops_beams_at_its_face(scene_file):
    crate = boxes(scene_file.with_name("crate.glb"), [(0, 0, 0), (1, 1, 1)])
    layer = edit_scene(scene_file, [Insert(crate, Vector(x=-8))], scene_file.with_name("crate.usda"))
    moment = Sensors(layer).at(0.1)
    sweep, (box,) = moment.sweep("roof"), (box for box in moment.boxes if box.actor == "crate")
    points = transform_points(sweep.world_from_lidar, sweep.steady_points()[sweep.instances == box.instance])
    face = points[(points[:, 2] < 0.9) & (np.abs(points[:, 1]) < 0.45)]
    assert len(face) > 100 and face[:, 0] == pytest.approx(-7.5, abs=0.01)


def test_a_fast_actor_is_met_where_it_is_as_the_beam_passes(tmp_path):
    truck = replace(
        box_actor("truck", "0", (1, 24, 8), straight_path((30, 0, 0), 20, 180)), gaussians=wall_at(0)
    )
    beams = Beams((0.0,), azimuths=(-20, 20))
    sweep = sensors_on(tmp_path, beams, actors=[truck], ego=straight_path((0, 0, 0))).at(0.5).sweep("top")
    assert np.ptp(sweep.points[:, 0]) > 0.2
    assert sweep.points[:, 0] == pytest.approx(20 - 20 * sweep.delays, abs=2e-3)


def test_fog_shortens_the_range_and_rain_darkens_the_road(tmp_path):
    def returns(x, weather):
        beams = Beams((1.0, 2.0), azimuths=(-5, 5), steps=8000)
        sweep = sensors_on(tmp_path, beams, weather=weather, background=wall_at(x)).at(0).sweep("top")
        return sweep.points[:, 0] > x - 1, sweep.intensities

    assert returns(60, None)[0].sum() > 440 and returns(60, "rain")[0].sum() > 440
    on_wall, _ = returns(60, "fog")
    assert not on_wall.any() and 0 < len(on_wall) < 30
    on_wall, intensities = returns(15, "fog")
    assert intensities[on_wall] == pytest.approx(
        returns(15, None)[1].mean() * np.exp(-2 * 15 * 3 / 60), rel=0.02
    )

    dry, wet = (sensors_on(tmp_path, weather=Weather(wetness=w)).at(0).sweep("top") for w in (0, 1))
    assert wet.intensities.mean() == pytest.approx(0.4 * dry.intensities.mean(), rel=0.01)
    far, near = (
        [(test(np.hypot(*s.points[:, :2].T))).sum() for s in (dry, wet)]
        for test in (lambda r: r > 25, lambda r: r < 10)
    )
    assert far[1] < 0.7 * far[0] and near[1] == near[0]


def test_noise_follows_the_seed_and_not_the_order_of_asking(tmp_path):
    beams = Beams((0.0,), azimuths=(-5, 5), steps=8000, turn_seconds=0, noise=0.03)
    first, again, other = (
        sensors_on(tmp_path, beams, seed=seed, background=wall_at(20)) for seed in (1, 1, 2)
    )
    again.at(FRAME_TIMES[2]).sweep("top")
    points = first.at(0).sweep("top").points
    assert points[:, 0].std() == pytest.approx(0.03, rel=0.2)
    assert np.array_equal(points, again.at(0).measure()[1]["top"].points)
    assert not np.array_equal(points, other.at(0).sweep("top").points)


def test_the_vehicles_body_and_blind_arcs_stop_beams(tmp_path):
    def azimuths(**options):
        points = sensors_on(tmp_path, height=1.7, **options).at(0.5).sweep("top").points
        return np.abs(np.degrees(np.arctan2(points[:, 1], points[:, 0])))

    low = Beams((-20.0,), steps=360)
    assert len(azimuths(beams=low)) == 360
    clear = azimuths(beams=low, body=Style.SEDAN)
    assert len(clear) < 300 and not (clear > 170).any()
    assert azimuths(beams=replace(low, blind=((0, -30, 30),))).min() == pytest.approx(31, abs=0.1)
