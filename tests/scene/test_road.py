import numpy as np
import pytest

from real2sim.scene.ground import Ground
from real2sim.scene.model import Mesh
from real2sim.scene.road import fit_ground_plane, fit_road


def hill(xy):
    """A 4% grade with a crest and a camber."""
    return 0.04 * xy[:, 0] + 0.3 * np.sin(xy[:, 0] / 15) - 0.002 * xy[:, 1] ** 2


def street_points(count, length=80.0):
    """Noisy ground, a façade, a tree canopy, a parked van's roof, and stray returns below the ground."""
    random = np.random.default_rng(1)
    xy = random.uniform((-10, -8), (length + 10, 8), (count, 2))
    rise = random.normal(0, 0.015, count)
    kind = random.random(count)
    xy[kind < 0.3, 1] = 8.0
    rise[kind < 0.3] = random.uniform(0, 9, (kind < 0.3).sum())
    rise[kind > 0.8] = random.uniform(3, 6, (kind > 0.8).sum())
    rise[kind > 0.98] = random.uniform(-2, 0, (kind > 0.98).sum())
    rise[(np.abs(xy - (30, 3)) < (2.5, 1)).all(axis=1)] = 1.9
    return np.column_stack([xy, hill(xy) + rise]).astype(np.float32)


def drive(length=80.0, sensor_height=1.7):
    xy = np.column_stack([np.linspace(0, length, int(length)), np.zeros(int(length))])
    return np.column_stack([xy, hill(xy) + sensor_height])


def test_the_ground_is_chosen_over_a_larger_denser_roof_and_a_wall():
    random = np.random.default_rng(0)
    xy = random.uniform(-4, 4, (20_000, 2))
    points = np.column_stack([xy, 5 + 0.1 * xy[:, 0] + random.normal(0, 0.01, len(xy))])
    points[xy[:, 1] > -1, 2] = 7.0
    wall = random.uniform((-4, -4, 4.5), (-4, 4, 12), (20_000, 3))
    plane = fit_ground_plane(np.concatenate([points, wall]), (0, 0))
    assert plane.height((0, 0)) == pytest.approx(5, abs=0.01)
    assert plane.normal == pytest.approx(np.array([-0.1, 0, 1]) / np.hypot(0.1, 1), abs=0.005)


def test_a_wall_alone_or_nothing_is_no_ground():
    wall = np.random.default_rng(0).uniform((2, -4, 0), (2, 4, 5), (5000, 3))
    assert fit_ground_plane(wall, (0, 0)) is None
    assert fit_ground_plane(np.zeros((0, 3)), (0, 0)) is None


@pytest.mark.parametrize("sensor_height", [0.0, 1.9])
def test_the_road_follows_a_hill_and_passes_under_a_parked_van(sensor_height):
    road = fit_road(street_points(100_000), drive(sensor_height=sensor_height))
    xy = np.concatenate([np.random.default_rng(2).uniform((-5, -6), (85, 6), (2000, 2)), [(30, 3)]])
    assert np.abs(road.height(xy) - hill(xy)).max() < 0.03
    grade = 0.04 + 0.02 * np.cos(xy[:, 0] / 15)
    assert np.abs(road.normal(xy)[:, 0] + grade).max() < 0.02


def test_the_mesh_faces_up_and_carries_the_grade_past_the_data():
    mesh = fit_road(street_points(50_000), drive()).mesh()
    a, b, c = mesh.vertices[mesh.triangles].transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()
    assert len(mesh.vertices) < 10_000
    ahead = mesh.vertices[(mesh.vertices[:, :2] == (116, 0)).all(axis=1)]
    assert ahead[0, 2] == pytest.approx(hill(np.array([[90.0, 0]]))[0] + 26 * 0.055, abs=0.3)


def test_one_seed_gives_one_road():
    first, second = (fit_road(street_points(20_000), drive(), seed=3) for _ in range(2))
    assert np.array_equal(first.centres, second.centres)


def test_a_standing_sensor_finds_the_ground_beyond_its_blind_circle():
    xy = np.random.default_rng(0).uniform(-20, 20, (30_000, 2))
    xy = xy[np.linalg.norm(xy, axis=1) > 7]
    road = fit_road(np.column_stack([xy, np.full(len(xy), -1.7)]), np.zeros((1, 3)))
    assert road.height([(0, 0)]) == pytest.approx(-1.7, abs=1e-3)


def test_without_points_the_road_runs_through_the_path(caplog):
    path = drive()
    assert fit_road(np.zeros((0, 3)), path).height(path[:, :2]) == pytest.approx(path[:, 2], abs=0.15)
    assert "No ground" in caplog.text


def kerbed(xy):
    """A 3% grade with a hump across it, and a pavement 12 cm higher."""
    return 0.03 * xy[:, 0] + 0.08 * np.exp(-np.square((xy[:, 0] - 20) / 1.2)) + 0.12 * (xy[:, 1] > 5)


@pytest.mark.parametrize("meshed", [True, False], ids=["from LiDAR", "from splats"])
def test_the_ground_has_its_kerb_and_its_hump_and_carries_on_beyond_what_was_seen(meshed):
    random = np.random.default_rng(0)
    xy = random.uniform((0, -8), (40, 8), (60_000, 2))
    points = np.column_stack([xy, kerbed(xy) + random.normal(0, 0.01, len(xy))])
    points[:6000, 2] += random.uniform(0.5, 5, 6000)
    path = np.column_stack([np.arange(40), np.zeros(40), 0.03 * np.arange(40) + 1.7])
    ground = Ground(fit_road(points, path).mesh(points) if meshed else Mesh(points, np.zeros((0, 3), int)))
    probes = np.array([(10, 4.5), (10, 5.5), (20, 0), (17, 0), (30, -3)], float)
    assert ground.heights(probes) == pytest.approx(kerbed(probes), abs=0.02)
    beyond = np.array([(55.0, 0), (-15, -2)])
    assert ground.heights(beyond) == pytest.approx(kerbed(beyond), abs=0.15)
