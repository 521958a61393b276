"""How near the actors' boxes are to each other, seen from above."""

from collections.abc import Sequence

import numpy as np

from real2sim.scenario.loop.agents import Agent
from real2sim.support.arrays import Array

_OVERPASS = 4.0
"""Metres of height between two that cannot meet."""


class Encounters:
    """Between each of M agents and each of N, along the four directions of their sides."""

    def __init__(self, first: Sequence[Agent], second: Sequence[Agent]) -> None:
        rows = {a: (a.place, a.heading, a.player.half, a.velocity, a.pose[2, 3]) for a in {*first, *second}}
        ours, theirs = (
            np.array([rows[a] for a in each], complex).reshape(-1, 5).T for each in (first, second)
        )
        (place, heading, half, velocity, height), other = ours[:, :, None], theirs[:, None]
        # Each pair, in the frame of either one.
        backs = np.stack(np.broadcast_arrays(heading.conj(), other[1].conj()))
        offsets, rates = (other[0] - place) * backs, (other[3] - velocity) * backs
        turn = other[1] * heading.conj()
        cosine, sine = np.abs(turn.real), np.abs(turn.imag)
        reaches = np.stack(
            [own + cosine * far + 1j * sine * far.conj() for own, far in ((half, other[2]), (other[2], half))]
        )
        self._offsets, self._rates, self._reaches = (
            np.concatenate([z.real, z.imag]) for z in (offsets, rates, reaches)
        )
        self._apart = np.equal.outer([id(a) for a in first], [id(a) for a in second]) | (
            np.abs(other[4] - height) > _OVERPASS
        )
        self.gaps: Array = np.where(self._apart, np.inf, (np.abs(self._offsets) - self._reaches).max(axis=0))
        """[M, N] metres, or a little less between two corners. It is negative where they overlap."""

    def times(self, margin: float = 0.0) -> Array:
        """[M, N] seconds until they are within `margin` metres, at their present velocities, or infinity."""
        rates = np.where(np.abs(self._rates) < 1e-9, 1e-9, self._rates)
        middles, halves = -self._offsets / rates, (self._reaches + margin) / np.abs(rates)
        enter, leave = np.maximum((middles - halves).max(axis=0), 0.0), (middles + halves).min(axis=0)
        return np.where((enter <= leave) & (enter < 1e4) & ~self._apart, enter, np.inf)
