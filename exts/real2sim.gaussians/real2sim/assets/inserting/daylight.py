"""The light at a place in a scene. The road is the light meter, and the scenery says what comes from where.

Light is linear, in units in which 1 shows a colour as it is.
"""

from dataclasses import dataclass

import numpy as np

from real2sim.scene.poses import transform_points
from real2sim.scene.shadows import GAMMA, MIN_SUN_HEIGHT, Sunlight
from real2sim.stage.read import SceneStage
from real2sim.support.arrays import Array

_SKY_WAYS = 48
_INDICES = np.arange(_SKY_WAYS) + 0.5
_HEIGHTS, _AROUND = 1 - 2 * _INDICES / _SKY_WAYS, _INDICES * np.pi * (3 - np.sqrt(5))
DIRECTIONS = np.column_stack([*(np.sqrt(1 - _HEIGHTS**2) * [np.cos(_AROUND), np.sin(_AROUND)]), _HEIGHTS])
"""[D, 3] evenly spread."""

_ROAD_ALBEDO = 0.18
_LEVELS = 0.03, 2.0
"""Beyond these, it is the ground that is dark or pale, and not the light."""
_CAST, _MOST_CAST = 0.7, 0.4
"""The share of the ground's hue that is taken for the light's, and the largest logarithm of that."""
_ON_THE_GROUND, _LEAST_METERED = 0.15, 30
"""Metres above or below the ground, and Gaussians."""
_METERS = (1.0, 0.4), (6.0, 0.45)
"""Metres around the place, and the quantile of the ground's brightness that is read there."""
_PAINTED = 1.3
"""Ground that is so much brighter than what is around it is a marking."""
_SUNLIT = 0.7
"""The quantile, in the whole scene, of ground that is in the sun."""
_CLEARLY = 0.4, 0.85
"""Shares of the sun's shade, between which the place goes from sunlit to shaded."""
_SAMPLED, _RANGE, _TOO_NEAR = 200_000, 60.0, 1.0
"""Gaussians, and the metres from the place within which they are scenery."""
_MOST_SCENERY = 0.6
"""The largest share of the sky that scenery is taken to hide."""
_LUMA = np.array([0.2126, 0.7152, 0.0722])


@dataclass(frozen=True, eq=False)
class Daylight:
    sun: Sunlight
    """Its shade is 0 where the place is in shade itself."""
    direct: Array
    """[3] RGB, on a surface that faces the sun."""
    ambient: Array
    """[D, 3] RGB from each of `DIRECTIONS`."""


def daylight_at(scene: SceneStage, foot: Array, height: float) -> Daylight:
    """Around something `height` metres tall, that stands at `foot` [3]."""
    points, areas, colours = _scenery(scene, foot)
    sun, level = scene.sunlight(), np.ones(3)
    heights = points[:, 2] - scene.ground().heights(points[:, :2]) if len(points) else np.zeros(0)
    on_ground = np.abs(heights) < _ON_THE_GROUND
    if on_ground.sum() >= _LEAST_METERED:
        distances = np.linalg.norm(points[on_ground, :2] - foot[:2], axis=1)
        here, sun = _metered(colours[on_ground], np.sqrt(areas[on_ground]), distances, sun)
        hue = np.exp((_CAST * np.log(here / (here @ _LUMA))).clip(-_MOST_CAST, _MOST_CAST))
        level = np.clip(here @ _LUMA / _ROAD_ALBEDO, *_LEVELS) * hue

    diffuse = level * (1 - sun.shade) ** GAMMA
    cover, seen = _panorama(
        points[~on_ground] - foot - (0, 0, height / 2), areas[~on_ground], colours[~on_ground]
    )
    # The sky gives the ground whatever light the scenery does not.
    shares = _HEIGHTS.clip(min=0) / _HEIGHTS.clip(min=0).sum()
    cover *= min(1, _MOST_SCENERY / max(shares @ cover, 1e-9))
    sky = np.maximum((diffuse - (shares * cover) @ seen) / (1 - shares @ cover), diffuse)
    beyond = np.where(_HEIGHTS[:, None] > 0, sky, _ROAD_ALBEDO * level)
    ambient = cover[:, None] * seen + (1 - cover[:, None]) * beyond
    return Daylight(sun, (level - diffuse) / max(sun.direction[2], MIN_SUN_HEIGHT), ambient)


def _scenery(scene: SceneStage, foot: Array) -> tuple[Array, Array, Array]:
    """The centres [N, 3], opaque areas [N] and light [N, 3] of a sample of the background near `foot`."""
    found = [(np.zeros((0, 3)), np.zeros(0), np.zeros((0, 3)))]
    for part in scene.background():
        points = transform_points(part.world_from_local, part.gaussians.means)
        rows = np.flatnonzero(np.linalg.norm(points - foot, axis=1) < _RANGE)
        stride = 1 + len(rows) // _SAMPLED
        sample = part.gaussians.select(rows := rows[::stride])
        sides = np.sort(sample.scales) * np.cbrt(abs(np.linalg.det(part.world_from_local)))
        areas = 2 * np.pi * stride * sample.opacities * sides[:, 1] * sides[:, 2] + 1e-12
        found.append((points[rows], areas, sample.colours().clip(0.02, 1) ** GAMMA))
    points, areas, colours = map(np.concatenate, zip(*found, strict=True))
    return points, areas, colours


def _metered(colours: Array, weights: Array, distances: Array, sun: Sunlight) -> tuple[Array, Sunlight]:
    """The light [3] from the ground at the place, and the sun as far as it shines there."""
    least = np.partition(distances, _LEAST_METERED - 1)[_LEAST_METERED - 1]
    here, around = (
        _typical(colours, weights * np.exp(-np.square(2 * distances / max(reach, least))), quantile)
        for reach, quantile in _METERS
    )
    here *= min(1, _PAINTED * (around @ _LUMA) / (here @ _LUMA))
    if not sun.shade:
        return here, sun
    darkness = np.log(here @ _LUMA / (_typical(colours, weights, _SUNLIT) @ _LUMA))
    sunlit = np.interp(darkness / (GAMMA * np.log1p(-sun.shade)), _CLEARLY, (1, 0))
    return here, Sunlight(sun.direction, round(float(sun.shade * sunlit), 3))


def _typical(colours: Array, weights: Array, quantile: float) -> Array:
    """[3] the mean of those whose brightness is about at that quantile."""
    brightness = colours @ _LUMA
    low, high = np.quantile(
        brightness, (quantile - 0.15, quantile + 0.15), weights=weights, method="inverted_cdf"
    )
    return np.average(colours, axis=0, weights=weights * ((low <= brightness) & (brightness <= high)))


def _panorama(offsets: Array, areas: Array, colours: Array) -> tuple[Array, Array]:
    """How much [D] of each direction the scenery covers, and its light [D, 3] there."""
    ways = (offsets @ DIRECTIONS.T).argmax(axis=1)
    angles = areas / np.square(offsets).sum(axis=1).clip(min=_TOO_NEAR**2) / (4 * np.pi / _SKY_WAYS)
    depths = np.bincount(ways, angles, _SKY_WAYS) + 1e-12
    seen = np.column_stack([np.bincount(ways, angles * band, _SKY_WAYS) for band in colours.T])
    return -np.expm1(-depths), seen / depths[:, None]
