"""A trained vehicle made whole: what was seen well stays, its mirror image is next, and then its livery."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import KDTree

from real2sim.reconstruct.looks import calmed, despeckled, with_constant_wave
from real2sim.reconstruct.vehicles.coat import Coat
from real2sim.reconstruct.vehicles.livery import MOST_GAIN, Livery, lighting, relit, sheen
from real2sim.reconstruct.vehicles.skin import MIRROR
from real2sim.scene.gaussians import DC_BASIS, Gaussians, Provenance, joined
from real2sim.scene.harmonics import harmonic_basis
from real2sim.scene.shadows import Sunlight
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

_NEIGHBOURS = 5
_SEAM, _CELL = 0.35, 0.15
"""Metres: over which seen paint blends into the livery's, and of the lattice that does it."""
_CALMING = 0.008, 0.04
"""Metres over which observed colours are calmed: in general, and on glass."""
_SAME_PAINT = 0.2
_SURFACES = [Part.PAINT, Part.LOAD], [Part.GLASS], [Part.BUMPERS]
_BROAD, _GLIMPSE = 0.22, 0.03
"""Metres over which what was only glimpsed is blurred, and the weight from which a glimpse counts in full."""
_ALL_ROUND = 0.25
"""The share of it that shows from any direction."""


def complete(coat: Coat, sun: Sunlight, free: Gaussians, homes: Array, fixed: Gaussians) -> Gaussians:
    """`free` began on the tiles `homes` [M] of `coat`, or on none where that is -1.

    `fixed` began on its fixed tiles, in their order.
    """
    fittings, free, homes = free.select(homes < 0), free.select(homes >= 0), homes[homes >= 0]
    calm = calmed(free, np.interp(coat.parts[homes, Part.GLASS], (0.5, 1), _CALMING))
    guess = sheen(_guess(coat, sun, calm), coat.normals, coat.parts, fixed.degree)
    guess += _glimpsed(coat, fixed, guess)
    kinds = [Provenance.OBSERVED, Provenance.MIRRORED]
    sources = np.select([coat.trust > 0.5, coat.across > 0.5], kinds, Provenance.INFERRED).astype(np.uint8)

    def blended(trained: Gaussians, own: Gaussians, rows: Array) -> Gaussians:
        """It has its `own` look as far as it is trusted, or else the guess. The rest goes into a wave."""
        change = (
            guess[rows] + coat.trust[rows, None, None] * (own.harmonics - guess[rows]) - trained.harmonics
        )
        look = replace(trained, harmonics=trained.harmonics + change, provenance=sources[rows])
        return with_constant_wave(look, -np.einsum("nk,nkc->nc", _basis(coat, rows, trained.degree), change))

    unseen = replace(coat.gaussians(guess), provenance=sources).select(~coat.exposed)
    return joined(
        [
            blended(free, calm, homes),
            blended(fixed, fixed, np.flatnonzero(coat.fixed)),
            unseen,
            despeckled(fittings),
        ]
    )


def _guess(coat: Coat, sun: Sunlight, free: Gaussians) -> Array:
    """[N, 3] the colour that each tile would be given had it not been seen."""
    shown = coat.colours.copy()
    shown[coat.trust > 0] = _colours_at(free, coat.points[coat.trust > 0])
    usual = Livery.of(coat, shown, coat.weights, sun).on(coat, sun)
    usual += _carried_on(coat, shown - usual)
    rows = np.flatnonzero(coat.across * len(free))
    points, normals = coat.points[rows], coat.normals[rows]
    ratios = (lighting(points, normals, sun) / lighting(points, normals * MIRROR, sun)).clip(max=MOST_GAIN)
    usual[rows] += coat.across[rows, None] * (relit(_colours_at(free, points * MIRROR), ratios) - usual[rows])
    return usual


