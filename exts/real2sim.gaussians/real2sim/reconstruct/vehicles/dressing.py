"""A vehicle's Gaussians at the start of their training against its bodywork."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from real2sim.reconstruct.vehicles.livery import Livery
from real2sim.reconstruct.vehicles.skin import Tiles, normals_of
from real2sim.reconstruct.vehicles.study import Study
from real2sim.reconstruct.vehicles.tether import Role, anchors_of
from real2sim.reconstruct.vehicles.views import ramp
from real2sim.scene.gaussians import Gaussians, joined
from real2sim.scene.shadows import Sunlight
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.surface import faces_at
from real2sim.support.arrays import Array

_LINING_DEPTH = 0.09
"""Metres under the surface."""
_PIXELS_PER_TILE = 2.0
_PROUD = 0.09
"""Metres outside the bodywork from which something is a fitting, such as a roof box or a spare wheel."""
_FITTING_RETURNS, _FITTING_SHARE, _FITTING_REACH = 4, 0.2, 0.08
_FITTING_SCALE = 0.03


def dress(study: Study, sun: Sunlight, fittings: Gaussians) -> tuple[Gaussians, Array]:
    """Tiles on what may show of its skin, a lining under those that are free, and `fittings`; and anchors."""
    skin, sighting, free = study.skin, study.sighting, study.trust > 0
    usual = Livery.of(skin, sighting.colours, sighting.weights, sun).on(skin, sun)
    colours = usual + ramp(sighting.weights, 0.0, 0.02)[:, None] * (sighting.colours - usual)
    # What was not seen squarely may be seen along the outline, as sharply as what is beside it.
    pixel = np.minimum(sighting.pixel, 2 * sighting.pixel.min())
    levels = np.floor(np.log2(_PIXELS_PER_TILE * pixel / skin.step)).clip(0, 1).astype(int)

    outer = Tiles(skin, free, levels)
    lined = free.copy()
    lined[free] = faces_at(study.body, (skin.points - _LINING_DEPTH * skin.normals)[free]).whole < -0.06
    lining = Tiles(skin, lined, np.ones_like(levels)).gaussians(colours)
    groups = {
        Role.FREE: (outer.gaussians(colours), outer.mean(study.trust[:, None])[:, 0]),
        Role.FIXED: (Tiles(skin, study.exposed & ~free, levels).gaussians(colours), 0.0),
        Role.LINING: (replace(lining, means=lining.means - _LINING_DEPTH * normals_of(lining)), 0.0),
        Role.LOOSE: (fittings, 0.6),
    }
    anchors = [anchors_of(seeds, freedom, role) for role, (seeds, freedom) in groups.items()]
    return joined([seeds for seeds, _ in groups.values()]), np.concatenate(anchors)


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
    return replace(free, scales=free.scales.clip(max=_FITTING_SCALE))
