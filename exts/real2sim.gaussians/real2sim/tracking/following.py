"""Follow one moving thing from scan to scan, both ways from where it is plainest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from real2sim.support.arrays import Array
from real2sim.tracking.boxing import WALKING
from real2sim.tracking.grouping import SQUASH, thinned
from real2sim.tracking.scans import TALLEST, Scan

TOP_SPEED = 45.0

_LEAST_POINTS = 8
_LONGEST = 20.0
_FLEETING = 0.35
"""The share of a group's returns that must have been seen through, for it to be taken as moving."""
_HIGHEST_FOOT, _LOWEST_TOP = 1.3, 0.7
"""Metres. What hangs higher is foliage, and what stays lower is a kerb."""
_REMEMBERED = 3
"""Sightings that make up the shape that is looked for."""
_HIDDEN_SECONDS = 1.2
_SLACK, _WALKER_SLACK, _SPEED_DOUBT, _ACCELERATION = 0.8, 0.1, 1.5, 6.0
"""Metres, m/s and m/s² by which a thing may stray from where it was expected."""
_VELOCITY_SECONDS = 0.4
_TOUCHING, _GROWTH = 0.4, 0.7
"""Metres from the shape within which a return is on it, and within which all of a group must lie."""
_SMALL, _PERSON = 1.5, 0.5
"""Metres across a group that may be a walker, and the radius that it is then held to. Without one, its shape
would take in each who brushes past."""
_MATCHED = 120
_FINEST = 0.01
_STEPS = np.indices((3, 3)).reshape(2, -1).T - 1
_TOLERANCE, _FAR = 0.12, 0.8
"""Metres from its nearest, at which a point begins to cost, and past which it costs no more."""
_RELUCTANCE = 0.1
"""The cost of a square metre of shift, which holds a shape that fits anywhere along a side."""
_RIVALS = 6


@dataclass(frozen=True, eq=False)
class Sighting:
    scan: Scan
    rows: Array
    place: Array
    """[2] where one point of the thing is, at the scan's time."""
    sure: bool = True
    """Otherwise it may be a piece of something that stands there."""


def moving_groups(scan: Scan) -> Iterator[Array]:
    """The rows of each group that looks like something on the move."""
    counts, fleeting = np.bincount(scan.groups), np.bincount(scan.groups, scan.fleeting)
    for group in np.flatnonzero((counts >= _LEAST_POINTS) & (fleeting > _FLEETING * counts)):
        points = scan.points[scan.members[group]]
        low, high = points.min(axis=0), points.max(axis=0)
        if low[2] < _HIGHEST_FOOT and _LOWEST_TOP < high[2] < TALLEST - 0.3 and max(high - low) < _LONGEST:
            yield scan.members[group]


def plainness(scan: Scan, rows: Array) -> tuple[bool, float]:
    """Large groups rank first, by their moving returns. Small ones go by density, as two people who touch
    are a poor start."""
    spread, count = _spread(scan, rows), float(scan.fleeting[rows].sum())
    return (True, count) if spread > _SMALL else (False, count / max(spread, _PERSON) ** 3)


def _spread(scan: Scan, rows: Array) -> float:
    return float(np.linalg.norm(np.ptp(scan.points[rows, :2], axis=0)))


def follow(scans: Sequence[Scan], index: int, rows: Array, rivals: Sequence[list[Array]]) -> list[Sighting]:
    """All sightings, in order, of the `rows` of one scan. `rivals` are each scan's `moving_groups`."""
    first = Sighting(scans[index], rows, scans[index].points[rows, :2].mean(axis=0, dtype=float))
    beside = [(scans[other], rivals[other]) for other in (index - 1, index + 1) if 0 <= other < len(scans)]
    velocity = _first_velocity(first, beside)
    if velocity is None:
        return [first]
    earlier = _walk(first, velocity, (scans[other] for other in range(index - 1, -1, -1)))
    later = _walk(first, velocity, (scans[other] for other in range(index + 1, len(scans))))
    return [*reversed(earlier), first, *later]


