"""Bundle adjustment of the ego's poses.

Gauss-Newton over one pose for each frame and one inverse depth for each corner, under a Cauchy loss. The
LiDAR's depths give the scale, and the logged poses hold the whole in place. Without LiDAR they do both.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from real2sim.compute.threads import parallel_map
from real2sim.reconstruct.features import Features
from real2sim.reconstruct.recording import Recording
from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array

_POSE_SIGMA = np.array([0.003] * 3 + [0.3] * 3)
"""Radians and metres by which a logged pose may be off."""
_STEP_SIGMA = np.array([0.003] * 3 + [0.05] * 3)
"""And by which that error may change from one frame to the next."""
_LIDAR_SIGMA = 0.015
"""Of a measured inverse depth, relative. A guessed one has `_GUESS_SIGMA`."""
_GUESS_SIGMA = 3.0
_CAUCHY_PIXELS = (8.0, 3.0, 1.5, 0.7, 0.5, 0.5)
"""One iteration each: wide at first, while the poses are still far off."""
_TRIANGULATING_PIXELS = (16.0, 8.0, 4.0)
"""The same for the depths alone, which come first where all are guesses."""


@dataclass(frozen=True, eq=False)
class Adjustment:
    ego: Array
    """[F, 4, 4] world_from_ego. Frames without a photo are not adjusted to any purpose."""
    error_before: float
    """The median reprojection error, in pixels."""
    error_after: float


def adjust_bundle(recording: Recording, batches: list[Features]) -> Adjustment:
    logged = recording.logged_ego
    if not batches:
        return Adjustment(logged, 0.0, 0.0)
    count = len(logged)
    problems = [_Reprojection(features) for features in batches]
    # Each frame's correction is a turn about the ego's origin and a shift, both along the world's axes.
    corrections = np.zeros((count, 6))
    steps = sparse.eye(count - 1, count, 1) - sparse.eye(count - 1, count)
    stiffness = sparse.kron(sparse.eye(count), np.diag(_POSE_SIGMA**-2))
    stiffness += sparse.kron(steps.T @ steps, np.diag(_STEP_SIGMA**-2))

    for scale in () if any(features.measured.any() for features in batches) else _TRIANGULATING_PIXELS:
        parallel_map(partial(_Reprojection.triangulate, ego=logged, scale=scale), problems)
    errors = []
    for scale in _CAUCHY_PIXELS:
        reduce = partial(_Reprojection.reduce, ego=_corrected(logged, corrections), scale=scale)
        systems, slopes, lengths = zip(*parallel_map(reduce, problems), strict=True)
        errors.append(float(np.median(np.concatenate(lengths))))
        step = -spsolve(sum(systems, stiffness).tocsc(), sum(slopes, stiffness @ corrections.ravel()))
        corrections += step.reshape(count, 6)
        for problem in problems:
            problem.follow(step)
    return Adjustment(_corrected(logged, corrections), errors[0], errors[-1])


def _corrected(poses: Array, corrections: Array) -> Array:
    turned = Rotation.from_rotvec(corrections[:, :3]) * Rotation.from_matrix(poses[:, :3, :3])
    return rigid(turned, poses[:, :3, 3] + corrections[:, 3:])


class _Reprojection:
    """One batch of corners: their inverse depths, and the error of each sighting."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self._inverse_depths = 1 / features.depths

    def reduce(self, ego: Array, scale: float) -> tuple[sparse.csr_array, Array, Array]:
        """Its share of the poses' curvature and slope, and the errors [M] in pixels."""
        residuals, by_pose, by_depth = self._linearise(ego)
        lengths = np.linalg.norm(residuals, axis=1)
        weights = sparse.diags(np.repeat(1 / (scale**2 + lengths**2), 2))
        prior, measured = 1 / self._features.depths, self._features.measured
        prior_sigma = prior * np.where(measured, _LIDAR_SIGMA, _GUESS_SIGMA)
        # A guess only damps the steps. If thousands of them pulled, they would stretch the whole drive.
        departure = (self._inverse_depths - prior) * measured
        prior_weights = 1 / (prior_sigma**2 + 0.25 * departure**2)

        # Depths touch only their own sightings, so they are eliminated first (the Schur complement).
        pose_rows, depth_rows = (by_pose.T @ weights).tocsr(), (by_depth.T @ weights).tocsr()
        coupling = pose_rows @ by_depth
        depth_curvature = (depth_rows @ by_depth).diagonal() + prior_weights
        depth_slope = depth_rows @ residuals.ravel() + prior_weights * departure
        eliminated = coupling @ sparse.diags(1 / depth_curvature)
        self._own_step, self._by_pose_step = -depth_slope / depth_curvature, -eliminated.T
        curvature = pose_rows @ by_pose - eliminated @ coupling.T
        return curvature, pose_rows @ residuals.ravel() - eliminated @ depth_slope, lengths

    def triangulate(self, ego: Array, scale: float) -> None:
        """Move the depths to suit the poses as they are."""
        self.reduce(ego, scale)
        self.follow(np.zeros(6 * len(ego)))

    def follow(self, pose_step: Array) -> None:
        """Move the depths to suit a step that solves what `reduce` last gave."""
        step = self._own_step + self._by_pose_step @ pose_step
        self._inverse_depths = (self._inverse_depths + step).clip(1e-4, 1.0)

    def _linearise(self, ego: Array) -> tuple[Array, sparse.csr_array, sparse.csr_array]:
        """Residuals [M, 2], and their Jacobians by the corrections and by the inverse depths."""
        features, inverse_depths = self._features, self._inverse_depths
        anchors, cameras = ego[features.anchor_frames], ego[features.frames] @ features.ego_from_sight
        reach = np.einsum("kij,kj->ki", anchors[:, :3, :3], features.rays / inverse_depths[:, None])
        origins = np.einsum("kij,kj->ki", anchors[:, :3, :3], features.origins) + anchors[:, :3, 3]
        points, axes = (origins + reach)[features.corners], cameras[:, :3, :3].mT
        seen = np.einsum("mij,mj->mi", axes, points - cameras[:, :3, 3])
        depth, focals = seen[:, 2:].clip(min=0.3), features.focals[:, None]
        slopes = seen[:, :2] / depth
        residuals = slopes * focals

        by_point = (focals / depth)[..., None] * (axes[:, :2] - slopes[..., None] * axes[:, 2:])
        blocks, columns = [], []
        for sign, frames in ((1, features.anchor_frames[features.corners]), (-1, features.frames)):
            lever = (points - ego[frames, :3, 3])[:, None]
            blocks += [sign * np.cross(lever, by_point), sign * by_point]
            columns.append(6 * frames[:, None] + np.arange(6))
        by_depth = -np.einsum("mij,mj->mi", by_point, (reach / inverse_depths[:, None])[features.corners])
        return (
            residuals,
            _rows(np.concatenate(blocks, axis=2), np.hstack(columns), 6 * len(ego)),
            _rows(by_depth[..., None], features.corners[:, None], len(inverse_depths)),
        )


def _rows(values: Array, columns: Array, width: int) -> sparse.csr_array:
    """The matrix with two rows for each sighting: `values` [M, 2, n] in `columns` [M, n]."""
    starts = np.arange(0, values.size + 1, values.shape[2])
    return sparse.csr_array(
        (values.ravel(), np.repeat(columns, 2, axis=0).ravel(), starts), (len(starts) - 1, width)
    )
