"""What workers need to know of a stage at one time. None of it refers to the host's stage."""

from dataclasses import dataclass

import numpy as np

from real2sim.editor.frozen import Frozen
from real2sim.scene.ground import Ground
from real2sim.scene.snapshot import Snapshot
from real2sim.scene.weather import Weather
from real2sim.sensors.boxes import Box
from real2sim.sensors.weather.conditions import Conditions
from real2sim.support.arrays import Array

FLOW_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Instant:
    """For labels and sensors. It has what a running simulation shows."""

    time: float
    snapshot: Snapshot
    boxes: tuple[Box, ...]
    ground: Ground
    weather: Weather
    conditions: Conditions | None
    rig: Frozen
    """A copy of the stage in which the sensors are as they are now. Its actors and weather may be older."""

    def same_as(self, other: "Instant") -> bool:
        return self._facts() == other._facts() and look_alike(self.snapshot, other.snapshot)

    def _facts(self) -> tuple[object, ...]:
        boxes = [(box.actor, box.label, box.size) for box in self.boxes]
        return self.time, boxes, self.ground, self.weather, self.conditions, self.rig


@dataclass(frozen=True, eq=False)
class Drift:
    """The scene a little later or earlier, for optical flow."""

    seconds: float
    snapshot: Snapshot
    camera_motion: Array
    """[4, 4] in the world, from now to then."""


def look_alike(ours: Snapshot | None, theirs: Snapshot | None) -> bool:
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
