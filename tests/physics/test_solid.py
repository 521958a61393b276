"""From an actor, or a shape, to the particles that fill it."""

from dataclasses import replace

import numpy as np
import pytest

from real2sim import SceneStage
from real2sim.physics.building import actor_structure
from real2sim.physics.solid import fill_solid
from real2sim.stage.write import write_scene
from tests.scenes import blobs, box_actor, box_shell, small_scene, straight_path


def structure_of(folder, label, size, points):
    actor = replace(box_actor(label, "0", size, straight_path((9, 0, 0))), gaussians=blobs(points, (1, 0, 0)))
    write_scene(small_scene([actor]), folder / "scene.usdz")
    return actor_structure(SceneStage.open(folder / "scene.usdz").actors[0], 0.0, 0.2)


def saloon():
    """Smaller than its box, with a bonnet 0.8 m high ahead of x = 1."""
    points = box_shell((4.2, 1.8, 1.5), (1, 1, 1), spacing=0.05).means.copy()
    points[:, 2] = np.where(points[:, 0] > 1, np.minimum(points[:, 2], 0.8), points[:, 2])
    return points


def test_a_ball_has_its_volume_and_its_patches_lie_on_its_surface():
    solid = fill_solid(lambda x, y, z: np.sqrt(x * x + y * y + z * z) - 1, np.outer((-1, 1), np.ones(3)), 0.2)
    places = solid.particles[solid.patches.owners] + solid.patches.offsets
    assert solid.volumes.sum() == pytest.approx(4 / 3 * np.pi, rel=0.03)
    assert np.linalg.norm(places, axis=1) == pytest.approx(1, abs=0.012)
    assert solid.patches.normals == pytest.approx(places, abs=0.02)


def test_an_imported_car_gets_a_body_that_follows_its_gaussians_and_ignores_floaters(tmp_path):
    floaters = np.random.default_rng(0).uniform((-4, -3, -1), (4, 3, 4), (400, 3))
    structure = structure_of(tmp_path, "car", (4.4, 2.0, 1.5), np.concatenate([saloon(), floaters]))
    x, _, z = structure.solid.particles.T
    assert structure.solid.box[:, :2] == pytest.approx(np.array([(-2.1, -0.9), (2.1, 0.9)]), abs=0.01)
    assert z[x > 1.6].max() < 1.0 < 1.35 < z.max() and z.min() > 0.1
    assert structure.feet[:, 2].tolist() == [0] * 4 and 1300 < structure.mass < 2000


def test_a_vehicle_seen_only_from_behind_fills_its_box(tmp_path):
    structure = structure_of(tmp_path, "car", (4.4, 2.0, 1.5), saloon()[saloon()[:, 0] < -1.9])
    assert structure.solid.box[:, 0] == pytest.approx((-2.1, 2.2), abs=0.01)


@pytest.mark.parametrize(
    ("label", "size", "kilograms"),
    [
        ("pedestrian", (0.6, 0.6, 1.75), 75),
        ("cyclist", (1.7, 0.6, 1.75), 90),
        ("traffic_cone", (0.4, 0.4, 0.7), 4),
    ],
)
def test_what_is_no_vehicle_is_rigid_with_a_true_mass(label, size, kilograms, tmp_path):
    structure = structure_of(tmp_path, label, size, box_shell(size, (1, 1, 1)).means)
    assert (structure.kind, structure.feet, structure.mass) == ("rigid", None, pytest.approx(kilograms))
