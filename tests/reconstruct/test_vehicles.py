"""Vehicles from a small, spoiled recording of the built-in street, against its truth."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pxr import UsdGeom
from scipy.ndimage import binary_erosion, binary_fill_holes

from real2sim import SceneStage, evaluate_scene, open_renderer, reconstruct_scene
from real2sim.export.turntable import orbit_view
from real2sim.logs.plain.writer import write_log
from real2sim.reconstruct.looks import despeckled, is_crust
from real2sim.scene.gaussians import Provenance, harmonics_from_colours
from real2sim.scene.snapshot import Placed, Snapshot
from real2sim.scene.vehicles.bodywork import USUAL, Style, styles_of
from real2sim.scene.vehicles.fitting import Clues, fit_bodywork, likely_shapes
from real2sim.scene.vehicles.mesh import body_mesh
from real2sim.synthetic.record import street_log
from real2sim.synthetic.street import Street
from tests.scenes import blobs
from tools.benchmarks.standard_only import without_our_attributes
from tools.benchmarks.whole_vehicles import removed, spoiled

CASES = {"a box a fifth too large": "0", "a dozen returns": "1", "black": "5", "cut by the edge": "10"}


@pytest.fixture(scope="module")
def street():
    kept = {*CASES.values(), "3"}
    return Street(without={str(number) for number in range(15)} - kept)


@pytest.fixture(scope="module")
def folder(street, tmp_path_factory):
    """With the log and its scene. It has every third frame of a drive long enough to pass the black car."""
    folder = tmp_path_factory.mktemp("vehicles")
    log = spoiled(street_log(street, 37, (320, 180), folder))

    def thirds(captures):
        return {frame // 3: capture for frame, capture in captures.items() if frame % 3 == 0}

    camera, lidar = log.cameras[0], log.lidars[0]
    cameras, lidars = (
        (replace(camera, images=thirds(camera.images)),),
        (replace(lidar, sweeps=thirds(lidar.sweeps)),),
    )
    write_log(
        replace(log, frame_times=log.frame_times[::3], cameras=cameras, lidars=lidars),
        folder / "log",
        generator="a test",
    )
    reconstruct_scene(folder / "log", folder / "scene.usdz", steps=500, holdout=6)
    return folder


@pytest.fixture(scope="module")
def scene(folder):
    return SceneStage.open(folder / "scene.usdz")


def true_car(street, track):
    return next(actor for actor in street.actors if actor.id == track)


@pytest.mark.parametrize("track", CASES.values(), ids=CASES)
def test_a_hard_case_comes_out_whole(scene, street, track):
    actor, car = scene.actor(f"car_{track}"), true_car(street, track)
    assert actor.size == pytest.approx(car.size, rel=0.08)
    assert np.linalg.norm((actor.world_from_body(0.0) - car.world_from_body(0.0))[:3, 3]) < 0.3
    alone = Snapshot((Placed(actor.gaussians(0.0), as_recorded=0),))
    for angles in [*((heading, 10) for heading in range(0, 360, 60)), (90, 90), (90, -80)]:
        alpha = open_renderer("cpu").render(alone, orbit_view(np.array(car.size), *angles), labels=True).alpha
        inside = binary_erosion(binary_fill_holes(alpha > 0.5), iterations=4)
        assert inside.mean() > 0.1 and (alpha[inside] > 0.95).mean() > 0.99


def test_held_out_frames_are_predicted_also_from_standard_attributes_alone(folder):
    bare = without_our_attributes(folder / "scene.usdz", folder / "bare.usdc")
    ours, standard = (
        evaluate_scene(each, folder / "log").cameras["front"] for each in (folder / "scene.usdz", bare)
    )
    assert ours.actor_psnr > 24
    # Opaque tiles are drawn a pixel too large, which only the waves paint out. Here that is 4 cm or more.
    assert ours.psnr - 2 < standard.psnr != ours.psnr


def test_the_package_passes_nvidias_validator(folder):
    validator = Path(sys.executable).with_name("nvidia_usd_validate")
    if not validator.exists():
        pytest.skip("usd-validation-nvidia is not installed")
    run = subprocess.run([validator, folder / "scene.usdz"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_unseen_side_is_in_its_own_paint_and_says_so(scene):
    for name, paint in (("car_0", (0.8, 0.16, 0.18)), ("car_5", (0.14, 0.15, 0.18))):
        gaussians = scene.actor(name).gaussians(0.0)
        x, y, z = gaussians.means.T
        doors = (np.abs(x) < 0.6) & (y < -0.7) & (z > 0.5) & (z < 0.8)
        assert np.median(gaussians.colours()[doors], axis=0) == pytest.approx(paint, abs=0.12)
        assert (gaussians.provenance[x > 1] == Provenance.INFERRED).all()
    lead = scene.actor("car_0").gaussians(0.0)
    assert (lead.provenance[lead.means[:, 0] < -2.1] == Provenance.OBSERVED).mean() > 0.3


def test_only_vehicles_have_a_bodywork(scene):
    car, walker = scene.actor("car_0").body, scene.actor("pedestrian_3").body
    parts = {
        subset.GetPrim().GetName()
        for subset in UsdGeom.Subset.GetAllGeomSubsets(UsdGeom.Mesh(car.GetChild("Proxy")))
    }
    assert {"Paint", "Glass", "Tyres", "Headlamps", "Bumpers", "Underside"} <= parts
    assert car.GetChild("Proxy").GetAttribute("real2sim:style").Get() == "sedan"
    assert len(walker.GetChild("Proxy").GetAttribute("points").Get()) == 8


def test_a_parked_car_leaves_road_and_no_ghost(scene, street):
    car = true_car(street, "10")
    local = orbit_view(np.array(car.size), 90, 90)
    above = replace(local, world_from_camera=car.world_from_body(0.0) @ local.world_from_camera)
    frame = open_renderer("cpu").render(removed(scene, car, 0.0), above, labels=True)
    footprint = np.s_[80:160, 80:300]
    assert frame.alpha[footprint].min() > 0.9
    assert np.abs(frame.depth[footprint] - local.world_from_camera[2, 3]).max() < 0.25
    assert np.quantile(frame.rgb[footprint], (0.02, 0.98)) == pytest.approx(115, abs=35)


@pytest.mark.parametrize(
    ("label", "truth"),
    [
        ("car", USUAL[Style.SEDAN].resized(4.5, 1.8, 1.45)),
        ("car", USUAL[Style.HATCHBACK].resized(4.5, 1.8, 1.45)),
        ("car", USUAL[Style.HATCHBACK].laden()),
        ("truck", USUAL[Style.PICKUP]),
        ("vehicle", USUAL[Style.BUS]),
    ],
    ids=["sedan", "estate", "roof box", "pickup", "bus"],
)
def test_noisy_returns_from_behind_give_the_shape(label, truth):
    random, points = np.random.default_rng(0), body_mesh(truth)[0].vertices
    points = random.choice(points[(points[:, 0] < -0.2 * truth.length) & (points[:, 2] > 0.5)], 300)
    clues = Clues(
        truth.size, points + random.normal((0.1, -0.08, 0), 0.02, points.shape), np.zeros((0, 2, 3))
    )
    fits = [fit_bodywork(clues, usual) for usual in likely_shapes(styles_of(label), clues)]
    best = min(fits, key=lambda fit: fit.cost)
    assert (best.body.style, bool(best.body.luggage)) == (truth.style, bool(truth.luggage))
    assert best.box_from_body[1, 3] == pytest.approx(-0.08, abs=0.04)


def test_despeckling_keeps_edges_and_what_was_recorded():
    random = np.random.default_rng(0)
    cloud = blobs(random.uniform(0, 0.4, (4000, 3)), (0, 0, 0), 0.01)
    clean = np.where(cloud.means[:, 2:] > 0.2, (0.9, 0.1, 0.1), (0.1, 0.1, 0.5))
    noisy = np.where(random.random((4000, 1)) < 0.15, random.random((4000, 3)), clean)
    calm = despeckled(replace(cloud, harmonics=harmonics_from_colours(noisy)))
    assert np.quantile(np.abs(calm.colours() - clean).max(axis=1), 0.85) < 0.1
    assert calm.harmonics[:, 0] + calm.colour_waves[:, 0] == pytest.approx(
        harmonics_from_colours(noisy)[:, 0], abs=1e-4
    )


def test_the_crust_is_what_the_lidar_never_met():
    random = np.random.default_rng(0)
    person = random.uniform((-0.15, -0.2, 0.2), (0.15, 0.2, 1.7), (2000, 3))
    cloud = blobs([*person[:300], (0.5, 0.4, 0.02), (0, 0.5, 1.6)], (0.5, 0.5, 0.5), 0.02)
    assert np.flatnonzero(is_crust(cloud, person)).tolist() == [300, 301]
    assert not is_crust(cloud, person[:12]).any()
