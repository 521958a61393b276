"""How far the recording vouches for what a camera sees from some other place."""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.scene.snapshot import Placed, Sky, Snapshot
from real2sim.support.arrays import Array

LEGEND = "Blue was recorded from about here, yellow from elsewhere, red never."

_BY_PROVENANCE = np.array([0.0, 1.0, 0.5, 0.2], np.float32)
"""For Gaussians that do not say from where they were seen, such as a completed vehicle's."""
_ANGLES = np.radians([8.0, 60.0])
"""From the nearest direction that a Gaussian was seen in, between which trust falls to `_ELSEWHERE`."""
_ZOOMS = 1.5, 5.0
"""Likewise, how many times nearer the camera is than any that saw it."""
_ELSEWHERE = 0.25
_SCALE = np.array([(0.84, 0.22, 0.1), (0.94, 0.85, 0.26), (0.1, 0.5, 0.8)])
"""The tints of no trust, half and all."""
_STRIDE = 0.2
"""Metres that a viewport's camera moves before its tints are worked out again."""


def trust_in(gaussians: Gaussians, eye: Array) -> Array:
    """[N] from 0 to 1, for a camera at `eye` [3] in their frame."""
    if gaussians.seen_from is None:
        return _BY_PROVENANCE[gaussians.sources()]
    first, way = gaussians.seen_from[:, 0], gaussians.seen_from[:, 1] - gaussians.seen_from[:, 0]
    toward = eye.astype(np.float32) - gaussians.means
    distance = np.sqrt(_dots(toward, toward)) + 1e-6
    # The cameras ran from `first` along `way`. The angle to them is least at an end, or at one place between.
    ff, fw, ww, tf, tw = (
        _dots(*pair) for pair in ((first, first), (first, way), (way, way), (toward, first), (toward, way))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        between, abreast = np.nan_to_num([(tf * fw - tw * ff) / (tw * fw - tf * ww), -fw / ww]).clip(0, 1)

    def reach(share: Array | float) -> Array:
        return np.sqrt((ff + share * (2 * fw + share * ww)).clip(min=1e-12))

    cosine = np.max([(tf + share * tw) / (distance * reach(share)) for share in (0.0, between, 1.0)], axis=0)
    aligned = np.interp(np.arccos(cosine.clip(-1, 1)), _ANGLES, (1, 0))
    resolved = np.interp(reach(abreast) / distance, _ZOOMS, (1, 0))
    return np.where(ff > 0, _ELSEWHERE + (1 - _ELSEWHERE) * aligned * resolved, 0)


class TrustColouring:
    """Snapshots recoloured by trust. It keeps what it can between pictures, so use it from one thread."""

    def __init__(self) -> None:
        self._kept: WeakKeyDictionary[Gaussians, tuple[object, Gaussians]] = WeakKeyDictionary()
        self._sky: tuple[object, Sky | None] = None, None

    def tinted(self, snapshot: Snapshot, eye: Array) -> Snapshot:
        """For people, who look from about `eye` [3]. Each tint is shaded by the brightness under it."""
        return self._recoloured(snapshot, eye, _tints, _STRIDE)

    def coded(self, snapshot: Snapshot, eye: Array) -> Snapshot:
        """For programs: every channel of its picture is the trust."""
        return self._recoloured(snapshot.without_shadows(), eye, _greys, 1e-3)

    def _recoloured(
        self, snapshot: Snapshot, eye: Array, paint: Callable[[Array, Array], Array], stride: float
    ) -> Snapshot:
        def recoloured(part: Placed) -> Placed:
            cloud, local = part.gaussians, np.linalg.solve(part.world_from_local, (*eye, 1))[:3]
            key = paint, cloud.seen_from is None or np.rint(local / stride).tolist()
            if cloud not in self._kept or self._kept[cloud][0] != key:
                harmonics = harmonics_from_colours(paint(trust_in(cloud, local), cloud.colours()))
                self._kept[cloud] = key, replace(cloud, harmonics=harmonics, colour_waves=None)
            return replace(part, gaussians=self._kept[cloud][1])

        if self._sky[0] != (paint, sky := snapshot.sky):
            self._sky = (paint, sky), sky and _painted(sky, paint)
        return Snapshot(
            tuple(part if part.shadow else recoloured(part) for part in snapshot.parts), self._sky[1]
        )


def _painted(sky: Sky, paint: Callable[[Array, Array], Array]) -> Sky:
    seen = np.zeros((1, 2)) if sky.seen is None else sky.seen.astype(float)
    return replace(sky, texture=paint(seen, np.full((*seen.shape, 3), 0.85)).astype(np.float32))


def _tints(trust: Array, colours: Array) -> Array:
    tints = np.stack([np.interp(trust, (0, 0.5, 1), channel) for channel in _SCALE.T], axis=-1)
    return tints * (0.45 + 0.65 * colours.clip(0, 1).mean(axis=-1, keepdims=True))


def _greys(trust: Array, colours: Array) -> Array:
    return np.broadcast_to(trust[..., None], colours.shape)


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)
