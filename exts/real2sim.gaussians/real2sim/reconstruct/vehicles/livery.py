"""How a vehicle looks where no photo shows it: its own materials, under the scene's light."""

from dataclasses import dataclass

import numpy as np

from real2sim.reconstruct.vehicles.skin import Patches
from real2sim.scene.gaussians import harmonics_from_colours
from real2sim.scene.harmonics import harmonic_basis
from real2sim.scene.shadows import GAMMA, MIN_SUN_HEIGHT, Sunlight
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

MOST_GAIN = 1.4
"""How much more light an unseen side may get than the best-lit one that was seen."""

_USUAL = {
    # In daylight on an upright face, and the square metres of a good view that would move it half way.
    Part.PAINT: ((0.5, 0.5, 0.52), 1e-5),
    Part.GLASS: ((0.15, 0.18, 0.21), 0.2),
    Part.TYRES: ((0.1, 0.1, 0.11), 0.1),
    Part.RIMS: ((0.54, 0.55, 0.57), 0.3),
    Part.HEADLAMPS: ((0.6, 0.63, 0.67), np.inf),
    Part.TAIL_LAMPS: ((0.48, 0.07, 0.06), np.inf),
    Part.UNDERSIDE: ((0.05, 0.05, 0.055), np.inf),
    Part.TRIM: ((0.1, 0.1, 0.11), np.inf),
    Part.PLATES: ((0.66, 0.66, 0.64), np.inf),
}
_GLOSS = np.array(
    [{Part.PAINT: 1.0, Part.BUMPERS: 0.5, Part.LOAD: 0.5, Part.GLASS: 2.0}.get(part, 0) for part in Part],
    np.float32,
)
_BARE_PLASTIC = 0.19, 0.2, 0.22
_SHEEN = 0.03
_PALEST_PAINT, _PALEST_GLASS = 0.92, 0.22
_GLASS_TINT = np.array([0.86, 1.0, 1.14])
_SKY = np.array([0.016, 0.02, 0.027], np.float32)
"""The light that level paint mirrors."""
_SHOULDER = 0.4
"""How far a camera compresses its highlights, from 0 to 1."""
_MAX_SUN = 3.0
"""As a multiple of the light from the sky. Much more than that shows only as clipping."""
_BOUNCE = 0.2
"""The share of the sun that comes back to an upright face from the road and the houses."""
_SAME_COLOUR = 0.12


def lighting(points: Array, normals: Array, sun: Sunlight) -> Array:
    """[N, 1] the light on each point, as a multiple of that on an upright face in the shade."""
    direct = ((1 - sun.shade) ** -GAMMA - 1) / max(sun.direction[2], MIN_SUN_HEIGHT)
    sky = (1 + 0.3 * normals[:, 2]) * np.interp(points[:, 2], (0.1, 0.9), (0.6, 1))
    sunlight = (normals @ sun.direction).clip(min=0) + _BOUNCE * (1 - normals[:, 2].clip(min=0))
    return (sky + min(1.3 * direct, _MAX_SUN) * sunlight)[:, None].astype(np.float32)


def relit(colours: Array, ratios: Array) -> Array:
    """`colours` [N, 3] under `ratios` [N, 1] times as much light."""
    return _displayed(_light(colours) * ratios)


