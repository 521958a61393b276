"""How hard a body was hit, from the velocity of its core."""

from dataclasses import dataclass, replace

import numpy as np

from real2sim.physics.dynamics.state import TICK
from real2sim.support.arrays import Array

STANDARD_GRAVITY = 9.80665

_LONGEST_PULSE, _LONGEST_PAUSE = 60, 4
"""Ticks. A vehicle's own recorder counts Δv over 300 ms at most."""


@dataclass(frozen=True)
class Readout:
    delta_v: float = 0.0
    """m/s: the greatest change of velocity within one collision."""
    peak_g: float = 0.0
    """The greatest acceleration, as a mean over 10 ms."""
    peak_deformation: float = 0.0
    """Metres: the furthest that any part was from its place, measured from the core."""
    deformation: float = 0.0
    """The same, now."""

    def summary(self, delta_v: str = "Δv") -> str:
        """`delta_v` is what to call that, where a font has no Greek."""
        speed, crush = 3.6 * self.delta_v, self.peak_deformation
        return f"{delta_v} {speed:.0f} km/h, crush {crush:.2f} m, peak {self.peak_g:.0f} g"


class Recorder:
    def __init__(self) -> None:
        self.readout = Readout()
        self._first = self._last = -_LONGEST_PULSE
        self._before = np.zeros(3)

    def struck(self, tick: int, velocities: list[Array]) -> tuple[int, Array]:
        """With the core's `velocities` two ticks ago, one tick ago and now.

        It returns the tick at which this collision began, and the change of velocity [3] since.
        """
        if tick - self._last > _LONGEST_PAUSE or tick - self._first > _LONGEST_PULSE:
            self._first, self._before = tick, velocities[1]
        self._last = tick
        change = float(np.linalg.norm(velocities[2] - self._before))
        load = float(np.linalg.norm(velocities[2] - velocities[0])) / (2 * TICK * STANDARD_GRAVITY)
        so_far = self.readout
        self.readout = replace(so_far, delta_v=max(so_far.delta_v, change), peak_g=max(so_far.peak_g, load))
        return self._first, velocities[2] - self._before

    def deformed(self, metres: float) -> None:
        peak = max(self.readout.peak_deformation, metres)
        self.readout = replace(self.readout, peak_deformation=peak, deformation=metres)
