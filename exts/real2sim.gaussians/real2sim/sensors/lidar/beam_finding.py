"""A spinning LiDAR's beams, found from its points: logs seldom state them.

A beam that leaves from the height h with the slope s has all its points on z = h + s r, where r is their
distance from the axis. Points vote for such lines, and the strongest are taken one by one.
"""

import math

import numpy as np
from scipy.ndimage import uniform_filter1d

from real2sim.scene.beams import MAX_BEAMS, MAX_RANGE, MAX_STEPS, Beams
from real2sim.support.arrays import Array

_VOTERS = 40_000
_HEIGHTS = np.linspace(-0.3, 0.3, 101)
_BIN, _STEEPEST = 2.5e-4, 1.5
"""Slopes."""
_ON_A_BEAM = 4e-4, 0.004
"""A share of its distance, and metres, by which a point may miss its beam."""
_WEAKEST = 0.03
"""Of the strongest beam's votes."""
_MOST_LINES = 160
_SPREAD = 0.1
"""By how much a beam's distances must vary, as a share, to tell its height."""
_EXPLAINED = 0.9
"""The share of points that the beams must hold, or they are none."""
_RAYS_PER_CELL, _LEAST_SWEEPS = 4, 3
_DOWNWARD, _HARDLY = 0.15, 0.2
"""The sine below which a beam surely meets the road, and the share of returns below which it is blind."""
_USUAL = Beams()


def find_beams(sweeps: list[Array], turn_seconds: float) -> tuple[Beams, bool]:
    """From some sweeps [N, 3], each point in the sensor's frame at its own time, and whether they fit.

    Where they do not, as when several sensors were merged, 64 even beams cover the same field as densely.
    """
    points = np.concatenate([np.zeros((0, 3)), *sweeps])
    if len(points) < MAX_BEAMS:
        return Beams(turn_seconds=turn_seconds), False
    voters = points[np.random.default_rng(0).permutation(len(points))[:_VOTERS]]
    across, up = np.hypot(voters[:, 0], voters[:, 1]).clip(min=1e-3), voters[:, 2]
    slopes, heights, held = _lines(across, up)
    azimuths = _covered(np.arctan2(points[:, 1], points[:, 0]))
    reach = _USUAL.reach[0], min(max(math.ceil(np.linalg.norm(points, axis=1).max()), 2.0), MAX_RANGE)
    if fits := held >= _EXPLAINED:
        order = np.argsort(-slopes)
        order = order[
            np.append(True, np.abs(np.diff([slopes[order], heights[order] / 10])).max(axis=0) > _BIN)
        ]
        elevations = np.degrees(np.arctan(slopes[order])).round(4)
        origins = tuple(heights[order].round(4).tolist()) if np.abs(heights).max() > _ON_A_BEAM[1] else ()
        table, sweep = Beams(tuple(elevations.tolist()), origins), max(sweeps, key=len)
        gaps = np.diff(np.sort(10.0 * rings_of(sweep, table) + np.arctan2(sweep[:, 1], sweep[:, 0])))
        gaps = gaps[gaps > np.pi / MAX_STEPS]
        steps = 2 * np.pi / gaps[gaps < 1.5 * np.median(gaps)].mean() if len(gaps) else 1
    else:
        highest, lowest = np.degrees(np.quantile(np.arctan2(up, across), (0.998, 0.002)))
        table = Beams(tuple(np.linspace(highest, lowest, len(_USUAL.elevations)).round(4).tolist()))
        steps = max(map(len, sweeps)) / len(table.elevations) * 360 / (azimuths[1] - azimuths[0])
    steps = min(max(round(steps), 1), MAX_STEPS)
    return Beams(table.elevations, table.heights, steps, azimuths, turn_seconds, reach), fits


def rings_of(points: Array, beams: Beams) -> Array:
    """[N] the beam that each of `points` [N, 3] lies nearest to. Elevations must fall."""
    slopes = np.tan(np.radians(beams.elevations))
    heights = beams.origins(np.arange(len(slopes)))[:, 2]
    across = np.hypot(points[:, 0], points[:, 1]).clip(min=1e-3)
    guess = np.searchsorted(-slopes, (np.median(heights) - points[:, 2]) / across)
    around = (guess[:, None] + np.arange(-4, 4)).clip(0, len(slopes) - 1)
    misses = np.abs(heights[around] + slopes[around] * across[:, None] - points[:, 2:3])
    return np.take_along_axis(around, misses.argmin(axis=1)[:, None], axis=1)[:, 0]


