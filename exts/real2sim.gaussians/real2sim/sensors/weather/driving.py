"""What a vehicle's path says of its lamps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from real2sim.support.arrays import Array

_INTERVAL, _MOST_SAMPLES = 0.3, 200
_LEAST_TRIP = 2.0
"""Metres. The boxes of parked vehicles wander by less."""
_WALKING = 1.0
_KNOCK = 6.0
"""Metres a second squared. What leaves its place more abruptly was hit."""
_BRAKING = 1.0, 2.5
"""The same, from a brake lamp's first light to its full."""


@dataclass(frozen=True, eq=False)
class Trip:
    times: Array
    """[T] seconds."""
    positions: Array
    """[T, 3]."""

    @classmethod
    def of(cls, position_at: Callable[[float], Array], keys: Array) -> "Trip":
        """From the first to the last of the times `keys`."""
        start, end = (keys[0], keys[-1]) if len(keys) else (0.0, 0.0)
        times = np.linspace(start, end, 1 + min(int(np.ceil((end - start) / _INTERVAL)), _MOST_SAMPLES))
        return cls(times, np.array([position_at(when) for when in times]))

    @property
    def driven(self) -> bool:
        """Whether it goes anywhere under its own power."""
        speeds = self._speeds()
        if not (speeds > _WALKING).any():
            return False
        first, interval = int((speeds > _WALKING).argmax()), self.times[1] - self.times[0]
        if first and speeds[first : first + 2].max() - speeds[first - 1] > _KNOCK * interval:
            return False
        far = np.linalg.norm(self.positions - self.positions[0], axis=1).max() > _LEAST_TRIP
        return bool(far or speeds.min() > _WALKING)

    def braking(self, time_s: float) -> float:
        """From 0 to 1. A driver who stands keeps a foot on the brake."""
        speeds = self._speeds()
        if len(speeds) < 2:
            return 0.0
        middles = (self.times[1:] + self.times[:-1]) / 2
        before, now, after = np.interp(time_s + _INTERVAL * np.array([-1, 0, 1]), middles, speeds)
        slowing = np.interp((before - after) / (2 * _INTERVAL), _BRAKING, (0, 1))
        return float(max(slowing, np.interp(now, (0.2, 0.6), (1, 0))))

    def _speeds(self) -> Array:
        return np.linalg.norm(np.diff(self.positions, axis=0), axis=1) / np.diff(self.times)