def align(points: Array, onto: Array, shift: Array, stride: float) -> Array:
    """The shift [2], within twice `stride` of the given one, that lays `points` [N, 3] on `onto` [M, 3].

    It is a search in ever finer steps. Closest-point iteration would creep along a car's flat back, where
    only the corners say which way to go.
    """
    tree, points, start = KDTree(onto * SQUASH), points[:: 1 + len(points) // _MATCHED] * SQUASH, shift
    while stride > _FINEST:
        trials = shift + stride * _STEPS
        distances = tree.query(points + np.pad(trials, ((0, 0), (0, 1)))[:, None])[0]
        costs = np.log1p(np.square(distances.clip(max=_FAR) / _TOLERANCE)).mean(axis=1)
        shift, stride = (
            trials[(costs + _RELUCTANCE * np.square(trials - start).sum(axis=1)).argmin()],
            stride / 2,
        )
    return shift


def _shape(sightings: Sequence[Sighting], velocity: Array) -> Array:
    """[N, 3] their points about their places."""
    points = np.concatenate([s.scan.steadied(s.rows, velocity) - np.append(s.place, 0) for s in sightings])
    return points[thinned(points, 0.1)]


def _search(
    shape: Array, scan: Scan, guess: Array, velocity: Array, slack: float
) -> tuple[Array, Array, Array]:
    """The shape's place [2] near `guess`, the free rows around there, and their points about that place."""
    reach = slack + _GROWTH + np.abs(velocity) * np.abs(scan.delays).max(initial=0)
    rows = scan.free_within(
        guess + shape[:, :2].min(axis=0) - reach, guess + shape[:, :2].max(axis=0) + reach
    )
    points = scan.steadied(rows, velocity)
    # Its hidden part would drag the shape toward the part that shows.
    shown = shape[scan.horizon.shows(scan.raised(shape + np.append(guess, 0), guess))]
    place = align(shown, points, guess, slack / 2) if len(rows) and len(shown) else guess
    return place, rows, points - np.append(place, 0)


def _first_velocity(first: Sighting, beside: Sequence[tuple[Scan, list[Array]]]) -> Array | None:
    """The one that best explains the scans on both sides, of those that lead to another moving group."""
    guesses = [np.zeros(2)]
    for scan, groups in beside:
        toward = [
            scan.points[rows, :2].mean(axis=0) - first.place for rows in groups if scan.free[rows].any()
        ]
        guesses += [
            step / (scan.time - first.scan.time) for step in sorted(toward, key=np.linalg.norm)[:_RIVALS]
        ]
    best, best_fit = None, 0.25
    for guess in (guess for guess in guesses if np.linalg.norm(guess) < TOP_SPEED):
        shape, fits, velocities = _shape([first], guess), [], []
        for scan, _ in beside:
            seconds = scan.time - first.scan.time
            place, _, points = _search(shape, scan, first.place + guess * seconds, guess, _SLACK)
            distances = KDTree(points).query(shape[:: 1 + len(shape) // _MATCHED])[0]
            fits.append(np.exp(-np.square(distances / 0.3)).mean())
            velocities.append((place - first.place) / seconds)
        # In a line of like cars, the next one fits as well, but at a higher speed.
        if (fit := sum(fits) * (1 - 0.3 * np.linalg.norm(guess) / TOP_SPEED)) > best_fit:
            best, best_fit = np.average(velocities, axis=0, weights=fits), fit
    return best


def _walk(first: Sighting, velocity: Array, scans: Iterator[Scan]) -> list[Sighting]:
    """The sightings in `scans`, up to the last sure one."""
    path, sure = [first], [first]
    walks = _spread(first.scan, first.rows) < _SMALL and np.linalg.norm(velocity) < WALKING
    radius = _PERSON if walks else np.inf
    for scan in scans:
        seconds = scan.time - path[-1].scan.time
        if abs(scan.time - sure[-1].scan.time) > _HIDDEN_SECONDS:
            break
        slack = abs(seconds) * _SPEED_DOUBT + (
            _WALKER_SLACK if walks else _SLACK + _ACCELERATION * seconds**2 / 2
        )
        shape = _shape(sure[-_REMEMBERED:], velocity)
        if sighting := _sight(shape, scan, path[-1].place + velocity * seconds, velocity, slack, radius):
            path.append(sighting)
        if sighting and sighting.sure:
            before = next(
                (s for s in reversed(sure) if abs(scan.time - s.scan.time) > _VELOCITY_SECONDS), first
            )
            velocity = (sighting.place - before.place) / (scan.time - before.scan.time)
            sure.append(sighting)
    return sure[1:]


def _sight(
    shape: Array, scan: Scan, guess: Array, velocity: Array, slack: float, radius: float
) -> Sighting | None:
    """It takes no point further than `radius` from the middle of the shape."""
    place, rows, points = _search(shape, scan, guess, velocity, slack)
    if np.linalg.norm(place - guess) > 0.9 * slack:  # It ran into the end of the search.
        return None
    distances = KDTree(shape * SQUASH).query(points * SQUASH)[0]
    groups, touching = scan.groups[rows], distances < _TOUCHING
    # A group that reaches far from the shape is something else, of which only the touching part may be ours.
    whole = np.zeros(len(rows), bool)
    for group in np.unique(groups[touching]):
        own = groups == group
        if (distances[own] < _GROWTH).sum() > 0.85 * scan.free[scan.members[group]].sum():
            whole |= own
    mine = (whole | touching) & (
        np.linalg.norm(points[:, :2] - np.median(shape[:, :2], axis=0), axis=1) < radius
    )
    if mine.sum() < 3:
        return None
    sure = whole[mine].sum() > 0.5 * mine.sum() or scan.fleeting[rows[mine]].mean() > _FLEETING
    return Sighting(scan, rows[mine], place, bool(sure))
