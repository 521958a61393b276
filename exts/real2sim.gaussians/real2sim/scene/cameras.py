"""Cameras placed in the world."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from real2sim.scene.lenses import Lens
from real2sim.support.arrays import Array

READOUT_SHARES = np.linspace(-0.5, 0.5, 9)
"""The moments, as shares of `Lens.readout_seconds`, at which a rolling shutter's poses are taken."""


@dataclass(frozen=True)
class Exposure:
    """A camera's response, per channel: recorded colour = gain * scene colour + bias, in display space."""

    gain: tuple[float, float, float] = (1.0, 1.0, 1.0)
    bias: tuple[float, float, float] = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class View:
    """A camera at one instant."""

    lens: Lens
    world_from_camera: Array
    exposure: Exposure = Exposure()
    travel: Array | None = None
    """[K, 4, 4] its poses at `READOUT_SHARES`, relative to `world_from_camera`. Without them it stands."""


def travel_of(lens: Lens, time: float, pose_at: Callable[[float], Array]) -> Array | None:
    """`View.travel` at `time`, of a camera whose pose at any time is known."""
    if not lens.readout_seconds:
        return None
    poses = [pose_at(when) for when in time + lens.readout_seconds * READOUT_SHARES]
    return np.linalg.inv(pose_at(time)) @ poses
