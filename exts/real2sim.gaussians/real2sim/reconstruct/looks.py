"""An actor's colours in two layers: what holds from every side, and what only the recording showed."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.support.arrays import Array

_NEIGHBOURS = 24
_REACH = 0.06
"""Metres within which neighbours have their say."""


def with_look(trained: Gaussians, look: Array, recorded: Array) -> Gaussians:
    """`trained` with the harmonics `look`, and a constant first wave that gives back `recorded` [N, 3] colours.

    Training has no constant wave, which would be its first harmonic over again.
    """
    constant = harmonics_from_colours(recorded) - look[:, :1]
    waves = [constant] if trained.colour_waves is None else [constant, trained.colour_waves]
    return replace(trained, harmonics=look.astype(np.float32), colour_waves=np.concatenate(waves, 1, dtype=np.float32))


def despeckled(trained: Gaussians) -> Gaussians:
    """Each Gaussian in the median colour of its neighbourhood, for an actor that has no bodywork.

    Layers of them add up to the right colour along the cameras' rays, and to noise across.
    """
    own = colours = trained.colours()
    if len(trained) >= _NEIGHBOURS:
        distances, rows = KDTree(trained.means).query(trained.means, k=_NEIGHBOURS)
        near = own.clip(0, 1)[rows]
        weights = trained.opacities[rows] * np.exp(-0.5 * np.square(distances / _REACH))
        colours = own.clip(0, 1)
        for softening in (1.0, 0.1, 0.05):  # Weiszfeld's iteration, which starts from about the mean.
            pull = weights / (np.linalg.norm(near - colours[:, None], axis=2) + softening)
            colours = np.einsum("nk,nkc->nc", pull, near) / pull.sum(axis=1, keepdims=True)
    look = trained.harmonics.copy()
    look[:, :1] = harmonics_from_colours(colours)
    return with_look(trained, look, own)