@dataclass(frozen=True, eq=False)
class Livery:
    materials: Array
    """[parts, 3] the colour of each, upright and in the shade."""
    most_light: float
    """No unseen side gets more, since a wrong sun would bleach it."""

    @classmethod
    def painted(cls, colour: tuple[float, ...]) -> "Livery":
        """Of a vehicle that nothing has seen."""
        usual = {part: pair[0] for part, pair in _USUAL.items()} | {Part.BUMPERS: _BARE_PLASTIC}
        return cls(
            np.array([colour if part is Part.PAINT else usual.get(part, colour) for part in Part]), MOST_GAIN
        )

    @classmethod
    def of(cls, skin: Patches, colours: Array, weights: Array, sun: Sunlight) -> "Livery":
        """From `colours` [N, 3] that were seen with `weights` [N]."""
        seen = np.flatnonzero(weights > 0)
        light = lighting(skin.points[seen], skin.normals[seen], sun)
        plain = _displayed((_light(colours[seen]) - _mirrored(skin)[seen]).clip(min=0) / light)
        votes = np.where(skin.parts[seen] > 0.9, (weights * skin.areas)[seen, None], 0)
        # Reflections only ever wash paint out, and what is high up may be a load's or a roof's own colour.
        votes[:, Part.PAINT] *= (0.25 + np.ptp(plain, axis=1)) * np.interp(
            skin.points[seen, 2], (1.0, 1.6), (1, 0.3)
        )
        materials = np.zeros((len(Part), 3))
        for part in Part:
            # Bumpers and loads are painted, unless they were seen not to be.
            usual, doubt = _USUAL.get(part) or (materials[Part.PAINT], 0.002)
            belief = votes[:, part].sum() / (votes[:, part].sum() + doubt)
            materials[part] = usual
            if belief:
                materials[part] += belief * (_commonest(plain, votes[:, part]) - usual)
        # What shows through a window, or in it, is no part of the glass.
        materials[Part.GLASS] = min(materials[Part.GLASS].mean(), _PALEST_GLASS) * _GLASS_TINT
        # Paint that clipped in the photos would show no shape.
        materials *= np.minimum(1, _PALEST_PAINT / materials.max(axis=1, keepdims=True).clip(min=1e-6))
        return cls(materials, MOST_GAIN * float(np.quantile(light, 0.9)) if len(light) else MOST_GAIN)

    def on(self, skin: Patches, sun: Sunlight) -> Array:
        """[N, 3] a colour for every point."""
        light = lighting(skin.points, skin.normals, sun).clip(max=self.most_light)
        return _displayed(_light(skin.parts @ self.materials.astype(np.float32)) * light + _mirrored(skin))


def sheen(colours: Array, normals: Array, parts: Array, degree: int) -> Array:
    """Harmonics that show `colours` [N, 3] squarely, and more of the sky at a slant on glossy parts."""
    if not degree:
        return harmonics_from_colours(colours)
    gain = _SHEEN * (parts @ _GLOSS)[:, None] * (1 - colours).clip(min=0) * (0.85, 0.92, 1.0)
    harmonics = harmonics_from_colours(colours + gain, degree)
    # Over the first band, the basis at two directions multiplies to 3 / 4π times their cosine.
    harmonics[:, 1:4] = 4 * np.pi / 3 * harmonic_basis(normals, 1)[:, 1:, None] * gain[:, None]
    return harmonics


def _mirrored(skin: Patches) -> Array:
    """[N, 3] the light of the sky in its gloss."""
    return (skin.parts @ _GLOSS * np.interp(skin.normals[:, 2], (-0.1, 0.25, 0.8), (0, 0.45, 1)))[
        :, None
    ] * _SKY


def _commonest(colours: Array, votes: Array) -> Array:
    """[3] the mode, which lettering, lamps and reflections do not move as they would a mean."""
    rows = np.flatnonzero(votes)
    rows = rows[:: 1 + len(rows) // 400]
    colours, votes = colours[rows], votes[rows]
    near = np.exp(-np.square(colours[:, None] - colours).sum(axis=2) / (2 * _SAME_COLOUR**2)) * votes
    around = near[near.sum(axis=1).argmax()]
    return around @ colours / around.sum()


def _light(colours: Array) -> Array:
    compressed = colours.clip(0, 1) ** GAMMA
    return compressed / (1 - _SHOULDER * compressed)


def _displayed(light: Array) -> Array:
    return np.minimum(light / (1 + _SHOULDER * light), 1) ** (1 / GAMMA)
