"""A trained vehicle made whole: what was seen well stays, its mirror image comes next, and then its livery."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import KDTree

from real2sim.reconstruct.looks import despeckled, with_constant_wave
from real2sim.reconstruct.vehicles.livery import Livery, lighting, relit, sheen
from real2sim.reconstruct.vehicles.skin import FINE, Skin, Tiles, normals_of
from real2sim.reconstruct.vehicles.study import Study
from real2sim.reconstruct.vehicles.tether import Role
from real2sim.scene.gaussians import DC_BASIS, Gaussians, Provenance, harmonics_from_colours, joined
from real2sim.scene.harmonics import harmonic_basis
from real2sim.scene.shadows import Sunlight
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

_NEIGHBOURS = 5
_SEAM, _CELL = 0.35, 0.15
"""Metres: over which seen paint blends into the livery's, and of the lattice that does it."""
_SAME_PAINT = 0.2


def complete(study: Study, sun: Sunlight, trained: Gaussians, anchors: Array, roles: Array) -> Gaussians:
    """`trained` began at `anchors` [M, 3] on the study's skin, in those `roles` [M].

    The fixed ones only stood in for the livery. Finer tiles replace them, and inherit what they recorded.
    """
    skin, near = Skin.of(study.body, FINE), KDTree(study.skin.points, balanced_tree=False)
    left = near.query(skin.points[: len(skin.points) // 2], eps=0.5)[1]
    coarse = np.concatenate([left, study.skin.across(np.arange(len(study.skin.points)))[left]])
    trust = study.trust[coarse]
    guess = _guess(study, skin, coarse, sun, trained.select(roles == Role.FREE))

    toward = study.sighting.toward[homes := near.query(anchors, eps=0.2)[1]]
    recorded = _as_recorded(trained, toward)

    kept = (roles == Role.FREE) | (roles == Role.LINING)
    own, homes = trained.select(kept), homes[kept]
    instead = guess[KDTree(skin.points, balanced_tree=False).query(anchors[kept], eps=0.5)[1]]
    change = (1 - study.trust[homes, None, None]) * (
        harmonics_from_colours(instead, own.degree) - own.harmonics
    )
    sources = _sources(study.trust[homes], study.skin.across(study.trust)[homes])
    own = replace(own, harmonics=(own.harmonics + change).astype(np.float32), provenance=sources)
    own = with_constant_wave(own, recorded[kept] - _as_recorded(own, toward[kept]))

    tiles = Tiles(skin, trust == 0, skin.levels(guess))
    rest = tiles.gaussians(guess)
    harmonics = sheen(rest.colours(), normals_of(rest), tiles.mean(skin.parts), trained.degree)
    across = tiles.mean(skin.across(trust)[:, None])[:, 0]
    rest = replace(rest, harmonics=harmonics, provenance=_sources(np.zeros(len(rest)), across))
    fixed, homes = roles == Role.FIXED, near.query(rest.means, eps=0.5)[1]
    rest = _inheriting(
        rest, study.exposed[homes], study.sighting.toward[homes], trained.select(fixed), recorded[fixed]
    )
    return joined([own, rest, despeckled(trained.select(roles == Role.LOOSE))])


def _guess(study: Study, skin: Skin, coarse: Array, sun: Sunlight, free: Gaussians) -> Array:
    """[N, 3] for each point of `skin`, whose nearest in the study are `coarse` [N], if it had not been seen."""
    trust, shown = study.trust[coarse], study.sighting.colours[coarse]
    if len(free) >= _NEIGHBOURS:
        shown[trust > 0] = _around(free, free.colours(), skin.points[trust > 0]).clip(0, 1)
    usual = Livery.of(skin, shown, study.sighting.weights[coarse], sun).on(skin, sun)
    usual += _carried_on(skin, shown - usual, trust)
    light = lighting(skin, sun)
    rows = np.flatnonzero(borrowed := skin.across(trust))
    mirrored = relit(skin.across(shown)[rows], (light / skin.across(light))[rows])
    usual[rows] += borrowed[rows, None] * (mirrored - usual[rows])
    return usual


def _carried_on(skin: Skin, excess: Array, trust: Array) -> Array:
    """[N, 3] the `excess` of the paint that was seen over the livery's, fading out beyond it, to leave no seam."""
    paint = skin.parts[:, Part.PAINT]
    weights = trust * skin.areas * ((paint > 0.9) & (np.abs(excess).max(axis=1) < _SAME_PAINT))
    if not weights.any():
        return np.zeros_like(excess)
    places = (skin.points - skin.points.min(axis=0)) / _CELL
    shape = places.max(axis=0).astype(int) + 2
    cells = np.ravel_multi_index(tuple(np.rint(places).astype(int).T), shape)
    sums = [np.bincount(cells, weights * column, shape.prod()).reshape(shape) for column in (*excess.T, 1)]
    *blurred, known = (gaussian_filter(each, _SEAM / _CELL, mode="constant") for each in sums)
    # A tenth of what a seen panel gives at its edge.
    known += 0.1 * _CELL**3 / (5 * _SEAM)
    return paint[:, None] * np.column_stack(
        [map_coordinates(each / known, places.T, order=1) for each in blurred]
    )


def _around(gaussians: Gaussians, values: Array, points: Array) -> Array:
    """[N, C] about what the Gaussians' `values` [M, C] blend to at `points` [N, 3]."""
    distances, rows = KDTree(gaussians.means, balanced_tree=False).query(points, k=_NEIGHBOURS, eps=0.3)
    sizes = np.sqrt(gaussians.scales[:, 0] * gaussians.scales[:, 1])[rows]
    weights = gaussians.opacities[rows] * np.exp(-0.5 * np.square(distances / sizes)) + 1e-9
    return np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), values[rows])


def _as_recorded(gaussians: Gaussians, toward: Array) -> Array:
    """[N, 3] their colours from the directions `toward` [N, 3], which are zero for those that were not seen."""
    basis = harmonic_basis(-toward, gaussians.degree)[:, 1:] * toward.any(axis=1, keepdims=True)
    return gaussians.colours() + np.einsum("nk,nkc->nc", basis, gaussians.harmonics[:, 1:])


def _inheriting(
    tiles: Gaussians, exposed: Array, toward: Array, fixed: Gaussians, recorded: Array
) -> Gaussians:
    """`tiles` with the waves that give the `exposed` ones what `fixed` showed in the recording."""
    waves = np.zeros((len(tiles), 1 + fixed.wave_count, 3), np.float32)
    if len(fixed) >= _NEIGHBOURS:
        columns = (
            [recorded]
            if fixed.colour_waves is None
            else [recorded, fixed.colour_waves.reshape(len(fixed), -1)]
        )
        found = _around(fixed, np.hstack(columns), tiles.means[exposed]).reshape(-1, *waves.shape[1:])
        found[:, 0] = (found[:, 0] - _as_recorded(tiles.select(exposed), toward[exposed])) / DC_BASIS
        waves[exposed] = found
    return replace(tiles, colour_waves=waves)


def _sources(trust: Array, across: Array) -> Array:
    kinds = [Provenance.OBSERVED, Provenance.MIRRORED]
    return np.select([trust > 0.5, across > 0.5], kinds, Provenance.INFERRED).astype(np.uint8)
