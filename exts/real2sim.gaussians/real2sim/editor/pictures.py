"""What a viewport is asked to draw, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from real2sim.editor.colouring import Colouring, Legend
from real2sim.editor.instants import Drift, Instant, look_alike
from real2sim.scene.cameras import View
from real2sim.scene.snapshot import Snapshot
from real2sim.sensors.weather.conditions import Conditions
from real2sim.support.arrays import Array


@dataclass(frozen=True)
class Extras:
    """What weather, labels and boxes need. Each is one object for as long as it is unchanged."""

    conditions: Conditions | None = None
    instant: Instant | None = None
    drift: Drift | None = None
    boxes: bool = False


NO_EXTRAS = Extras()


@dataclass(frozen=True, eq=False)
class Request:
    snapshot: Snapshot | None
    view: View
    occluder: Any
    colouring: Colouring
    extras: Extras

    @property
    def plain(self) -> bool:
        """Whether the presenter draws it alone."""
        return self.extras == NO_EXTRAS

    def has_view_of(self, other: "Request") -> bool:
        ours, theirs = self.view, other.view
        return (
            (ours.lens, ours.exposure, self.colouring) == (theirs.lens, theirs.exposure, other.colouring)
            and self.occluder is other.occluder
            and np.array_equal(ours.world_from_camera, theirs.world_from_camera)
        )

    def has_scene_of(self, other: "Request") -> bool:
        return self.extras == other.extras and look_alike(self.snapshot, other.snapshot)


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Any
    """[H, W, 4] uint8 RGBA with straight alpha, top row first: NumPy, or a CUDA tensor if `on_device`."""
    view: View
    """As it was asked for, at full size."""
    snapshot: Snapshot | None
    legend: Legend = field(default_factory=Legend)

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