def _carried_on(coat: Coat, excess: Array) -> Array:
    """[N, 3] the `excess` of seen paint over the livery's, fading out beyond it, to leave no seam."""
    paint = coat.parts[:, Part.PAINT]
    weights = coat.trust * coat.areas * ((paint > 0.9) & (np.abs(excess).max(axis=1) < _SAME_PAINT))
    return paint[:, None] * _blurred(coat.points, excess, weights, _SEAM)


def _glimpsed(coat: Coat, fixed: Gaussians, guess: Array) -> Array:
    """Harmonics to add to each tile's `guess`: the broad light and shade that the `fixed` ones showed.

    Each material is blurred by itself, so its edges stay crisp. It shows most from where it was seen.
    """
    basis, change = _basis(coat, np.arange(len(guess)), fixed.degree), np.zeros_like(guess)
    shown, excess = basis[coat.fixed], np.zeros_like(coat.colours)
    excess[coat.fixed] = (0.5 + np.einsum("nk,nkc->nc", shown, fixed.harmonics)).clip(0, 1)
    excess[coat.fixed] -= 0.5 + np.einsum("nk,nkc->nc", shown, guess[coat.fixed])
    # What is much darker is some other part, where the bodywork does not have it.
    alike = coat.fixed & (excess.min(axis=1) > -_SAME_PAINT)
    broad, weights = np.zeros_like(excess), alike * coat.areas * np.minimum(coat.weights / _GLIMPSE, 1)
    for parts in _SURFACES:
        shares = coat.parts[:, parts].sum(axis=1)
        broad += shares[:, None] * _blurred(coat.points, excess, shares * weights, _BROAD)
    change[:, 0] = _ALL_ROUND * broad / DC_BASIS
    # Over the first band, the basis at two directions multiplies to 3 / 4π times their cosine.
    change[:, 1:4] = (1 - _ALL_ROUND) * 4 * np.pi / 3 * basis[:, 1:4, None] * broad[:, None]
    return change


def _basis(coat: Coat, rows: Array, degree: int) -> Array:
    """[N, K] the harmonics as those tiles were seen. One that was not has only the first."""
    lengths = np.linalg.norm(coat.toward[rows], axis=1, keepdims=True)
    basis = harmonic_basis(-coat.toward[rows] / lengths.clip(min=1e-6), degree)
    basis[:, 1:] *= lengths > 0
    return basis


def _blurred(points: Array, values: Array, weights: Array, reach: float) -> Array:
    """[N, 3] the mean of `values` within about `reach` metres. It fades to 0 away from those with weight.

    `weights` [N] are square metres.
    """
    if not weights.any():
        return np.zeros_like(values)
    places = (points - points.min(axis=0)) / _CELL
    shape = places.max(axis=0).astype(int) + 2
    cells = np.ravel_multi_index(tuple(np.rint(places).astype(int).T), shape)
    sums = [np.bincount(cells, weights * column, shape.prod()).reshape(shape) for column in (*values.T, 1)]
    *blurred, known = (gaussian_filter(each, reach / _CELL, mode="constant") for each in sums)
    known += 0.1 * _CELL**3 / (5 * reach)  # A tenth of what a whole panel gives at its edge.
    return np.column_stack([map_coordinates(each / known, places.T, order=1) for each in blurred])


def _colours_at(gaussians: Gaussians, points: Array) -> Array:
    """[N, 3] about what they blend to at `points` [N, 3]."""
    if not len(gaussians):
        return np.zeros_like(points)
    nearest = list(range(1, 1 + min(_NEIGHBOURS, len(gaussians))))
    distances, rows = KDTree(gaussians.means, balanced_tree=False).query(points, k=nearest, eps=0.3)
    sizes = np.sqrt(gaussians.scales[:, 0] * gaussians.scales[:, 1])[rows]
    weights = gaussians.opacities[rows] / (1 + np.square(distances / sizes)) ** 3 + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("nk,nkc->nc", weights, gaussians.colours()[rows]).clip(0, 1)
