"""Snapshots recoloured to show which Gaussians were observed, mirrored or inferred."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from real2sim.scene.gaussians import Gaussians, Provenance, harmonics_from_colours
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array

TINTS = {
    Provenance.OBSERVED: (0.0, 0.62, 0.45),
    Provenance.MIRRORED: (0.34, 0.71, 0.91),
    Provenance.INFERRED: (0.9, 0.62, 0.0),
}
"""Green, sky blue and orange, from Okabe and Ito's palette for colour-blind readers."""
LEGEND = "Green was observed, blue mirrored, orange inferred."


class Recolouring:
    """Gives the same `Gaussians` for the same input, so that renderers keep what they have packed."""

    def __init__(self) -> None:
        self._tinted: WeakKeyDictionary[Gaussians, Gaussians] = WeakKeyDictionary()
        self._coded: WeakKeyDictionary[Gaussians, Gaussians] = WeakKeyDictionary()

    def tinted(self, snapshot: Snapshot) -> Snapshot:
        """For people: `TINTS`, shaded by each Gaussian's own brightness. Observed scenery stays grey."""
        for part in snapshot.parts:
            if not part.shadow and (cloud := part.gaussians) not in self._tinted:
                grey = cloud.colours().clip(0, 1).mean(axis=1, keepdims=True)
                colours = np.array(list(TINTS.values()))[cloud.sources() - 1] * (0.45 + 0.65 * grey)
                plain = (cloud.sources() == Provenance.OBSERVED)[:, None] & (not part.instance)
                harmonics = harmonics_from_colours(np.where(plain, grey, colours))
                self._tinted[cloud] = replace(cloud, harmonics=harmonics, colour_waves=None)
        parts = (replace(p, gaussians=self._tinted.get(p.gaussians, p.gaussians)) for p in snapshot.parts)
        return replace(snapshot, parts=tuple(parts))

    def coded(self, snapshot: Snapshot) -> Snapshot:
        """For programs: red, green and blue become the weights of the three, with no sky or shadow."""
        parts = snapshot.without_shadows().parts
        for cloud in (part.gaussians for part in parts if part.gaussians not in self._coded):
            harmonics = harmonics_from_colours(np.eye(3)[cloud.sources() - 1])
            self._coded[cloud] = replace(cloud, harmonics=harmonics, colour_waves=None)
        return Snapshot(tuple(replace(part, gaussians=self._coded[part.gaussians]) for part in parts))


def decoded(coded: Array) -> Array:
    """[H, W] uint8 values of `Provenance` from a picture of `Recolouring.coded`, and 0 for the sky."""
    return np.where(coded.sum(axis=-1) > 127, coded.argmax(axis=-1) + 1, 0).astype(np.uint8)
