"""An actor's looks in two layers: what holds from every side, and what only the recording showed."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from real2sim.scene.gaussians import DC_BASIS, Gaussians, harmonics_from_colours
from real2sim.support.arrays import Array

_NEIGHBOURS = 16
_OVERSHOOT = 0.3
_REACH = 0.04
"""Metres within which neighbours have their say."""
_ENOUGH_RETURNS, _AGREEING = 100, 4
_ANKLE, _APART, _HAZE = 0.12, 0.1, 0.05
"""Metres: above the ground, from the returns, and of a Gaussian's longest scale."""


def with_constant_wave(gaussians: Gaussians, excess: Array) -> Gaussians:
    """With a first wave that adds the colours `excess` [N, 3].

    Training has no constant wave, which would be its first harmonic over again.
    """
    waves = [excess[:, None] / DC_BASIS] + (
        [] if gaussians.colour_waves is None else [gaussians.colour_waves]
    )
    return replace(gaussians, colour_waves=np.concatenate(waves, 1, dtype=np.float32))


def is_crust(trained: Gaussians, returns: Array) -> Array:
    """[N] whether each is road, haze or shadow around an actor, given the `returns` [M, 3] in its box."""
    returns = returns[returns[:, 2] > _ANKLE]
    if len(returns) < _ENOUGH_RETURNS or not len(trained):
        return np.zeros(len(trained), bool)
    # Several returns must agree, since one alone may be a stray.
    gaps, sizes = KDTree(returns).query(trained.means, k=[_AGREEING])[0][:, 0], trained.scales.max(axis=1)
    hazy = (sizes > max(_HAZE, 2 * np.median(sizes))) & (
        (trained.means[:, 2] < _ANKLE) | (trained.opacities < 0.5)
    )
    return hazy | (gaps > max(_APART, 2 * np.median(gaps)))


def despeckled(trained: Gaussians) -> Gaussians:
    """With steady colours that are `calmed`, for what has no bodywork."""
    look = calmed(trained, np.full(len(trained), _REACH))
    return with_constant_wave(look, trained.colours() - look.colours())


def calmed(trained: Gaussians, reaches: Array) -> Gaussians:
    """Each Gaussian in the median colour of those within about `reaches` [N] metres.

    Layers of them add up to the right colour along the cameras' rays, and to noise across.
    """
    if len(trained) < _NEIGHBOURS:
        return trained
    distances, rows = KDTree(trained.means).query(trained.means, k=_NEIGHBOURS, eps=0.3)
    colours = trained.colours().clip(-_OVERSHOOT, 1 + _OVERSHOOT)
    near, weights = (
        colours[rows],
        trained.opacities[rows] * np.exp(-0.5 * np.square(distances / reaches[:, None])),
    )
    for softening in (1.0, 0.1, 0.05):  # Weiszfeld's iteration, which starts from about the mean.
        pull = weights / (np.linalg.norm(near - colours[:, None], axis=2) + softening)
        colours = np.einsum("nk,nkc->nc", pull, near) / pull.sum(axis=1, keepdims=True)
    harmonics = trained.harmonics.copy()
    harmonics[:, :1] = harmonics_from_colours(colours)
    return replace(trained, harmonics=harmonics)
