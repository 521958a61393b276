"""One camera's view of some tables: the input of every rasteriser, in NumPy arrays or torch tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from real2sim.render.interface import BLUR
from real2sim.render.table import MAX_WAVES, Layout, block_bounds, layout_of, pack, to_rows
from real2sim.scene.cameras import READOUT_SHARES, View
from real2sim.scene.gaussians import Gaussians, wave_weights
from real2sim.scene.lenses import Lens
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array

Data = TypeVar("Data")

DRIFT_TERMS = 4

_DRIFT_FIT = np.linalg.pinv(READOUT_SHARES[:, None] ** np.arange(1, DRIFT_TERMS + 1))
_LEAST_BOUNDED = 256
"""Blocks."""
_BLACK_SKY = np.zeros((1, 1, 3), np.float32)


@dataclass(frozen=True, eq=False)
class Shot(Generic[Data]):
    """P tables before a lens. The rasterisers give gradients for every field of type `Data`."""

    lens: Lens
    tables: Sequence[Data]
    layouts: Sequence[Layout]
    camera_from_local: Data
    """[P, 3, 4]."""
    eyes: Data
    """[P, 3]: the camera's position in each table's frame, from which its harmonics are seen."""
    wave_weights: Array
    """[P, MAX_WAVES]."""
    sky: Data
    """See `Sky.texture`."""
    sky_from_camera: Array
    """[3, 3]."""
    dilations: Array
    """[P]: see `dilation`."""
    drift: Array | None
    """[P, DRIFT_TERMS, 3, 4], for a rolling shutter: see `readout_drift`."""
    bounds: Sequence[Array | None] = ()
    """`block_bounds` of the tables that are large and stay the same, or of none."""


def dilation(lens: Lens, pixel_angles: tuple[float, float]) -> float:
    """The square pixels of variance that belong to Gaussians which were fitted to pixels of those angles.

    They were fitted with `BLUR` added, so that much is part of their look, and scales with the picture. What
    a coarser picture lacks of `BLUR` is added as a filter, which spreads a splat and dims it to match. So
    nothing thickens when a scene is drawn smaller, or erodes when it is drawn larger, and at any recorded
    size the picture is that of any other rasteriser.
    """
    finest, coarsest = pixel_angles
    own = lens.pixel_angle
    return BLUR * (min(max(own, finest), coarsest) / own) ** 2 if coarsest else BLUR


def readout_drift(lens: Lens, travel: Array | None, twists: Array) -> Array | None:
    """At a share s of the readout, a part's point p in the camera's frame has gained Σ s^(j+1) drift[j] p.

    `travel` is a `View`'s, and `twists` [P, 4, 4] are as `Placed.twist`, in the camera's frame.
    """
    if not lens.readout_seconds:
        return None
    moved = np.eye(4) + (lens.readout_seconds * READOUT_SHARES)[:, None, None] * twists[:, None]
    seen = moved if travel is None else np.linalg.inv(travel) @ moved
    return np.einsum("jk,pkab->pjab", _DRIFT_FIT, (seen - np.eye(4))[:, :, :3])


class ShotMaker(Generic[Data]):
    """Turns snapshots into shots. Gaussians are packed once, so moving an actor costs nothing here."""

    def __init__(self, upload: Callable[[Array], Data]) -> None:
        self._upload = upload
        self._tables: WeakKeyDictionary[Gaussians, tuple[Data, Layout, Array | None]] = WeakKeyDictionary()
        self._sky = _BLACK_SKY, upload(_BLACK_SKY)

    def __call__(self, snapshot: Snapshot, view: View) -> Shot[Data]:
        parts, sky = snapshot.parts, snapshot.sky
        packed = [self._tables.get(part.gaussians) or self._packed(part.gaussians) for part in parts]
        texture = _BLACK_SKY if sky is None else sky.texture
        if texture is not self._sky[0]:
            self._sky = texture, self._upload(np.ascontiguousarray(texture, np.float32))
        # Composed in float64, so a scene far from the origin draws as well as one on it.
        world_from_local = np.reshape([part.world_from_local for part in parts], (-1, 4, 4))
        camera_from_world = np.linalg.inv(view.world_from_camera)
        camera_from_local = (camera_from_world @ world_from_local)[:, :3]
        twists = np.reshape([np.zeros((4, 4)) if p.twist is None else p.twist for p in parts], (-1, 4, 4))
        eyes = -(np.linalg.pinv(camera_from_local[..., :3]) @ camera_from_local[..., 3:])[..., 0]
        world_from_sky = np.eye(3) if sky is None else sky.world_from_sky
        waves = np.zeros((len(parts), MAX_WAVES))
        for row, part, eye, (_, layout, _) in zip(waves, parts, eyes, packed, strict=True):
            if layout.waves:
                row[:] = part.wave_strength(eye) * wave_weights(MAX_WAVES, part.colour_phase)
        return Shot(
            lens=view.lens,
            tables=[table for table, _, _ in packed],
            layouts=[layout for _, layout, _ in packed],
            camera_from_local=self._upload(camera_from_local),
            eyes=self._upload(eyes),
            wave_weights=waves,
            sky=self._sky[1],
            sky_from_camera=world_from_sky.T @ view.world_from_camera[:3, :3],
            dilations=np.array([dilation(view.lens, part.pixel_angles) for part in parts]),
            drift=readout_drift(view.lens, view.travel, camera_from_world @ twists @ view.world_from_camera),
            bounds=[bounds for _, _, bounds in packed],
        )

    def _packed(self, gaussians: Gaussians) -> tuple[Data, Layout, Array | None]:
        table = pack(to_rows(gaussians))
        bounds = block_bounds(table) if len(table) > _LEAST_BOUNDED else None
        self._tables[gaussians] = self._upload(table), layout_of(gaussians), bounds
        return self._tables[gaussians]


def number_actors(snapshot: Snapshot) -> tuple[Array, Array]:
    """The distinct instance numbers, with 0 first, and each part's index among them, or -1 for a shadow."""
    instances, actors = np.unique([0, *(part.instance for part in snapshot.parts)], return_inverse=True)
    return instances.astype(np.uint16), np.where([part.shadow for part in snapshot.parts], -1, actors[1:])
