"""Where the sun is, from which panels of the vehicles it lights and where their shadows fall."""

import itertools

import numpy as np

from real2sim.reconstruct.vehicles.coat import Coat
from real2sim.reconstruct.vehicles.livery import lighting, relit
from real2sim.reconstruct.vehicles.surroundings import Surroundings
from real2sim.scene.shadows import Sunlight, sky_shade, sun_cover
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

_AZIMUTHS, _ELEVATIONS = range(0, 360, 24), (22, 40, 60)
_FINER = tuple(itertools.product((-12, -6, 0, 6, 12), (-8, 0, 8)))
_SHADES = (0.15, 0.25, 0.35, 0.5)
_USUAL_SHADE = 0.3
_SAMPLES = 400
_SQUARE = 0.45
_KNEE = 0.55
"""Metres. Paint below it is darkened by the road."""
_FACING_STEP, _LEAST_PANEL = np.pi / 8, 0.015
"""Radians, and square metres."""
_REACH = 2.0
"""Metres around a vehicle within which the ground counts."""
_NOISE = 0.1
"""Of the logarithm of brightness. Variance below its square is not worth explaining."""
_PANEL_DOUBT, _GROUND_DOUBT = 4, 40
"""How many of each count half."""
_MIN_EXPLAINED = 0.3
"""Shares of variance, summed over vehicles, that a sun must explain."""
_CLEARLY = 0.5
"""The share that alone tells whether one vehicle stands in the sun or in the shade."""


def find_sun(coats: list[Coat], grounds: list[Surroundings]) -> tuple[Sunlight, list[float]]:
    """The scene's sun, and the shade that it gives each vehicle: none to one that is in the shade itself."""
    witnesses = [_Witness(*pair) for pair in zip(coats, grounds, strict=True)]
    # Road that is darker than around the other vehicles lies in the shade of something larger. A vehicle
    # there is lit from the sunny side of the street, which would turn the sun about.
    levels = np.array([witness.road_level for witness in witnesses])
    brightest = np.quantile(levels[np.isfinite(levels)], 0.8) if np.isfinite(levels).any() else np.nan
    shaded = np.nan_to_num((levels - brightest) / np.log1p(-_USUAL_SHADE), nan=0.5).clip(0, 1.5)

    def explained(angles: tuple[float, float]) -> Array:
        """[vehicles, shades]."""
        return np.array([witness.explained(_direction(*angles)) for witness in witnesses])

    def support(angles: tuple[float, float]) -> float:
        return ((1 - shaded).clip(min=0) @ explained(angles).clip(min=0)).max()

    azimuth, elevation = max(itertools.product(_AZIMUTHS, _ELEVATIONS), key=support)
    best = max(((azimuth + a, elevation + e) for a, e in _FINER), key=support)
    if support(best) < _MIN_EXPLAINED:
        return Sunlight(), [0.0] * len(coats)
    shares = explained(best)
    column = ((1 - shaded).clip(min=0) @ shares.clip(min=0)).argmax()
    sunlit = np.clip(1 - shaded + shares[:, column] / _CLEARLY, 0, 1)
    return Sunlight(_direction(*best), _SHADES[column]), (_SHADES[column] * sunlit).tolist()


class _Witness:
    """Samples of one vehicle's paint, and of the ground near it, as logarithms of brightness."""

    def __init__(self, coat: Coat, ground: Surroundings) -> None:
        self._ground = ground
        upright = (np.abs(coat.normals[:, 2]) < 0.4) & (coat.points[:, 2] > _KNEE)
        # At a slant, any paint mirrors its surroundings and seems bright.
        square = (coat.weights > 0.02) & (np.einsum("ij,ij->i", coat.toward, coat.normals) > _SQUARE)
        rows = np.flatnonzero((coat.parts[:, Part.PAINT] > 0.9) & square & upright)
        # Panels that face one way count as one, in their median, which trim and lettering do not move.
        facings = np.round(np.arctan2(coat.normals[rows, 1], coat.normals[rows, 0]) / _FACING_STEP)
        facings %= round(2 * np.pi / _FACING_STEP)
        panels = [rows[facings == each] for each in np.unique(facings)]
        panels = [panel for panel in panels if coat.areas[panel].sum() > _LEAST_PANEL]
        self._normals = np.reshape([coat.normals[panel].mean(axis=0) for panel in panels], (-1, 3))
        self._paint = np.log(
            np.clip([np.median(coat.colours[panel].max(axis=1)) for panel in panels], 0.02, 1)
        )
        self._plain = np.exp(np.median(self._paint)) if panels else 0.5

        places, values = ground.places.reshape(-1, 2), ground.colours.mean(axis=-1).ravel()
        rows = np.flatnonzero(
            np.isfinite(values) & (np.abs(places) < ground.hull[:, :2].max(axis=0) + _REACH).all(axis=1)
        )
        rows = rows[:: 1 + len(rows) // _SAMPLES]
        self._places = places[rows]
        self._road = np.log(values[rows].clip(min=0.02) / (1 - sky_shade(ground.hull, self._places)))
        self.road_level = np.median(self._road) if len(rows) >= _GROUND_DOUBT else np.nan

    def explained(self, direction: tuple[float, float, float]) -> Array:
        """For each of `_SHADES`: the shares of the two variances that such a sun explains, or adds."""
        direction = Sunlight(direction).seen_from(self._ground.world_from_actor).direction
        cover = sun_cover(self._ground.hull, self._places, direction)
        lights = np.hstack(
            [
                lighting(np.ones_like(self._normals), self._normals, Sunlight(direction, s))
                for s in (0, *_SHADES)
            ]
        )
        paints = np.log(
            relit(
                np.full_like(lights, self._plain), lights / (lights.sum(axis=0) / max(len(lights), 1) + 1e-6)
            )
        )
        roads = np.log1p(-np.outer(cover, (0, *_SHADES)))
        return _gain(self._paint, paints, _PANEL_DOUBT) + _gain(self._road, roads, _GROUND_DOUBT)


def _gain(values: Array, predictions: Array, doubt: int) -> Array:
    """[K - 1] how much better each column of `predictions` [N, K] is than the first, up to a constant."""
    if not len(values):
        return np.zeros(predictions.shape[1] - 1)
    errors = values[:, None] - predictions
    # Lines, lettering and other shadows are outliers.
    costs = np.abs(errors - np.median(errors, axis=0)).clip(max=0.5).mean(axis=0)
    return (costs[0] - costs[1:]) / (costs[0] + _NOISE / 2) * len(values) / (len(values) + doubt)


def _direction(azimuth: float, elevation: float) -> tuple[float, float, float]:
    around, up = np.radians([azimuth, elevation])
    return float(np.cos(around) * np.cos(up)), float(np.sin(around) * np.cos(up)), float(np.sin(up))
