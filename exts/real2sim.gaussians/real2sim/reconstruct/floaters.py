"""Finds the Gaussians that hang where the LiDAR saw through, or where the photos show sky."""

from collections.abc import Sequence

import cv2
import numpy as np

from real2sim.compute.threads import parallel_map
from real2sim.reconstruct.evidence import Evidence, cells_of, in_view
from real2sim.reconstruct.motion import Motion
from real2sim.scene.poses import transform_points
from real2sim.support.arrays import Array

_WITNESSES = 40
"""The most photos that are asked."""
_CLEAR_SHARE, _CLEAR_METRES = 0.06, 0.3
"""How far before every nearby return a point must be, to be in the clear."""
_LEAST_VOTES = 3
_ODDS = 4
"""Votes against a point that outweigh one for it. A ray can slip past something thin."""


def floaters(means: Array, evidence: Sequence[Evidence], motion: Motion, turn: int) -> Array:
    """[N] bool, for static `means` [N, 3]. On a long drive, each `turn` asks other photos."""
    stride = -(-len(evidence) // _WITNESSES)

    def testify(index: int) -> tuple[Array, Array]:
        seen = evidence[index]
        points = transform_points(np.linalg.inv(motion.world_from_camera(index)).astype(np.float32), means)
        rows = np.flatnonzero(in_view(points, seen.grid))
        depths, cells = seen.grid.depths(points[rows]), cells_of(points[rows], seen.grid)
        nearest, slack = seen.nearest[cells], _CLEAR_SHARE * depths + _CLEAR_METRES
        open_sky = cv2.erode(np.uint8(seen.sky), np.ones((3, 3), np.uint8))[cells] > 0
        passed = (seen.depth[cells] > 0) & (depths < nearest - slack)
        return rows[passed | open_sky], rows[np.abs(depths - nearest) < slack]

    votes = parallel_map(testify, range(turn % stride, len(evidence), stride))
    against, in_favour = (
        np.bincount(np.concatenate(rows), minlength=len(means)) for rows in zip(*votes, strict=True)
    )
    return against >= _LEAST_VOTES + _ODDS * in_favour
