"""The rays that a spinning LiDAR fires in one turn."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

MAX_BEAMS = 512
MAX_STEPS = 8192
MAX_RANGE = 1000.0
"""Metres."""

_MAX_ARCS = 10_000
_ARC_CELLS = 3600


def _spread(*knots: tuple[int, float]) -> tuple[float, ...]:
    """Degrees, evenly spaced between the beams that are given by index."""
    indices, degrees = zip(*knots, strict=True)
    return tuple(np.interp(np.arange(indices[-1] + 1), indices, degrees).round(3).tolist())


BEAM_TABLES = {
    32: _spread((0, 10.67), (31, -30.67)),
    64: _spread((0, 2.0), (31, -8.33), (32, -8.83), (63, -24.33)),
    128: _spread((0, 15.0), (8, 5.0), (108, -6.0), (127, -25.0)),
}
"""As on Velodyne's HDL-32E and HDL-64E, and like its VLS-128, whose beams crowd round the horizon."""


@dataclass(frozen=True)
class Beams:
    """In the sensor's frame, with x forward and z up. A sweep's time is when it faces x."""

    elevations: tuple[float, ...] = BEAM_TABLES[64]
    """Degrees above the horizontal. A point's ring is its index here."""
    heights: tuple[float, ...] = ()
    """Metres above the sensor's origin from which each beam leaves, or none if all leave from there."""
    steps: int = 1024
    """Firings in a whole turn."""
    azimuths: tuple[float, float] = (-180.0, 180.0)
    """Degrees to the left of x between which it fires. The second is the greater, by up to 360."""
    turn_seconds: float = 0.1
    """Negative if it turns clockwise from above, and 0 if a sweep is one instant."""
    reach: tuple[float, float] = (1.0, 120.0)
    """The least and the greatest range, in metres."""
    noise: float = 0.0
    """The standard deviation of a range, in metres."""
    blind: tuple[tuple[int, float, float], ...] = ()
    """Arcs in which a beam never returns, as on a bonnet: its ring, and the azimuths at either end."""

    def __post_init__(self) -> None:
        (first, last), (near, far) = self.azimuths, self.reach
        for holds, rule in (
            (1 <= len(self.elevations) <= MAX_BEAMS, f"beams: there must be 1 to {MAX_BEAMS}"),
            (all(abs(e) <= 90 for e in self.elevations), "beams: elevations must be within ±90 degrees"),
            (len(self.heights) in (0, len(self.elevations)), "heights: there must be one for each beam"),
            (all(abs(height) <= 1 for height in self.heights), "heights: must be within ±1 m"),
            (1 <= self.steps <= MAX_STEPS, f"steps: must be from 1 to {MAX_STEPS}"),
            (-360 <= first < last <= min(first + 360, 360), "azimuths: must rise, by up to 360 degrees"),
            (abs(self.turn_seconds) <= 1, "turn: must take at most 1 s"),
            (0 <= near < far <= MAX_RANGE, f"range: must rise, within 0 to {MAX_RANGE:g} m"),
            (0 <= self.noise <= 1, "noise: must be from 0 to 1 m"),
            (len(self.blind) <= _MAX_ARCS, f"blind: there may be up to {_MAX_ARCS:,} arcs"),
            (
                all(r in range(len(self.elevations)) and -180 <= a < b <= 180 for r, a, b in self.blind),
                "blind: each arc is a beam's index, and two azimuths that rise within ±180 degrees",
            ),
        ):
            if not holds:
                raise InputError(rule)

    @cached_property
    def firings(self) -> Array:
        """[S] the steps at which it fires, counted from x. Those behind are -`steps` / 2 and up."""
        first, last = (math.ceil(degrees * self.steps / 360 - 1e-9) for degrees in self.azimuths)
        return (np.arange(first, last) + self.steps // 2) % self.steps - self.steps // 2

    @cached_property
    def rays(self) -> "BeamRays":
        """Ring by ring."""
        rings, steps = (
            a.ravel() for a in np.meshgrid(range(len(self.elevations)), self.firings, indexing="ij")
        )
        return self.rays_at(rings, steps * (2 * np.pi / self.steps))

    def rays_at(self, rings: Array, azimuths: Array) -> "BeamRays":
        """Of the beams `rings` [R], at any `azimuths` [R], in radians within ±π."""
        up = np.radians(self.elevations)[rings]
        directions = np.column_stack(
            [np.cos(up) * np.cos(azimuths), np.cos(up) * np.sin(azimuths), np.sin(up)]
        )
        return BeamRays(self.origins(rings), directions, azimuths * (self.turn_seconds / (2 * np.pi)), rings)

    def is_blind(self, rays: "BeamRays") -> Array:
        """[R] for rays of any table: each counts as the beam whose elevation is nearest."""
        cells = np.zeros((len(self.elevations), _ARC_CELLS + 1), bool)
        for ring, *ends in self.blind:
            first, last = (round((degrees / 360 + 0.5) * _ARC_CELLS) for degrees in ends)
            cells[int(ring), first : last + 1] = True
        (x, y, z), order = rays.directions.T, np.argsort(self.elevations)
        sines = np.sin(np.radians(self.elevations))[order]
        rings = order[np.searchsorted((sines[1:] + sines[:-1]) / 2, z)]
        return cells[rings, ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _ARC_CELLS).astype(int)]

    def origins(self, rings: Array) -> Array:
        """[R, 3] where the beams `rings` [R] leave from."""
        return np.outer(np.array(self.heights or [0.0] * len(self.elevations))[rings], (0, 0, 1))


@dataclass(frozen=True, eq=False)
class BeamRays:
    """R rays, each in the sensor's frame at its own time."""

    origins: Array
    """[R, 3]."""
    directions: Array
    """[R, 3], of unit length."""
    delays: Array
    """[R] seconds after the sweep's time."""
    rings: Array
    """[R]."""

    def select(self, rows: Array) -> "BeamRays":
        return BeamRays(self.origins[rows], self.directions[rows], self.delays[rows], self.rings[rows])

    @cached_property
    def span(self) -> float:
        """The longest delay, early or late."""
        return float(np.abs(self.delays).max(initial=0))

    @cached_property
    def neighbourly(self) -> Array:
        """[R] int32: an order that goes round four rings at a time, so neighbours follow each other."""
        azimuths = np.arctan2(self.directions[:, 1], self.directions[:, 0])
        return np.argsort(self.rings // 4 * 10 + azimuths).astype(np.int32)

    @cached_property
    def packed(self) -> Array:
        """[R, 7] float32 origins, directions and delays."""
        return np.concatenate([self.origins, self.directions, self.delays[:, None]], axis=1, dtype=np.float32)
