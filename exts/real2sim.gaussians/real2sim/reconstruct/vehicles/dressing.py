"""A vehicle's Gaussians at the start of their training against its bodywork."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from real2sim.reconstruct.vehicles.coat import Coat
from real2sim.reconstruct.vehicles.skin import THICKNESS
from real2sim.reconstruct.vehicles.tether import anchors_of
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours, joined
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.surface import faces_at
from real2sim.support.arrays import Array

_LINING_DEPTH, _LINING_SPACING = 0.08, 0.08
"""Metres."""
_PROUD = 0.09
"""Metres outside the bodywork from which something is a fitting, such as a roof box or a spare wheel."""
_FITTING_RETURNS, _FITTING_SHARE, _FITTING_REACH = 4, 0.2, 0.08
_FITTING_SCALE, _FITTING_FREEDOM = 0.03, 0.6
_LEAST_FITTING = 30
"""Gaussians that touch one another. Fewer would show as specks."""


def dress(body: Bodywork, coat: Coat, fittings: Gaussians) -> tuple[Gaussians, Array, Gaussians]:
    """The free Gaussians, their anchors, and the fixed ones.

    Tiles that were seen well may move and split. A sparse lining under them keeps the vehicle opaque.
    """
    tiles, free = coat.gaussians(harmonics_from_colours(coat.colours)), np.flatnonzero(coat.trust)
    inner = coat.points[free] - _LINING_DEPTH * coat.normals[free]
    deep = faces_at(body, inner).whole < -0.7 * _LINING_DEPTH
    spread = np.unique(np.floor(inner[deep] / _LINING_SPACING) @ (1e8, 1e4, 1), return_index=True)[1]
    lined = free[deep][spread]
    scales = np.tile(np.array([0.75 * _LINING_SPACING] * 2 + [THICKNESS], np.float32), (len(lined), 1))
    seeds = joined(
        [tiles.select(free), replace(tiles.select(lined), means=inner[deep][spread], scales=scales), fittings]
    )
    freedom = np.concatenate(
        [coat.trust[free], np.zeros(len(lined)), np.full(len(fittings), _FITTING_FREEDOM)]
    )
    homes = np.concatenate([free, lined, np.full(len(fittings), -1)])
    return seeds, anchors_of(seeds, freedom, homes), tiles.select(coat.fixed)


def fittings_of(body: Bodywork, free: Gaussians, returns: Array) -> Gaussians:
    """Those of its `free` Gaussians that stand proud of the bodywork, where `returns` [N, 3] do too."""

    def proud(points: Array) -> Array:
        at = faces_at(body, points)
        return (at.whole > _PROUD) & (at.mirrors > 0.25) & (points[:, 2] > body.clearance + 0.1)

    # Noise and drift scatter a few returns beyond every surface, the more the more that there are.
    tree = KDTree(returns, balanced_tree=False)
    usual = tree.query_ball_point(returns[:: 1 + len(returns) // 200], _FITTING_REACH, return_length=True)
    needed = max(_FITTING_RETURNS, _FITTING_SHARE * np.median(usual) if len(usual) else 0)
    free = free.select(proud(free.means) & (free.opacities > 0.2))
    support = KDTree(returns[proud(returns)]).query_ball_point(free.means, _FITTING_REACH, return_length=True)
    free = free.select(support >= needed)
    tree = KDTree(free.means)
    groups = connected_components(
        tree.sparse_distance_matrix(tree, 1.5 * _FITTING_REACH, output_type="coo_matrix")
    )[1]
    free = free.select(np.bincount(groups)[groups] >= _LEAST_FITTING)
    return replace(free, scales=free.scales.clip(max=_FITTING_SCALE))
