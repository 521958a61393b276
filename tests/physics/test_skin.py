from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from real2sim.physics.skin import FOLD_HEIGHT, Skin
from real2sim.physics.skinning import LEAST_STRETCH, MOST_STRETCH
from real2sim.physics.structure import uniform_structure, vehicle_structure
from real2sim.scene.harmonics import harmonic_basis
from real2sim.scene.materials import Material
from real2sim.scene.shadows import Sunlight
from real2sim.stage.presets import TEST_VEHICLES, material_preset
from tests.physics.bodies import SIZE, box_solid
from tests.scenes import blobs, random_gaussians

SOLID = box_solid()
GAUSSIANS = replace(
    random_gaussians(500),
    means=(np.random.default_rng(0).uniform((-0.5, -0.5, 0), (0.5, 0.5, 1), (500, 3)) * SIZE).astype(
        np.float32
    ),
)
SHEAR = Rotation.from_rotvec((0.2, -0.3, 0.1)).as_matrix() @ [[0.7, 0.3, 0], [0, 1.2, 0.1], [0, 0, 0.9]]


def dents(solid, gradient):
    sites = np.stack(np.indices(solid.shape), axis=-1)
    return (solid.box[0] + (sites + 0.5) * solid.spacing) @ (gradient - np.eye(3)).T


def skin_of(rest, solid_from_body=None, kind="jelly", sun=None):
    structure = uniform_structure(SOLID, Material.preset(kind))
    return Skin(structure, np.eye(3) if solid_from_body is None else solid_from_body, rest, sun or Sunlight())


def covariances(gaussians):
    return gaussians.axes() @ gaussians.axes().mT


@pytest.mark.parametrize("solid_from_body", [np.eye(3), np.diag([0.5, -2.0, 1.0])])
def test_means_and_covariances_follow_an_even_deformation(solid_from_body):
    body_from_solid = np.linalg.inv(solid_from_body)
    rest = replace(GAUSSIANS, means=GAUSSIANS.means @ body_from_solid.T)
    deformed = skin_of(rest, solid_from_body).gaussians(dents(SOLID, SHEAR))
    gradient = body_from_solid @ SHEAR @ solid_from_body
    assert deformed.means == pytest.approx(rest.means @ gradient.T, abs=1e-5)
    assert covariances(deformed) == pytest.approx(gradient @ covariances(rest) @ gradient.T, abs=1e-4)


def test_stretch_is_bounded_and_flat_gaussians_stay_finite():
    rest = replace(GAUSSIANS, scales=np.full((500, 3), 0.1, np.float32))
    rest.scales[0] = (0.1, 0.0, 0.0)
    deformed = skin_of(rest).gaussians(dents(SOLID, np.diag([0.01, 1, 9])))
    bounds = np.tile((LEAST_STRETCH, 1, MOST_STRETCH), (499, 1))
    assert np.sort(deformed.scales[1:]) / 0.1 == pytest.approx(bounds, rel=1e-3)
    assert np.isfinite(deformed.rotations).all()


def test_axes_turn_gradually_as_a_shear_grows():
    rest = replace(GAUSSIANS, scales=np.tile(np.float32([0.02, 0.08, 0.3]), (500, 1)))
    skin = skin_of(rest)
    steps = [
        skin.gaussians(dents(SOLID, np.eye(3) + share * (SHEAR - np.eye(3)))).rotations
        for share in np.linspace(0, 1, 20)
    ]
    turns = np.array([rest.rotations, *steps])
    assert np.abs((turns[1:] * turns[:-1]).sum(axis=-1)).min() > np.cos(np.radians(5) / 2)


def test_a_floater_keeps_to_the_nearest_surface():
    floater = replace(GAUSSIANS.select(slice(1)), means=np.float32([[30, 0, 0.4]]))
    means = skin_of(floater).gaussians(dents(SOLID, np.diag([0.5, 1, 1]))).means
    assert means[0] == pytest.approx((30 - SIZE[0] / 4, 0, 0.4), abs=1e-4)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_harmonics_turn_with_the_material(degree):
    rest, turn = (
        replace(GAUSSIANS, harmonics=random_gaussians(500, degree).harmonics),
        Rotation.from_euler("z", 0.7),
    )
    turned = skin_of(rest).gaussians(dents(SOLID, turn.as_matrix()))
    directions = Rotation.random(9, 0).apply((1, 0, 0))
    assert harmonic_basis(turn.apply(directions), degree) @ turned.harmonics == pytest.approx(
        harmonic_basis(directions, degree) @ rest.harmonics, abs=2e-3
    )


def test_a_panel_that_is_turned_toward_the_sun_is_lighter_and_one_turned_away_darker():
    rest, sun = blobs([(0, 0, SIZE[2])], (0.5, 0.5, 0.5)), Sunlight((0.8, 0.0, 0.6), 0.4)
    toward, level, away = (
        skin_of(rest, sun=sun)
        .gaussians(dents(SOLID, Rotation.from_euler("y", angle).as_matrix()))
        .harmonics[0, 0, 0]
        for angle in (0.4, 0.0, -0.4)
    )
    assert toward - 0.05 > level == pytest.approx(0, abs=1e-4) and away < -0.05


def test_crushed_metal_folds_and_stays_whole_where_it_is_not_crushed():
    rest = blobs([(x, 0, SIZE[2]) for x in np.linspace(-1, 1, 200)], (0.5, 0.5, 0.5))
    crush = np.minimum(dents(SOLID, np.diag([0.6, 1, 1])), 0)
    rises = skin_of(rest, kind="foam").gaussians(crush).means[:, 2] - SIZE[2]
    assert np.abs(rises[:80]).max() < 1e-4 and FOLD_HEIGHT / 4 < np.ptp(rises[120:]) < 5 * FOLD_HEIGHT


def test_a_wheel_is_pushed_back_and_stays_round():
    structure = vehicle_structure(TEST_VEHICLES["sedan"], material_preset("sedan"), 0.3)
    around = np.linspace(0, 2 * np.pi, 12)
    rim = structure.hubs[0] + 0.9 * structure.wheel_radius * np.column_stack(
        [np.cos(around), 0 * around, np.sin(around)]
    )
    skin = Skin(structure, np.eye(3), blobs(rim, (0.1, 0.1, 0.1)), Sunlight())
    moves = skin.gaussians(dents(structure.solid, np.diag([0.8, 1, 1]))).means - rim
    assert moves == pytest.approx(np.tile((-0.2 * structure.hubs[0, 0], 0, 0), (12, 1)), abs=1e-3)
