"""Wheels against closed forms, and what crashes between vehicles must keep to."""

from dataclasses import replace

import numpy as np
import pytest

from real2sim.physics.driver import LOCKED
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.mpm.layout import MASS
from real2sim.physics.structure import vehicle_structure
from real2sim.scene.materials import Zone
from real2sim.stage.presets import TEST_VEHICLES, material_preset
from tests.physics.bodies import G, Yard
from tools.benchmarks.random_crashes import crash

SEDAN = TEST_VEHICLES["sedan"]


@pytest.mark.parametrize(
    ("kind", "kilograms", "height"),
    [
        ("sedan", (1700, 1740), 0.6),
        ("suv", (1900, 2400), 0.75),
        ("van", (1900, 2500), 0.85),
        ("truck", (4000, 7500), 1.3),
    ],
)
def test_each_preset_has_the_mass_and_the_zones_of_its_class(kind, kilograms, height):
    structure = vehicle_structure(TEST_VEHICLES[kind], material_preset(kind), 0.2)
    x, y, z = structure.matter[MASS] @ structure.solid.particles / structure.mass
    assert kilograms[0] < structure.mass < kilograms[1]
    assert structure.feet[2, 0] < x < structure.feet[0, 0] and abs(y) < 1e-3 and 0.7 * height < z < height
    strength = {zone: made_of.yield_stress for zone, made_of in structure.material.zones.items()}
    assert all(structure.within(zone).any() for zone in Zone)
    assert max(strength[Zone.DOORS], strength[Zone.ROOF]) < strength[Zone.FRONT] < strength[Zone.CABIN]


@pytest.mark.parametrize(("friction", "speed"), [(0.8, 25.0), (0.3, 10.0)])
def test_locked_wheels_stop_it_within_its_braking_distance(friction, speed, device):
    yard = Yard(device, gravity=G, friction=friction)
    car = yard.vehicle(velocity=(speed, 0, 0))
    yard.control(car, brake=LOCKED)
    before = yard.position(car)
    yard.run(6.0)
    assert (yard.position(car) - before)[0] == pytest.approx(speed**2 / (2 * friction * G), rel=0.05)
    assert not yard.velocity(car).any()


@pytest.mark.parametrize("kind", TEST_VEHICLES)
def test_it_rides_at_one_to_two_hertz(kind, device):
    yard = Yard(device, gravity=G)
    car = yard.vehicle(kind=kind, velocity=(0, 0, -0.4))
    rises = np.array([yard.velocity(car)[2] for _ in yard.ticks(1.0)])
    first, second = np.flatnonzero(np.diff(np.sign(rises)))[:2]
    assert 1 < 1 / (2 * (second - first) * TICK) < 2


def test_throttle_gives_the_acceleration_asked_for_up_to_the_grip(device):
    def speed(throttle, friction):
        yard = Yard(device, gravity=G, friction=friction)
        yard.control(car := yard.vehicle(), throttle=throttle)
        yard.run(2.0)
        return yard.velocity(car)[0]

    assert speed(3.0, 0.8) == pytest.approx(2 * (3.0 - 0.01 * G), rel=0.03)
    assert speed(3.0, 0.1) == pytest.approx(2 * 0.1 * G, rel=0.03)


def test_it_steers_as_its_wheelbase_says_until_the_friction_circle_is_full(device):
    def cornering(speed, steering, brake=0.0):
        yard = Yard(device, gravity=G)
        yard.control(car := yard.vehicle(velocity=(speed, 0, 0)), steering=steering, brake=brake)
        velocities = np.array([yard.velocity(car) for _ in yard.ticks(1.0)])[:, :2]
        loads = np.linalg.norm(velocities[20:] - velocities[:-20], axis=1) / (20 * TICK)
        return yard.row(car)["pose"]["spin"][2] / np.linalg.norm(velocities[-1]), loads.max()

    assert cornering(3, 0.2)[0] == pytest.approx(np.tan(0.2) / np.ptp(SEDAN.axles), rel=0.05)
    for brake in (0.0, 6.0):
        assert 0.7 * G < cornering(25, 0.3, brake)[1] < 1.05 * 0.8 * G
    assert abs(cornering(25, 0.3, LOCKED)[0]) < 1e-3


@pytest.mark.parametrize("launch", [{"velocity": (20, 0, 0)}, {"velocity": (15, 9, 0), "spin": (0, 0, 2)}])
def test_it_gains_no_energy_with_the_throttle_off(launch, device):
    yard = Yard(device, gravity=G, slope=-0.05)
    yard.control(car := yard.vehicle(**launch), steering=0.02)

    def energy():
        row = yard.row(car)
        spinning = row["pose"]["spin"] @ row["angular_momentum"] / row["mass"]
        return (np.square(row["pose"]["velocity"]).sum() + spinning) / 2 + G * row["pose"]["position"][2]

    energies = [energy()]
    for _ in range(40):
        yard.run(0.1)
        energies.append(energy())
    assert np.diff(energies).max() < 0