def blind_arcs(
    sweeps: list[Array], beams: Beams, ego_from_lidar: Array
) -> tuple[tuple[int, float, float], ...]:
    """`Beams.blind`: where a beam points at the road, and yet hardly ever returns."""
    width = math.ceil(_RAYS_PER_CELL * 360 / beams.steps)
    edges = np.append(np.arange(-180, 180, width), 180)

    def counted(rings: Array, points: Array) -> Array:
        azimuths = np.degrees(np.arctan2(points[:, 1], points[:, 0]))
        return np.histogram2d(rings, azimuths, (np.arange(len(beams.elevations) + 1), edges))[0]

    rays, points = beams.rays, np.concatenate(sweeps)
    down = rays.directions @ ego_from_lidar[2, :3] < -_DOWNWARD
    fired = len(sweeps) * counted(rays.rings[down], rays.directions[down])
    blind = (counted(rings_of(points, beams), points) < _HARDLY * fired) & (len(sweeps) >= _LEAST_SWEEPS)
    rings, ends = np.nonzero(np.diff(blind, axis=1, prepend=False, append=False))
    return tuple(zip(rings[::2].tolist(), *edges[ends].reshape(-1, 2).T.astype(float).tolist(), strict=True))


def _lines(across: Array, up: Array) -> tuple[Array, Array, float]:
    """Their slopes and heights, and the share of the points that lie on them."""
    bins = round(2 * _STEEPEST / _BIN)
    cells = (((up - _HEIGHTS[:, None]) / across + _STEEPEST) / _BIN).clip(0, bins - 1).astype(np.int32)
    first, bins = int(cells.min()), int(np.ptp(cells)) + 1
    cells += bins * np.arange(len(_HEIGHTS), dtype=np.int32)[:, None] - first

    def votes(rows: Array) -> Array:
        return np.bincount(cells[:, rows].ravel(), minlength=bins * len(_HEIGHTS)).reshape(-1, bins)

    free, lines, strongest = np.ones(len(up), bool), list[tuple[float, ...]](), 0
    tally, tolerance = votes(free).astype(np.float32), _ON_A_BEAM[0] * across + _ON_A_BEAM[1]
    while len(lines) < _MOST_LINES:
        usual = float(np.median([line[1] for line in lines])) if lines else 0.0
        scores = uniform_filter1d(tally, 3) * (1 - 0.2 * np.abs(_HEIGHTS - usual, dtype=np.float32))[:, None]
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        slope, height = (column + first + 0.5) * _BIN - _STEEPEST, _HEIGHTS[row]
        for _ in range(2):
            on = free & (np.abs(height + slope * across - up) < tolerance)
            system = np.vstack([np.column_stack([np.ones(on.sum()), 1 / across[on]]), (0, 0.01)])
            slope, height = np.linalg.lstsq(system, np.append(up[on] / across[on], 0.01 * height))[0]
        if (count := int(on.sum())) <= _WEAKEST * (strongest := max(strongest, count)):
            break
        least, usual_nearness, most = np.quantile(1 / across[on], (0.1, 0.5, 0.9))
        lines.append((slope, float(height), usual_nearness, most - least))
        tally -= votes(on)
        free &= ~on
    else:
        return np.zeros(0), np.zeros(0), 0.0
    slopes, heights, nearness, spreads = np.reshape(lines, (-1, 4)).T
    # A beam that meets only level ground fits any height, so it takes that of the nearest that meets more.
    sure = np.flatnonzero(spreads > _SPREAD * nearness)
    lent = heights[sure[np.abs(slopes[:, None] - slopes[sure]).argmin(axis=1)]] if len(sure) else 0 * heights
    lent = lent.clip(_HEIGHTS[0], _HEIGHTS[-1])
    return slopes + (heights - lent) * nearness, lent, 1 - free.mean()


def _covered(azimuths: Array) -> tuple[float, float]:
    """Degrees: all but the widest empty arc, if that is more than a mast's shadow."""
    degrees = np.unique(np.degrees(azimuths).round(1))
    gaps = np.diff(degrees, append=degrees[0] + 360)
    if gaps.max() < 20 or len(degrees) < 2:
        return _USUAL.azimuths
    first, last = degrees[(gaps.argmax() + 1) % len(degrees)], degrees[gaps.argmax()]
    return round(float(first), 1), round(float(last if last > first else last + 360), 1)
