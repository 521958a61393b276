"""What the photos show of one vehicle's surface, and how far that can be believed."""

from dataclasses import dataclass

import numpy as np

from real2sim.reconstruct.evidence import in_view
from real2sim.reconstruct.vehicles.skin import COARSE, Skin
from real2sim.reconstruct.vehicles.views import Look, Sighting, ramp, sight
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

_RIM = -0.12
"""The cosine to which faces that are turned away still shape the outline."""
_CRUST = 0.3
"""Tyres and undersides that seem brighter than this are something else."""
_WHEEL_PIXEL = 0.018
"""Metres that a pixel may span, for the wheels that it shows to be better than made-up ones."""
_LEAST_TRUST = 0.03


@dataclass(frozen=True, eq=False)
class Study:
    body: Bodywork
    skin: Skin
    sighting: Sighting
    exposed: Array
    """[N] whether each point may show in any photo, were nothing in the way."""
    trust: Array
    """[N] from 0 to 1, in whole patches: how far what was seen takes the place of the livery."""

    @classmethod
    def of(cls, body: Bodywork, looks: list[Look], best: list[Look]) -> "Study":
        """`best` are those of `looks` that are sampled."""
        skin = Skin.of(body, COARSE)
        sighting = sight(body, skin.points, skin.normals, best)
        exposed = _exposed(skin, looks)
        return cls(body, skin, sighting, exposed, _trust(skin, sighting) * exposed)


def _trust(skin: Skin, sighting: Sighting) -> Array:
    """Wheels and the underside are small and dark, so a slight error of shape paints the road on them."""
    dark = skin.parts[:, [Part.TYRES, Part.UNDERSIDE]].sum(axis=1)
    blurred = (dark + skin.parts[:, Part.RIMS] > 0.5) & (sighting.pixel > _WHEEL_PIXEL)
    crust = (dark > 0.5) & (sighting.colours.mean(axis=1) > _CRUST) & (sighting.trust > 0)
    doubtful = blurred | (skin.smoothed(crust, 3) > 0.2)
    trust = ramp(skin.smoothed(sighting.trust, 8), 0.45, 0.8) * ramp(skin.smoothed(doubtful, 1), 0.6, 0.1)
    return trust * (trust > _LEAST_TRUST)


def _exposed(skin: Skin, looks: list[Look]) -> Array:
    exposed, heights = np.zeros(len(skin.points), bool), np.einsum("ij,ij->i", skin.points, skin.normals)
    for look in looks:
        facing = skin.normals @ look.eye - heights > _RIM * np.linalg.norm(look.eye)
        rows = np.flatnonzero(facing & ~exposed)
        exposed[rows] = in_view(look.in_camera(skin.points[rows]), look.photo.lens)
    return exposed
