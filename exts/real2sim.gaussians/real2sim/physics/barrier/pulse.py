"""A crash pulse, and the figures that describe one."""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid

from real2sim.physics.readout import STANDARD_GRAVITY
from real2sim.support.arrays import Array

COMPARED = 0.15
"""Seconds from first contact over which two pulses are compared."""
STEP = 0.0005
"""Seconds between samples."""


@dataclass(frozen=True)
class PulseFigures:
    crush: float
    """Metres that the cabin goes on after first contact."""
    standstill_time: float | None
    """Seconds."""
    restitution: float
    """The fastest rebound, as a share of the speed of impact."""
    peak_g: float
    """After SAE J211's CFC 60 filter."""


@dataclass(frozen=True, eq=False)
class Pulse:
    velocities: Array
    """The cabin's m/s toward the barrier, each `STEP` from first contact."""

    @classmethod
    def sampled(cls, times: Array, velocities: Array) -> "Pulse":
        return cls(np.interp(np.arange(0, times[-1] + STEP / 100, STEP), times, velocities))

    @property
    def times(self) -> Array:
        return np.arange(len(self.velocities)) * STEP

    def at(self, times: Array) -> Array:
        return np.interp(times, self.times, self.velocities)

    def decelerations(self) -> Array:
        """In g, filtered to CFC 60."""
        from scipy.signal import butter, filtfilt  # It takes half a second to import.

        slowing = -np.gradient(self.velocities, STEP) / STANDARD_GRAVITY
        return filtfilt(*butter(2, 60 * 2.0775, fs=1 / STEP), slowing, padtype="even")

    def figures(self) -> PulseFigures:
        velocities, stopped = self.velocities, np.flatnonzero(self.velocities <= 0)
        around = [stopped[0], stopped[0] - 1] if len(stopped) else None
        return PulseFigures(
            crush=float(cumulative_trapezoid(velocities, dx=STEP).max()),
            standstill_time=float(np.interp(0, velocities[around], self.times[around])) if around else None,
            restitution=max(float(-velocities.min() / velocities[0]), 0.0),
            peak_g=float(self.decelerations().max()),
        )

    def rms_from(self, other: "Pulse") -> float:
        """m/s, over `COMPARED` or as long as both last."""
        count = min(round(COMPARED / STEP) + 1, len(self.velocities), len(other.velocities))
        return float(np.sqrt(np.mean(np.square(self.velocities[:count] - other.velocities[:count]))))
