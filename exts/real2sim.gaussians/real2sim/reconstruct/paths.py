"""Smooth paths through noisy or missing poses."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, CubicSpline, make_interp_spline
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation, RotationSpline

from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array

_KNOT_SECONDS = 0.2
_KNOT_FRAMES = 2.0
_SMOOTHING = 2.0
"""The weight of changes in acceleration between knots, against the boxes."""
_JERK = np.array([-1.0, 3.0, -3.0, 1.0])
_PARKED_METRES = 0.75
_PARKED_SPEED = 0.3
_PARKED_RADIANS = 0.2
_LONGEST_BRIDGE = 0.35
"""Seconds between seen frames beyond which a spline knows less than the log. Past either end it is half."""
_LEAST_TO_JUDGE = 6
"""Frames. With fewer, a log is taken to be like most: good turns, and positions that jump."""


@dataclass(frozen=True, eq=False)
class Spline:
    """An actor's path as a cubic B-spline over x, y, z, yaw, pitch and roll. A parked one has one knot."""

    start: float
    interval: float
    coefficients: Array
    """[K, 6]."""

    def basis(self, times: Array) -> tuple[Array, Array]:
        """The coefficients [T, 4] that make up the pose at each of `times`, and their weights [T, 4]."""
        count = len(self.coefficients)
        if count == 1:
            return np.zeros((len(times), 4), int), np.full((len(times), 4), 0.25)
        knots = self.start + self.interval * np.arange(-3, count + 1)
        matrix = BSpline.design_matrix(times, knots, 3, extrapolate=True)
        rows, weights = matrix.indices.reshape(-1, 4), matrix.data.reshape(-1, 4)
        # Hardly a frame depends on an outermost coefficient, so it would wander. Each is instead what gives
        # its span a steady acceleration.
        first, last = rows[:, 0] == 0, rows[:, 3] == count - 1
        for end, ending in ((0, first), (3, last & ~first)):
            weights[ending] -= np.outer(weights[ending, end], _JERK / _JERK[end])
        return rows, weights


def spline_poses(coefficients: Array, rows: Array, weights: Array) -> Array:
    """[T, 4, 4], from the result of `Spline.basis`."""
    values = np.einsum("tk,tkc->tc", weights, coefficients[rows])
    (cy, cp, cr), (sy, sp, sr) = np.cos(values[:, 3:].T), np.sin(values[:, 3:].T)
    poses = np.zeros((len(values), 4, 4))
    poses[:, :3, :3] = np.transpose(
        [
            [cy * cp, sy * cp, -sp],
            [cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr],
            [cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr],
        ]
    )
    poses[:, :3, 3], poses[:, 3, 3] = values[:, :3], 1.0
    return poses


def fit_spline(times: Array, world_from_box: Array) -> Spline:
    angles = np.unwrap(Rotation.from_matrix(world_from_box[:, :3, :3]).as_euler("ZYX"), axis=0)
    values = np.hstack([world_from_box[:, :3, 3], angles])
    duration = times[-1] - times[0]
    if len(times) == 1 or _is_parked(times, values):
        return Spline(times[0], 1.0, np.median(values, axis=0, keepdims=True))
    spans = max(1, round(min(duration / _KNOT_SECONDS, (len(times) - 1) / _KNOT_FRAMES)))
    count = spans + 3
    rows, weights = Spline(times[0], duration / spans, np.zeros((count, 6))).basis(times)
    design = sparse.csr_array(
        (weights.ravel(), rows.ravel(), np.arange(0, rows.size + 1, 4)), (len(times), count)
    )
    bends = sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], (count - 2, count)).tocsr()
    jerks = bends[1:] - bends[:-1]
    system = design.T @ design + _SMOOTHING * jerks.T @ jerks + 1e-3 * bends.T @ bends
    return Spline(times[0], duration / spans, spsolve(system.tocsc(), design.T @ values))


def _is_parked(times: Array, values: Array) -> bool:
    """Boxes on a parked car wander, so this looks at their trend and not at each step."""
    thirds = np.array([np.median(part, axis=0) for part in np.array_split(values, min(3, len(values)))])
    travelled = np.linalg.norm(np.ptp(thirds[:, :2], axis=0))
    limit = min(_PARKED_METRES, _PARKED_SPEED * (times[-1] - times[0]) * 2 / 3)
    return bool(travelled < limit and np.ptp(thirds[:, 3]) < _PARKED_RADIANS)


def fill_between(times: Array, logged: Array, adjusted: Array, known: Array) -> Array:
    """The ego's poses [T, 4, 4], where only the moments `known` [K] of `adjusted` were seen by a camera.

    There are two guesses for the rest: a spline through the adjusted poses, and the log with its correction
    interpolated. The log may know how the vehicle shook meanwhile, or may only jitter. So each axis takes as
    much of it as the cameras confirmed at the known moments.
    """
    rotations, found = Rotation.from_matrix(logged[:, :3, :3]), Rotation.from_matrix(adjusted[known, :3, :3])
    places, seen = adjusted[known, :3, 3], times[known]
    corrections = np.hstack([(found * rotations[known].inv()).as_rotvec(), places - logged[known, :3, 3]])
    inner = times.clip(seen[0], seen[-1])
    if len(known) > 1:
        corrections = make_interp_spline(seen, corrections, k=1)(inner)
    rotations, positions = (
        Rotation.from_rotvec(corrections[:, :3]) * rotations,
        logged[:, :3, 3] + corrections[:, 3:],
    )
    if len(known) == 1:
        return rigid(rotations, positions)

    gaps = np.diff(seen)[np.searchsorted(seen, times).clip(1, len(known) - 1) - 1]
    near = times.clip(seen[0] - _LONGEST_BRIDGE / 2, seen[-1] + _LONGEST_BRIDGE / 2)
    bridged = ((times == near) & (gaps < _LONGEST_BRIDGE))[:, None]
    doubt = bridged * (1 - _confirmed(seen, logged[known], adjusted[known]))
    to_spline = (rotations.inv() * RotationSpline(seen, found)(near)).as_rotvec()
    positions += doubt[:, 3:] * (CubicSpline(seen, places)(near) - positions)
    return rigid(rotations * Rotation.from_rotvec(doubt[:, :3] * to_spline), positions)


def _confirmed(times: Array, logged: Array, adjusted: Array) -> Array:
    """[6] the share of the log's quick turns, and then shifts, that the adjusted poses have too."""

    def shakes(poses: Array) -> Array:
        turns = Rotation.from_matrix(poses[:-1, :3, :3].mT @ poses[1:, :3, :3]).as_rotvec()
        rates = np.hstack([turns, np.diff(poses[:, :3, 3], axis=0)])
        for order in (1, 2, 3):
            rates = (rates if order == 1 else np.diff(rates, axis=0)) / (times[order:] - times[:-order])[
                :, None
            ]
        return rates

    if len(times) < _LEAST_TO_JUDGE:
        return np.repeat([1.0, 0.0], 3)
    theirs, ours = shakes(logged), shakes(adjusted)
    return ((theirs * ours).sum(axis=0) / (np.square(theirs).sum(axis=0) + 1e-12)).clip(0, 1)
