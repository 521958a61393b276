"""The sedan against NHTSA test 10146, gradients through the tape, and calibration."""

from functools import cache

import numpy as np
import pytest

from real2sim.physics.barrier.fitting import Setup, Surrogate, fit_crush, fit_pulse
from real2sim.physics.barrier.measured import read_pulse
from real2sim.physics.barrier.pulse import Pulse
from real2sim.scene.materials import Zone, tuned
from real2sim.stage.presets import TEST_VEHICLES, material_preset
from real2sim.support.progress import silent

SPEED, SEDAN = 15.86, material_preset("sedan")
COARSE = Setup(TEST_VEHICLES["sedan"], SPEED, 0.35, "cpu")


@cache
def trial(speed=SPEED, cell=0.2, device="cpu"):
    return Setup(TEST_VEHICLES["sedan"], speed, cell, device).trial(tuned(SEDAN, {"mass": 1719}))


def test_the_sedan_has_the_figures_of_the_measured_test(device):
    result = trial(device=device)
    figures = result.pulse.figures()
    assert (figures.crush, figures.standstill_time) == pytest.approx((0.741, 0.0735), rel=0.1)
    assert 0.10 < figures.restitution < 0.25
    assert result.cabin_shortening < 0.05 and result.residual_crush > 0.4


def test_the_sedan_follows_the_measured_pulse(shared_data):
    measured = read_pulse([shared_data / f"crash/v10146.{n:03}" for n in (93, 94, 99, 100)], SPEED)
    assert measured.figures().crush == pytest.approx(0.741, abs=0.005)
    assert trial().pulse.rms_from(measured) < 0.5


def test_halving_the_cell_hardly_moves_the_crush():
    assert trial(cell=0.1).pulse.figures().crush == pytest.approx(trial().pulse.figures().crush, rel=0.1)


def test_crush_grows_about_linearly_with_speed():
    speeds = np.array([10, 25, 45, 60, 80]) / 3.6
    crushes = np.array([trial(speed).pulse.figures().crush for speed in speeds])
    assert crushes == pytest.approx(np.polyval(np.polyfit(speeds, crushes, 1), speeds), abs=0.04)
    assert crushes[-1] > 8 * crushes[0]


def test_the_tapes_gradients_are_those_of_finite_differences(device):
    surrogate = Surrogate(Setup(COARSE.body, SPEED, COARSE.cell, device), SEDAN, 0.1)
    slopes = np.linspace(0.5, 1.5, len(surrogate.times))
    differences = [(surrogate.run(step) - surrogate.run(-step)) @ slopes / 0.04 for step in 0.02 * np.eye(3)]
    surrogate.run(np.zeros(3))
    assert surrogate.gradient(slopes) == pytest.approx(differences, rel=0.01)


def test_calibration_recovers_a_known_material_from_its_pulse():
    known = tuned(SEDAN, {"yield_stress": 215e3, "hardening": 0.45}, Zone.FRONT)
    fitted = fit_pulse(COARSE, SEDAN, COARSE.trial(known).pulse, silent).zones[Zone.FRONT]
    assert fitted.yield_stress == pytest.approx(215e3, rel=0.05)
    assert fitted.hardening == pytest.approx(0.45, abs=0.08)


def test_calibration_recovers_a_known_strength_from_its_crush():
    wanted = COARSE.trial(tuned(SEDAN, {"yield_stress": 240e3}, Zone.FRONT)).pulse.figures().crush
    fitted = fit_crush(COARSE, SEDAN, wanted, silent)
    assert fitted.zones[Zone.FRONT].yield_stress == pytest.approx(240e3, rel=0.02)


def test_a_pulses_figures_are_those_of_its_closed_form():
    times = np.linspace(0, 0.2, 2001)
    pulse = Pulse.sampled(times, np.maximum(10 * np.cos(20 * times), -2) * (times < 0.1) - 2 * (times >= 0.1))
    figures = pulse.figures()
    assert (figures.crush, figures.standstill_time, figures.restitution, figures.peak_g) == pytest.approx(
        (0.5, np.pi / 40, 0.2, 200 / 9.807), rel=0.06
    )
