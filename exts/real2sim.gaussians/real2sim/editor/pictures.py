"""What a viewport is asked to draw, and what it gives back."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from real2sim.editor.colouring import Colouring
from real2sim.scene.cameras import View
from real2sim.scene.snapshot import Snapshot
from real2sim.support.arrays import Array


@dataclass(frozen=True, eq=False)
class Request:
    snapshot: Snapshot | None
    view: View
    occluder: Any
    colouring: Colouring

    def has_view_of(self, other: "Request") -> bool:
        ours, theirs = self.view, other.view
        return (
            (ours.lens, ours.exposure, self.colouring) == (theirs.lens, theirs.exposure, other.colouring)
            and self.occluder is other.occluder
            and np.array_equal(ours.world_from_camera, theirs.world_from_camera)
        )

    def has_scene_of(self, other: "Request") -> bool:
        ours, theirs = self.snapshot, other.snapshot
        if ours is theirs or ours is None or theirs is None:
            return ours is theirs
        if ours.sky and theirs.sky:
            same_sky = ours.sky.texture is theirs.sky.texture
            same_sky &= np.array_equal(ours.sky.world_from_sky, theirs.sky.world_from_sky)
        else:
            same_sky = ours.sky is theirs.sky
        return (
            same_sky
            and len(ours.parts) == len(theirs.parts)
            and all(
                (a.gaussians, a.instance, a.colour_phase) == (b.gaussians, b.instance, b.colour_phase)
                and a.as_recorded == b.as_recorded
                and np.array_equal(a.world_from_local, b.world_from_local)
                for a, b in zip(ours.parts, theirs.parts, strict=True)
            )
        )


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Any
    """[H, W, 4] uint8 RGBA with straight alpha, top row first: NumPy, or a CUDA tensor if `on_device`."""
    view: View
    """As it was asked for, at full size."""
    snapshot: Snapshot | None

    @property
    def on_device(self) -> bool:
        return not isinstance(self.pixels, np.ndarray)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, as drawn."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def final(self) -> bool:
        """Whether it has the full size. One that does not is followed by one that does."""
        return self.size == (self.view.lens.width, self.view.lens.height)

    def to_numpy(self) -> Array:
        return self.pixels.cpu().numpy() if self.on_device else self.pixels


@dataclass(frozen=True, eq=False)
class Hit:
    instance: int = 0
    """The actor's number, or 0 for none."""
    point: Array | None = None
    """[3] metres in the world, or None where there are no splats."""


@dataclass(frozen=True)
class Status:
    backend: Literal["starting", "cpu", "cuda"]
    text: str
    """One line. On the CPU it says why, and how to change that."""
