"""The ground around each vehicle as the photos show it, and the sun that its shadows there point away from."""

import itertools
from dataclasses import dataclass

import numpy as np

from real2sim.reconstruct.evidence import in_view
from real2sim.reconstruct.vehicles.views import Look
from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.poses import transform_points
from real2sim.scene.shadows import MAX_SHADE, Sunlight, sky_shade, sun_cover
from real2sim.support.arrays import Array

SPACING = 0.12
_REACH = 3.5
"""Metres beyond the vehicle."""
_MAX_PIXEL = 0.6
"""Metres of ground that a pixel may span."""
_AZIMUTHS, _ELEVATIONS = np.arange(0, 360, 20), (22, 35, 50, 68)
_FINER = tuple(itertools.product((-10, -5, 0, 5, 10), (-6, -3, 0, 3, 6)))
_SAMPLES = 900
_MIN_EXPLAINED = 0.25
"""Shares of the ground's variance, summed over vehicles, that shadows must explain for there to be a sun."""
_DOUBT = 15
"""Samples in and out of its shadow at which a vehicle's own shade counts as much as the scene's."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A lattice on the ground, in the vehicle's frame."""

    hull: Array
    """[V, 3] points of the vehicle."""
    world_from_actor: Array
    """[4, 4], in the middle of the time that it was seen."""
    places: Array
    """[X, Y, 2]."""
    colours: Array
    """[X, Y, 3], and NaN where no photo shows it."""


def survey(hull: Array, world_from_actor: Array, looks: list[Look]) -> Surroundings:
    low, high = hull.min(axis=0), hull.max(axis=0)
    places = np.stack(
        np.meshgrid(*(np.arange(low[k] - _REACH, high[k] + _REACH, SPACING) for k in (0, 1)), indexing="ij"),
        -1,
    )
    points = np.pad(places.reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32)
    sums = np.zeros((len(points), 4))
    for look in looks:
        rows = np.flatnonzero(in_view(look.in_camera(points), look.photo.lens))
        # At a slant the ground is too blurred to tell its shadows, and the least bump hides much of it.
        steep = (
            np.linalg.norm(points[rows] - look.eye, axis=1) ** 2
            < _MAX_PIXEL * look.photo.lens.fx * look.eye[2]
        )
        rows = rows[steep]
        for box_from_actor, size in look.boxes:
            rows = rows[
                ~_behind_box(
                    *transform_points(box_from_actor, look.eye[None]),
                    transform_points(box_from_actor, points[rows]),
                    size,
                )
            ]
        rows = rows[~look.obstructed(points[rows], np.zeros(3))]
        in_camera = look.in_camera(points[rows])
        sums[rows] += np.column_stack([look.colours(in_camera), np.ones(len(rows))]) / in_camera[:, 2:] ** 4
    colours = sums[:, :3] / np.where(sums[:, 3:] > 0, sums[:, 3:], np.nan)
    return Surroundings(hull, world_from_actor, places, colours.reshape(*places.shape[:2], 3))


def _behind_box(eye: Array, points: Array, size: Array) -> Array:
    """[N] whether an actor's box, with a margin, hides `points` [N, 3] from `eye` [3], all in its frame."""
    corners = BOX_CORNERS[[0, -1]] * size + [[-0.1], [0.1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (corners[:, None] - eye) / (points - eye)
    enters, leaves = crossings.min(axis=0).max(axis=1), crossings.max(axis=0).min(axis=1)
    return (enters < leaves) & (enters < 1) & (leaves > 0)


def find_sun(grounds: list[Surroundings]) -> tuple[Sunlight, list[float]]:
    """The scene's sun, and the shade that it gives each vehicle: none to one that stands in the shade itself."""
    samples = [_brightness(ground) for ground in grounds]

    def effects(angles: tuple[float, float]) -> Array:
        sun = _sun_at(*angles)
        rows = [
            _effect(values, sun_cover(ground.hull, places, sun.seen_from(ground.world_from_actor).direction))
            for ground, (places, values) in zip(grounds, samples, strict=True)
        ]
        return np.reshape(rows, (-1, 3)).T

    def explained(angles: tuple[float, float]) -> float:
        return effects(angles)[0].sum()

    azimuth, elevation = max(itertools.product(_AZIMUTHS, _ELEVATIONS), key=explained)
    best = max(((azimuth + a, elevation + e) for a, e in _FINER), key=explained)
    shares, shades, counts = effects(best)
    if shares.sum() < _MIN_EXPLAINED:
        return Sunlight(), [0.0] * len(grounds)
    usual = float(np.average(shades, weights=shares))
    return Sunlight(_sun_at(*best).direction, usual), (
        (counts * shades + _DOUBT * usual) / (counts + _DOUBT)
    ).tolist()


def _sun_at(azimuth: float, elevation: float) -> Sunlight:
    around, up = np.radians([azimuth, elevation])
    return Sunlight(
        (float(np.cos(around) * np.cos(up)), float(np.sin(around) * np.cos(up)), float(np.sin(up)))
    )


def _brightness(ground: Surroundings) -> tuple[Array, Array]:
    """Some seen places [N, 2], and the logarithm of how bright each would be under an open sky."""
    places, values = ground.places.reshape(-1, 2), ground.colours.mean(axis=-1).ravel()
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[:: 1 + len(rows) // _SAMPLES]
    if not len(rows):
        return places[rows], values[rows]
    values = np.log(values[rows].clip(min=0.02) / (1 - sky_shade(ground.hull, places[rows])))
    # Paint on the road is no evidence of sun.
    return places[rows], np.minimum(values, np.median(values) + 0.25)


def _effect(values: Array, cover: Array) -> tuple[float, float, float]:
    """The share of the variance of `values` that a shadow explains, its shade, and the samples that say so."""
    count = min(cover.sum(), (1 - cover).sum())
    if count < 3:
        return 0.0, 0.0, 0.0
    cover, values = cover - cover.mean(), values - values.mean()
    drop = max(0.0, -(cover @ values) / (cover @ cover + 1e-9))
    share = drop**2 * (cover @ cover) / (values @ values + 1e-3 * len(values))
    return share * count / (count + _DOUBT), min(1 - np.exp(-drop), MAX_SHADE), count
