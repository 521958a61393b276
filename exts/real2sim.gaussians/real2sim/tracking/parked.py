"""Vehicles that stand still: the groups of returns that a bodywork explains, and no ray passes through.

A false one would replace a hedge with a car, while a missed one only stays in the background. So a group
has to pass every test.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from real2sim.compute.threads import parallel_map
from real2sim.logs.model import Track
from real2sim.scene.poses import Trajectory, transform_points
from real2sim.scene.vehicles.bodywork import Bodywork, Style, styles_of
from real2sim.scene.vehicles.fitting import Clues, fit_bodywork, likely_shapes
from real2sim.scene.vehicles.surface import Faces
from real2sim.support.arrays import Array
from real2sim.tracking.boxing import LABELS, extents, level_poses, squaring_turn, turned, vehicle_box
from real2sim.tracking.grouping import groups_of, rows_by_group, thinned
from real2sim.tracking.scans import Scan

_NEAR = 45.0
"""Metres from the sensor, beyond which there are too few returns to tell."""
_VOXEL = 0.1
_GAPS = 1.0, 0.6, 0.35, 0.22
"""Metres. A group that is no vehicle is divided at the next, which parts a car from a hedge or a post."""
_LEAST_POINTS, _FITTED = 40, 300
_HEIGHTS, _HIGHEST_FOOT, _LONGEST, _WIDEST = (1.15, 3.9), 0.8, 13.5, 2.9
_SEEN = (1.2, 1.3), (3.0, 0.9)
"""Metres along and across that the returns must span, from an end or from a side. A wall has no depth."""
_SEEN_OF_A_LORRY = 4.5, 1.9
"""A lorry or a bus is much like a shed, so more of it must show."""
_LARGEST_CAR = 6.6, 2.45
_ON, _LEAST_ON = 0.1, 0.62
"""Metres from the bodywork within which a return is on it, and the share of them that must be."""
_OFF, _BESIDE, _MOST_OFF, _MOST_BESIDE = 0.15, 0.6, 0.1, 0.2
"""Metres outside it, and how many may be there, as shares of its returns: of its own, and of any."""
_CORE = np.stack(np.meshgrid(np.linspace(-0.4, 0.4, 9), np.linspace(-0.3, 0.3, 4), (0.55, 0.75)), -1).reshape(
    -1, 3
)
"""Shares of the length and width, and metres up: under the windows, where every vehicle is solid."""
_WITNESSES, _MOST_HOLLOW = 12, 0.1
_QUARTER_TURN = np.radians(np.arange(0, 90, 1.5))


@dataclass(frozen=True, eq=False)
class _Candidate:
    body: Bodywork
    steady_from_body: Array
    cost: float

    def local(self, points: Array) -> Array:
        return transform_points(np.linalg.inv(self.steady_from_body), points)

    def gaps(self, points: Array) -> Array:
        """[N] metres from its surface out to `points` [N, 3]."""
        return Faces(self.body, *self.local(points).T.astype(np.float32)).whole


def find_parked(scans: Sequence[Scan]) -> list[Track]:
    """Among the returns that no mover claimed. Each has no id, and one level pose in the steady world."""
    return _Search(scans).run()


class _Search:
    def __init__(self, scans: Sequence[Scan]) -> None:
        clouds = [scan.points[scan.free & ~scan.fleeting] for scan in scans]
        rows = thinned(points := np.concatenate(clouds), _VOXEL)
        self._scans, self._points = scans, points[rows]
        self._seen_in = np.repeat(np.arange(len(scans)), [len(cloud) for cloud in clouds])[rows]
        self._eyes = np.array([scan.horizon.eye[:2] for scan in scans])
        self._tree = KDTree(self._points[:, :2], balanced_tree=False)

    def run(self) -> list[Track]:
        groups = self._divided(np.arange(len(self._points)), _GAPS[0])
        found = parallel_map(lambda rows: list(self._vehicles(rows, _GAPS[1:], new=True)), groups)
        return [track for tracks in found for track in tracks]

    def _vehicles(self, rows: Array, gaps: Sequence[float], new: bool) -> Iterator[Track]:
        if new and (track := self._vehicle(rows)):
            yield track
        elif gaps:
            for part in self._divided(rows, gaps[0]):
                yield from self._vehicles(part, gaps[1:], new=len(part) < len(rows))

    def _divided(self, rows: Array, gap: float) -> list[Array]:
        parts = rows_by_group(groups_of(self._points[rows], np.full(len(rows), gap)))
        return [rows[part] for part in parts if len(part) >= _LEAST_POINTS]

    def _vehicle(self, rows: Array) -> Track | None:
        points, witnesses = self._points[rows], np.unique(self._seen_in[rows])
        low, high = extents(points)
        distances = np.linalg.norm(self._eyes[witnesses] - (low + high)[:2] / 2, axis=1)
        sized = _HEIGHTS[0] < high[2] < _HEIGHTS[1] and low[2] < _HIGHEST_FOOT and max(high - low) < _LONGEST
        if not sized or distances.min() > _NEAR:
            return None
        turn = squaring_turn(points[:, :2], _QUARTER_TURN)
        fits = [
            fit for way in (turn, turn + np.pi / 2) for fit in _fitted(points, self._eyes[witnesses], way)
        ]
        best = min(fits, key=lambda fit: fit.cost, default=None)
        if best is None or not self._explains(best, points) or self._is_hollow(best, witnesses):
            return None
        place, ahead = best.steady_from_body[None, :2, 3], best.steady_from_body[None, :2, 0]
        passed = np.array([self._scans[witnesses[distances.argmin()]].time])
        path = Trajectory(passed, level_poses(place, np.arctan2(ahead[:, 1], ahead[:, 0])))
        return Track("", LABELS[best.body.style], best.body.size, path)

    def _explains(self, fit: _Candidate, points: Array) -> bool:
        low, high = extents(fit.local(points))
        seen = (high - low)[:2]
        if fit.body.style in (Style.TRUCK, Style.BUS):
            shaped = (seen > _SEEN_OF_A_LORRY).all()
        else:
            shaped = (seen > _SEEN).all(axis=1).any() and (seen < _LARGEST_CAR).all()
        gaps = fit.gaps(points)
        if not shaped or (np.abs(gaps) < _ON).mean() < _LEAST_ON or (gaps > _OFF).mean() > _MOST_OFF:
            return False
        around = fit.gaps(
            self._points[self._tree.query_ball_point(fit.steady_from_body[:2, 3], fit.body.length)]
        )
        return bool(np.count_nonzero((around > _OFF) & (around < _BESIDE)) < _MOST_BESIDE * len(points))

    def _is_hollow(self, fit: _Candidate, witnesses: Array) -> bool:
        core = transform_points(fit.steady_from_body, _CORE * (fit.body.length, fit.body.width, 1))
        scans = [self._scans[index] for index in witnesses[:: 1 + len(witnesses) // _WITNESSES]]
        through = [
            scan.horizon.sees_through(scan.raised(core, fit.steady_from_body[:2, 3])) for scan in scans
        ]
        return bool((np.mean(through, axis=0) > 0.3).mean() > _MOST_HOLLOW)


def _fitted(points: Array, eyes: Array, heading: float) -> Iterator[_Candidate]:
    """The likely bodyworks along `heading`, facing either way."""
    local = turned(points, -heading)
    low, high = extents(local)
    if high[1] - low[1] > _WIDEST or not ((high - low)[:2] > np.multiply(_SEEN, 0.8)).all(axis=1).any():
        return
    box, few = vehicle_box(local, turned(eyes, -heading)), points[:: 1 + len(points) // _FITTED]
    for pose in level_poses(turned(np.array([box.centre] * 2), heading), heading + np.array([0, np.pi])):
        clues = Clues(box.size, transform_points(np.linalg.inv(pose), few), np.zeros((0, 2, 3)))
        for usual in likely_shapes(styles_of(box.label), clues)[:2]:
            fit = fit_bodywork(clues, usual, rough=True)
            yield _Candidate(fit.body, pose @ fit.box_from_body, fit.cost)
