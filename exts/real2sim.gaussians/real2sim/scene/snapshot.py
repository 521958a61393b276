"""A scene at one instant: what every renderer reads."""

import math
from dataclasses import dataclass, field

import numpy as np

from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array

_FADING_ANGLES = 0.02, 0.22
"""About the radians, beyond the rig's own cameras, between which colour waves fade."""
_MOUNTS = 1.0, 0.6, 1.5
"""Metres by which a vehicle's sensors may stand out from its ends, its sides and its roof."""


@dataclass(frozen=True, eq=False)
class Sky:
    """What lies behind every Gaussian."""

    texture: Array
    """[H, W, 3] float32 in display space, latitude by longitude.

    The top edge is the sky frame's +z. The middle column faces its +x, and columns further right turn
    toward -y, as for someone who stands inside: u = 0.5 - atan2(y, x) / 2π.
    """
    world_from_sky: Array = field(default_factory=lambda: np.eye(3))
    """[3, 3] rotation."""
    seen: Array | None = None
    """[h, 2 * h] bool, laid out alike: the directions in which a camera saw the sky."""


@dataclass(frozen=True, eq=False)
class Placed:
    """Gaussians and where they stand."""

    gaussians: Gaussians
    world_from_local: Array = field(default_factory=lambda: np.eye(4))
    """[4, 4], any invertible affine transform."""
    instance: int = 0
    """The actor's number in instance images, from 1 to 65535, or 0 for the background."""
    colour_phase: float = 0.0
    """See `wave_weights`."""
    as_recorded: float = 1.0
    """1 where and when it was recorded, falling to 0 away from there."""
    recorded_eye: Array | None = None
    """[3] where the cameras were at this time, in its own frame."""
    shadow: bool = False
    """Whether it only darkens what is behind it, and so is no part of depth or labels."""
    pixel_angles: tuple[float, float] = (0.0, 0.0)
    """Radians across the finest and the coarsest pixel that it was fitted to, or zeros. See `render.shot`."""
    twist: Array | None = None
    """[4, 4] takes its points in the world to their velocities, for a rolling shutter."""
    rig_span: float = 0.0
    """Metres from `recorded_eye` to the furthest of those cameras."""
    cabin: tuple[float, float, float] | None = None
    """The size of its box, if it is the vehicle that carries the sensors, or that one's shadow."""

    def carries(self, eye: Array) -> bool:
        """Whether `eye` [3], in the world, is in the vehicle that carries the sensors, or on it."""
        if self.cabin is None:
            return False
        offset = np.linalg.solve(self.world_from_local, (*eye, 1))[:3] - (0, 0, self.cabin[2] / 2)
        return bool((np.abs(offset) < np.divide(self.cabin, 2) + _MOUNTS).all())

    def wave_strength(self, eye: Array) -> float:
        """How much of its colour waves shows from `eye` [3], in its own frame.

        They hold reflections, passing shade and what was only glimpsed, which are right from one side alone.
        """
        if self.recorded_eye is None or not self.as_recorded:
            return self.as_recorded
        distance = math.hypot(*self.recorded_eye) + 1e-9
        aside = math.dist(eye * (distance / (math.hypot(*eye) + 1e-9)), self.recorded_eye) - self.rig_span
        return self.as_recorded * float(np.interp(aside / distance, _FADING_ANGLES, (1, 0)))


@dataclass(frozen=True, eq=False)
class Snapshot:
    parts: tuple[Placed, ...]
    sky: Sky | None = None
    """Without one, the backdrop is black."""

    def seen_from(self, eye: Array) -> "Snapshot":
        """Without the vehicle that carries a sensor at `eye` [3], since its windows are opaque."""
        parts = tuple(part for part in self.parts if not part.carries(eye))
        return self if len(parts) == len(self.parts) else Snapshot(parts, self.sky)

    def without_shadows(self) -> "Snapshot":
        return Snapshot(tuple(part for part in self.parts if not part.shadow), self.sky)
