"""The tiles that cover a whole vehicle, what the photos show of each, and how far that is believed."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from real2sim.reconstruct.evidence import in_view
from real2sim.reconstruct.vehicles.livery import Livery
from real2sim.reconstruct.vehicles.skin import Patches, Skin, Tiles
from real2sim.reconstruct.vehicles.views import Look, Sighting, ramp, sight
from real2sim.render.table import spatial_order
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.shadows import Sunlight
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

_STUDY_STEP = 0.06
_STEPS, _STEP_PIXELS = (0.024, 0.032), 0.65
"""Metres across the finest tiles: of a vehicle that came near, and of one whose every pixel is much wider."""
_SHARP_PIXELS, _RECORDED_PIXELS = 1.5, 3.0
"""Pixels across a tile that was seen well, or mirrors one that was; and across one that was glimpsed."""
_SINK = 0.55
"""Steps under the surface. Flat discs overhang a convex one, which would fatten the outline."""
_RIM = -0.12
"""The cosine to which faces that are turned away still shape the outline."""
_MOST_LOOKS = 30
_CRUST = 0.3
"""Tyres and undersides that seem brighter than this are something else."""
_WHEEL_PIXEL = 0.018
"""Metres that a pixel may span, for the wheels that it shows to be better than made-up ones."""
_LEAST_TRUST = 0.03


@dataclass(frozen=True, eq=False)
class Coat(Patches):
    """N tiles, in the order of a table."""

    scales: Array
    rotations: Array
    colours: Array
    """[N, 3] as the photos show them, or else of the livery."""
    weights: Array
    """See `Sighting`, also for `toward`."""
    toward: Array
    exposed: Array
    """[N] whether each may show in any photo."""
    trust: Array
    """[N] from 0 to 1, in whole patches: how far what was seen takes the place of the livery."""
    across: Array
    """[N] the `trust` of the same place on the other side."""

    @classmethod
    def of(cls, body: Bodywork, looks: list[Look], best: list[Look]) -> "Coat":
        """`best` are those of `looks` whose colours are sampled."""
        coarse = Skin.of(body, _STUDY_STEP)
        sighting = sight(body, coarse.points, coarse.normals, best)
        exposed = _exposed(body, coarse, best + looks[:: 1 + len(looks) // _MOST_LOOKS])
        skin = Skin.of(body, float(np.clip(_STEP_PIXELS * sighting.pixel.min(), *_STEPS)))
        left = KDTree(coarse.points).query(skin.points[: len(skin.points) // 2], eps=0.5)[1]
        nearest = np.concatenate([left, coarse.across(np.arange(len(coarse.points)))[left]])
        trust = skin.smoothed((_trust(coarse, sighting) * exposed)[nearest], 2)
        trust *= trust > _LEAST_TRUST
        sighting, exposed = sighting.at(nearest), exposed[nearest] | (trust > 0)

        usual = Livery.of(skin, sighting.colours, sighting.weights, Sunlight()).on(skin, Sunlight())
        levels = _levels(skin, sighting, trust, usual)
        colours = usual + ramp(sighting.weights, 0.0, 0.02)[:, None] * (sighting.colours - usual)
        tiles = Tiles(skin, levels, kinds=exposed.astype(int) + (trust > 0))
        means, scales, rotations, normals = tiles.discs()
        means -= _SINK * skin.step * normals
        columns = {
            "points": means,
            "normals": normals,
            "areas": tiles.areas,
            "parts": tiles.mean(skin.parts),
            "scales": scales,
            "rotations": rotations,
            "colours": tiles.mean(colours),
            "weights": tiles.mean(sighting.weights),
            "toward": tiles.mean(sighting.toward),
            "exposed": tiles.mean(exposed) > 0.5,
            "trust": tiles.mean(trust),
            "across": tiles.mean(skin.across(trust)),
        }
        order = spatial_order(means)
        return cls(**{name: column[order] for name, column in columns.items()})

    @property
    def fixed(self) -> Array:
        """[N] those that learn, in training, only what colour the recording gave them."""
        return self.exposed & (self.trust == 0)

    def gaussians(self, harmonics: Array) -> Gaussians:
        opacities = np.full(len(self.points), 0.99, np.float32)
        return Gaussians(self.points, self.scales, self.rotations, opacities, harmonics)


def _levels(skin: Skin, sighting: Sighting, trust: Array, usual: Array) -> Array:
    def within(pixels: float, pixel: Array) -> Array:
        return np.round(np.log2(pixels * pixel / skin.step)).clip(0, 2).astype(int)

    drawn = np.minimum(skin.levels(usual), within(_RECORDED_PIXELS, sighting.pixel))
    seen = within(_SHARP_PIXELS, np.minimum(sighting.pixel, skin.across(sighting.pixel)))
    believed = np.maximum(trust, skin.across(trust))
    return np.select([believed > 0.9, believed > 0], [seen, np.minimum(seen, drawn)], drawn)


def _trust(skin: Skin, sighting: Sighting) -> Array:
    """Wheels and the underside are small and dark, so a slight error of shape paints the road on them."""
    dark = skin.parts[:, [Part.TYRES, Part.UNDERSIDE]].sum(axis=1)
    blurred = (dark + skin.parts[:, Part.RIMS] > 0.5) & (sighting.pixel > _WHEEL_PIXEL)
    crust = (dark > 0.5) & (sighting.colours.mean(axis=1) > _CRUST) & (sighting.trust > 0)
    doubtful = blurred | (skin.smoothed(crust, 2) > 0.2)
    return ramp(skin.smoothed(sighting.trust, 5), 0.45, 0.8) * ~doubtful


def _exposed(body: Bodywork, skin: Skin, looks: list[Look]) -> Array:
    exposed, heights = np.zeros(len(skin.points), bool), np.einsum("ij,ij->i", skin.points, skin.normals)
    for look in looks:
        facing = skin.normals @ look.eye - heights > _RIM * np.linalg.norm(look.eye)
        rows = np.flatnonzero(facing & ~exposed)
        rows = rows[in_view(look.in_camera(skin.points[rows]), look.photo.lens)]
        exposed[rows] = ~look.obstructed(skin.points[rows], np.array(body.size))
    # The LiDAR's picture of what is in the way is coarse.
    return skin.smoothed(exposed, 2) > 0
