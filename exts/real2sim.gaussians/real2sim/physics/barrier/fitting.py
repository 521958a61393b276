"""Fits a vehicle's material to a pulse, or to a crush.

The taped test is coarse, and has no wheels. So each round first measures how the solver itself differs from
it, and then lets the tape's gradients close the gap that is left (defect correction).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from real2sim.physics.barrier.pulse import COMPARED, Pulse
from real2sim.physics.barrier.taped import TapedBarrier
from real2sim.physics.barrier.trial import LENGTH, Trial, run_trial
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.mpm.layout import wave_speed
from real2sim.physics.solver import substeps_per_tick
from real2sim.physics.structure import Structure, vehicle_structure
from real2sim.scene.materials import VehicleMaterial, Zone, tuned
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.support.arrays import Array
from real2sim.support.progress import Progress

PHASE = "Calibrating"

_COARSER = 1.75
_ROUNDS, _EVALUATIONS, _CRUSH_ROUNDS = 7, 8, 8
_UNITS = np.array([0.3, 0.5, 1.0])
"""What a step of 1 does: to the logarithm of the front's yield stress, to its hardening, and to the logarithm
of every zone's stiffness. Each then changes a pulse about as much."""
_STIFFER, _STRONGER = 0.5, 1.0
"""The most that those logarithms may change in a round."""
_CLOSE_PULSE, _CLOSE_CRUSH = 0.02, 0.003
"""The m/s of error, and the share of the crush, at which fitting ends."""
_LEAST_GAIN = 0.95
"""So does a round that leaves this share of the error."""
_NUDGE = 1e-4


@dataclass(frozen=True)
class Setup:
    body: Bodywork
    speed: float
    cell: float
    device: str

    def trial(self, material: VehicleMaterial) -> Trial:
        return run_trial(
            vehicle_structure(self.body, material, self.cell), self.speed, self.cell, self.device
        )


def varied(material: VehicleMaterial, steps: Array) -> VehicleMaterial:
    strength, hardening, stiffness = (steps * _UNITS).tolist()
    for zone, made_of in material.zones.items():
        material = tuned(material, {"youngs_modulus": made_of.youngs_modulus * math.exp(stiffness)}, zone)
    front = material.zones[Zone.FRONT]
    hardening = min(max(front.hardening + hardening, 0.0), 2.0)
    return tuned(
        material,
        {"yield_stress": front.yield_stress * math.exp(strength), "hardening": hardening},
        Zone.FRONT,
    )


class Surrogate:
    """The taped test, as a function of the `steps` of `varied`."""

    def __init__(self, setup: Setup, material: VehicleMaterial, seconds: float) -> None:
        self._setup, self._material, self._cell = setup, material, _COARSER * setup.cell
        self.times = TICK * np.arange(1, round(seconds / TICK) + 1)
        structure = self._structure(np.zeros(3))
        waves = wave_speed(structure.matter) * np.exp(_STIFFER / 4) + setup.speed
        substeps = substeps_per_tick(waves, self._cell)
        self._barrier = TapedBarrier(structure, setup.speed, self._cell, substeps, setup.device)

    def run(self, steps: Array) -> Array:
        """m/s at each of `times`."""
        self._steps = steps.copy()
        return self._barrier.run(self._structure(steps).matter, len(self.times))

    def gradient(self, slopes: Array) -> Array:
        """By the last run's steps, from a loss's `slopes` by what that run returned."""
        by_matter, matter = self._barrier.gradient(slopes), self._structure(self._steps).matter
        nudged = (self._structure(self._steps + nudge).matter for nudge in _NUDGE * np.eye(3))
        return np.array([np.sum(by_matter * (each - matter)) / _NUDGE for each in nudged])

    def _structure(self, steps: Array) -> Structure:
        return vehicle_structure(self._setup.body, varied(self._material, steps), self._cell)


def fit_pulse(setup: Setup, material: VehicleMaterial, wanted: Pulse, progress: Progress) -> VehicleMaterial:
    """The front's yield stress and hardening, and the stiffness of the whole."""
    pulse, done = setup.trial(material).pulse, iter(range(10**6))

    def report() -> None:
        progress(PHASE, min(next(done) / (_ROUNDS * _EVALUATIONS), 0.99))

    for _ in range(_ROUNDS):
        surrogate = Surrogate(setup, material, min(COMPARED, wanted.times[-1]))
        target = wanted.at(surrogate.times) - pulse.at(surrogate.times) + surrogate.run(np.zeros(3))
        steps, before = (
            _closest(surrogate, target, material.zones[Zone.FRONT].hardening, report),
            pulse.rms_from(wanted),
        )
        for share in (1.0, 0.4):
            if (tried := setup.trial(varied(material, share * steps)).pulse).rms_from(wanted) < before:
                material, pulse = varied(material, share * steps), tried
                break
        if not _CLOSE_PULSE < pulse.rms_from(wanted) < _LEAST_GAIN * before:
            break
    return material


def fit_crush(setup: Setup, material: VehicleMaterial, wanted: float, progress: Progress) -> VehicleMaterial:
    """The front's yield stress alone, by Newton's method on logarithms."""
    for turn in range(_CRUSH_ROUNDS):
        progress(PHASE, turn / _CRUSH_ROUNDS)
        figures = setup.trial(material).pulse.figures()
        if abs(miss := np.log(wanted / max(figures.crush, 1e-4))) < _CLOSE_CRUSH:
            break
        surrogate = Surrogate(setup, material, 1.3 * (figures.standstill_time or LENGTH) + TICK)
        velocities = surrogate.run(np.zeros(3))
        crush = TICK * (setup.speed / 2 + velocities[velocities > 0].sum())
        slope = min(surrogate.gradient(TICK * (velocities > 0))[0] / crush, -1e-3)
        material = varied(
            material, np.array([np.clip(miss / slope, *np.array([-1, 1]) * _STRONGER / _UNITS[0]), 0, 0])
        )
    return material


def _closest(surrogate: Surrogate, target: Array, hardening: float, report: Callable[[], None]) -> Array:
    def loss(steps: Array) -> tuple[float, Array]:
        report()
        misses = surrogate.run(steps) - target
        return float(np.mean(np.square(misses))), surrogate.gradient(2 * misses / len(misses))

    bounds = (
        np.array([(-_STRONGER, _STRONGER), (-hardening, 1.9 - hardening), (-_STIFFER, _STIFFER)])
        / _UNITS[:, None]
    )
    options = {"maxfun": _EVALUATIONS, "maxls": 4, "gtol": 1e-3}
    return minimize(loss, np.zeros(3), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
