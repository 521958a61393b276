"""Finds the boundary between pass and fail, in a unit cube, by halving the widest gaps that straddle it."""

import itertools

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from real2sim.support.arrays import Array

TOLERANCE = 1 / 100
"""The share of a range below which a gap is left."""

_BATCH = 4
"""Points asked for at once. It is fixed, so that a search is the same on any number of workers."""
_SCOUTS = 8
"""For each dimension: how many points are tried before it is taken that there is no boundary."""


class Search:
    def __init__(self, dimensions: int, budget: int, seed: int) -> None:
        self.points: list[Array] = []
        self.verdicts: list[bool | None] = []
        """Whether each passed. None is neither."""
        self._dimensions, self._budget = dimensions, budget
        self._scouts = qmc.Halton(dimensions, seed=seed)

    def ask(self) -> list[Array]:
        """The next points, or none at the end. Their verdicts must be added before it is asked again."""
        if not self.points:
            corners = itertools.product((0.0, 1.0), repeat=self._dimensions)
            few = 2**self._dimensions <= self._budget // 2
            first = np.array(list(corners)) if few else self._scouts.random(self._budget // 4)
            new = [*first, np.full(self._dimensions, 0.5)]
        elif {True, False} <= set(self.verdicts):
            new = self._halves()
        else:
            new = list(self._scouts.random(_BATCH)) if len(self.points) < _SCOUTS * self._dimensions else []
        self.points += (new := new[: self._budget - len(self.points)])
        return new

    def gaps(self) -> list[tuple[int, int]]:
        """Each pass and failure with no other point between them, the widest apart first."""
        points, verdicts = np.array(self.points), np.array(self.verdicts)
        pairs = np.array(
            list(itertools.product(*(np.flatnonzero(verdicts == v) for v in (True, False)))), int
        ).reshape(-1, 2)
        ends = points[pairs]
        widths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
        clear = KDTree(points).query(ends.mean(axis=1))[0] > widths / 2 - 1e-9
        return [(a, b) for a, b in pairs[clear][np.argsort(-widths[clear].round(9), kind="stable")].tolist()]

    def _halves(self) -> list[Array]:
        new: list[Array] = []
        for passed, failed in self.gaps():
            middle = (self.points[passed] + self.points[failed]) / 2
            width = np.linalg.norm(self.points[passed] - self.points[failed])
            if width > TOLERANCE and all(np.linalg.norm(middle - other) > width / 2 for other in new):
                new.append(middle)
            if len(new) == _BATCH:
                break
        return new
