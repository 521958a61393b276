"""A vehicle's Gaussians at the start of their training against its bodywork."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from real2sim.reconstruct.evidence import in_view
from real2sim.reconstruct.vehicles.livery import livery
from real2sim.reconstruct.vehicles.skin import Skin, Tiles
from real2sim.reconstruct.vehicles.tether import anchors_of
from real2sim.reconstruct.vehicles.views import Look, Sighting, ramp
from real2sim.scene.gaussians import Gaussians, joined
from real2sim.scene.shadows import Sunlight
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.parts import Part
from real2sim.scene.vehicles.surface import faces_at
from real2sim.support.arrays import Array

LINING_DEPTH = 0.09
"""Metres under the surface. The lining keeps a vehicle opaque however its well-seen Gaussians move."""

_RIM = -0.12
"""The cosine to which faces that are turned away still shape the outline."""
_PIXELS_PER_TILE = 3.0
_CRUST = 0.3
"""Tyres and undersides that seem brighter than this are something else."""
_WHEEL_PIXEL = 0.018
"""Metres that a pixel may span, for the wheels that it shows to be better than made-up ones."""
_PROUD = 0.09
"""Metres outside the bodywork from which something is a fitting, such as a roof box or a spare wheel."""
_FITTING_RETURNS, _FITTING_SHARE, _FITTING_REACH = 4, 0.2, 0.08
_FITTING_SCALE = 0.03


def dress(
    body: Bodywork, skin: Skin, sighting: Sighting, exposed: Array, sun: Sunlight, fittings: Gaussians
) -> tuple[Gaussians, Array]:
    """The `exposed` [N] part of its skin, the lining of what is free to move, and `fittings`; and anchors."""
    usual = livery(skin, sighting.colours, sighting.weights, sun)
    colours = usual + ramp(sighting.weights, 0.0, 0.02)[:, None] * (sighting.colours - usual)
    freedom = trust_in(skin, sighting)[:, None]
    by_pixels = np.floor(np.log2(_PIXELS_PER_TILE * sighting.pixel / skin.step)).clip(0, 2).astype(int)
    outer = Tiles(skin, exposed, np.where(freedom[:, 0] > 0.5, by_pixels, skin.levels(usual)))
    lined = (freedom[:, 0] > 0.1) & (faces_at(body, skin.points - LINING_DEPTH * skin.normals).whole < -0.06)
    lining = Tiles(skin, lined, np.full(len(lined), 2)).gaussians(colours)
    lining = replace(lining, means=lining.means - LINING_DEPTH * normals_of(lining))
    seeds = joined([outer.gaussians(colours), lining, fittings])
    freedoms = np.concatenate([outer.mean(freedom)[:, 0], np.zeros(len(lining)), np.full(len(fittings), 0.6)])
    return seeds, anchors_of(seeds, freedoms, np.arange(len(seeds)) >= len(seeds) - len(fittings))


def trust_in(skin: Skin, sighting: Sighting) -> Array:
    """[N] from 0 to 1, in whole patches: where what was seen takes the place of the livery.

    Wheels, mirrors and the underside are small or dark, and a slight error of shape paints the road on them.
    """
    running_gear = skin.parts[:, [Part.TYRES, Part.RIMS, Part.UNDERSIDE]].sum(axis=1) > 0.5
    crust = (skin.parts[:, [Part.TYRES, Part.UNDERSIDE]].sum(axis=1) > 0.5) & (sighting.colours.mean(axis=1) > _CRUST)
    doubtful = (running_gear & (sighting.pixel > _WHEEL_PIXEL)) | (skin.smoothed(crust & (sighting.trust > 0), 6) > 0.2)
    return ramp(skin.smoothed(sighting.trust, 14), 0.45, 0.8) * (1 - ramp(skin.smoothed(doubtful, 2), 0.1, 0.6))


def exposure(skin: Skin, looks: list[Look]) -> Array:
    """[N] whether each point may show in any of `looks`, were nothing in the way."""
    exposed = np.zeros(len(skin.points), bool)
    for look in looks:
        toward = look.eye - skin.points
        facing = np.einsum("ij,ij->i", toward, skin.normals) > _RIM * np.linalg.norm(look.eye)
        rows = np.flatnonzero(facing & ~exposed)
        exposed[rows] = in_view(look.in_camera(skin.points[rows]), look.photo.lens)
    return exposed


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


def normals_of(discs: Gaussians) -> Array:
    return (discs.axes()[:, :, 2] / discs.scales[:, 2:]).astype(np.float32)
