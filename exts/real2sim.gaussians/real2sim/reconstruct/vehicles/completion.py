"""A trained vehicle made whole: what was seen well stays, its mirror image comes next, and then its livery."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from real2sim.reconstruct.looks import despeckled, with_look
from real2sim.reconstruct.vehicles.dressing import trust_in
from real2sim.reconstruct.vehicles.livery import lighting, livery, relit
from real2sim.reconstruct.vehicles.skin import MIRROR, Skin, Tiles
from real2sim.reconstruct.vehicles.views import Sighting, ramp
from real2sim.scene.gaussians import DC_BASIS, Gaussians, Provenance, harmonics_from_colours, joined
from real2sim.scene.harmonics import harmonic_basis
from real2sim.scene.shadows import Sunlight
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

_NEIGHBOURS = 6


def complete(
    skin: Skin, sighting: Sighting, exposed: Array, sun: Sunlight, trained: Gaussians, anchors: Array, loose: Array
) -> Gaussians:
    """`trained` began at `anchors` [M, 3] on the `exposed` [N] part of `skin`, except those that are `loose`."""
    fittings, trained, anchors = trained.select(loose), trained.select(~loose), anchors[~loose]
    homes = KDTree(skin.points, balanced_tree=False).query(anchors, eps=0.2)[1]
    trust = trust_in(skin, sighting) * exposed

    shown = _colours_on(skin, trained, trust > 0, sighting.colours)
    usual = livery(skin, shown, sighting.weights, sun)
    light = lighting(skin, sun)
    borrowed = skin.across(trust) * (1 - trust)
    mirrored = relit(skin.across(shown), light / skin.across(light))
    guess = usual + skin.across(trust)[:, None] * (mirrored - usual)
    sources = 1 + np.argmax([trust, borrowed, 1 - trust - borrowed], axis=0)

    own = _blended(trained, trust[homes], guess[homes], sighting.toward[homes])
    own = replace(own, provenance=sources[homes].astype(np.uint8))
    waves = _paint_waves(trained, (trust * skin.parts[:, Part.PAINT])[homes])
    tiles = Tiles(skin, ~exposed, skin.levels(guess))
    rest = tiles.gaussians(guess)
    from_mirror = tiles.mean(skin.across(trust)[:, None])[:, 0] > 0.5
    rest = replace(
        rest,
        colour_waves=rest.colours().mean(axis=1)[:, None, None] * waves,
        provenance=np.where(from_mirror, Provenance.MIRRORED, Provenance.INFERRED).astype(np.uint8),
    )
    return joined([own, rest, despeckled(fittings)])


def _colours_on(skin: Skin, trained: Gaussians, wanted: Array, elsewhere: Array) -> Array:
    """[N, 3] the colour that `trained` gives the `wanted` [N] points."""
    colours, points = elsewhere.copy(), skin.points[wanted]
    if len(trained) >= _NEIGHBOURS:
        distances, rows = KDTree(trained.means, balanced_tree=False).query(points, k=_NEIGHBOURS, eps=0.3)
        weights = trained.opacities[rows] / (np.square(distances) + skin.step**2) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        colours[wanted] = np.einsum("nk,nkc->nc", weights, trained.colours().clip(0, 1)[rows])
    return colours


def _paint_waves(trained: Gaussians, weights: Array) -> Array:
    """[F, 3] how the light on its paint changed over time, for a paint of brightness 1."""
    waves = np.zeros((1 + trained.wave_count, 3), np.float32)
    if trained.colour_waves is not None:
        brightness = weights @ trained.colours().clip(0, 1).mean(axis=1)
        waves[1:] = np.tensordot(weights, trained.colour_waves, 1) / (brightness + 1)
    return waves


def _blended(trained: Gaussians, trust: Array, guess: Array, toward: Array) -> Gaussians:
    """As far as it is not trusted, a Gaussian takes on `guess`. It was seen from `toward` [N, 3], if at all."""
    own = trained.harmonics.copy()
    own[:, :1] = harmonics_from_colours(trained.colours().clip(0, 1))
    look = own + (1 - trust)[:, None, None] * (harmonics_from_colours(guess, trained.degree) - own)
    lost = harmonic_basis(-toward, trained.degree)[:, 1:, None] * (trained.harmonics - look)[:, 1:]
    return with_look(trained, look, trained.colours() + lost.sum(axis=1) * toward.any(axis=1, keepdims=True))