@pytest.mark.parametrize("heading", [0, 90, 180])
def test_parked_on_a_ten_percent_slope_it_stands_still_for_ten_seconds(heading, device):
    yard = Yard(device, gravity=G, slope=0.1)
    yard.control(car := yard.vehicle(turn=(0, 0, np.radians(heading))), brake=LOCKED)
    placed = yard.position(car)
    yard.run(2.0)
    settled = yard.position(car)
    for _ in range(40):
        yard.control(car, still=0.0)  # Its tyres must hold it, and not its being left out as asleep.
        yard.run(0.25)
    assert np.linalg.norm(settled - placed) < 0.015 and np.linalg.norm(yard.position(car) - settled) < 1e-3


def test_a_two_car_crash_on_a_frictionless_road_keeps_its_momentum(device):
    yard = Yard(device, gravity=G, friction=0.0)
    yard.vehicle(velocity=(20, 0, 0))
    struck = yard.vehicle("suv", "suv", at=(5, 0.8, 0), turn=(0, 0, 2.6), velocity=(-7, 4, 0))
    before = yard.momenta()[0][:2]
    for _ in yard.ticks(0.6):
        assert yard.momenta()[0][:2] == pytest.approx(before, abs=1e-3 * np.linalg.norm(before))
    assert yard.velocity(struck)[0] > -3 and struck.form.deformation > 0.1


@pytest.mark.parametrize("kind", ["suv", "van", "truck"])
def test_vehicles_of_unequal_height_do_not_climb_each_other(kind):
    yard = Yard(gravity=G)
    gap = (SEDAN.length + TEST_VEHICLES[kind].length) / 2 + 0.1
    cars = (
        yard.vehicle(velocity=(14, 0, 0)),
        yard.vehicle(kind, kind, at=(gap, 0, 0), turn=(0, 0, np.pi), velocity=(-14, 0, 0)),
    )
    for _ in yard.ticks(0.4):
        for car in cars:
            axle = yard.position(car) + yard.turn(car).apply(car.structure.feet[0] - car.form.centre)
            assert axle[2] < 0.25
    assert cars[0].form.deformation > 0.4


def test_a_side_impact_at_50_kilometres_an_hour_pushes_the_door_in():
    yard = Yard(gravity=G, cell=0.2)
    yard.vehicle("striker", at=(-3.5, 0.2, 0), velocity=(50 / 3.6, 0, 0))
    struck = yard.vehicle(turn=(0, 0, np.pi / 2))
    assert yard.run(0.3) == {"striker", "sedan"}
    pushed_in = -struck.form.displacements[:, 1]
    assert 0.15 < pushed_in[struck.structure.within(Zone.DOORS)].max() < 0.4
    assert np.abs(pushed_in[struck.structure.solid.particles[:, 1] < -0.5]).max() < 0.05


def test_a_dent_stays_through_a_later_crash():
    yard = Yard(gravity=G)
    car = yard.vehicle(velocity=(12, 0, 0))
    yard.wall_at(SEDAN.length / 2 + 0.1)
    yard.vehicle("late", at=(-14, 0, 0), velocity=(14, 0, 0))
    yard.run(0.4)
    x, first = car.structure.solid.particles[:, 0], car.form.displacements[:, 0].copy()
    assert not car.soft and first[x > 2.2].mean() < -0.3 and np.abs(first[x < -2]).max() < 0.02
    yard.solver.set_obstacles([])
    assert "late" in yard.run(0.6)
    assert car.form.displacements[x < -2.2, 0].mean() > 0.1
    assert car.form.displacements[x > 2.2, 0] == pytest.approx(first[x > 2.2], abs=0.02)


def test_more_grip_than_it_can_lean_on_rolls_it_over_and_it_comes_to_rest():
    yard = Yard(gravity=G, cell=0.4)
    van = yard.vehicle("van", "van", replace(material_preset("van"), grip=2.5), velocity=(0, 9, 0))
    yard.control(van, brake=LOCKED)
    assert min(yard.turn(van).as_matrix()[2, 2] for _ in yard.ticks(1.5)) < 0.2
    yard.run(5.0)
    assert not yard.velocity(van).any() and yard.surface(van)[:, 2].min() > -0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_random_crash_ends_at_rest_on_the_road(seed):
    assert (outcome := crash(seed, cell=0.3)).sound, outcome
