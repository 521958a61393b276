"""What no format has room for: each frame's whole poses and velocities, and the collisions.

A frame's file also lists the files that were written for it, so it marks that frame as finished.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.export.datasets.manifest import Digest, Part
from real2sim.scene.poses import rigid, transform_points
from real2sim.sensors.boxes import Box
from real2sim.sensors.lidar.sweeping import Sweep
from real2sim.sensors.picture import Picture
from real2sim.stage.collisions import Collision
from real2sim.support.arrays import Array

COLLISIONS_FILE = "truth/collisions.json"

Vector = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Sample:
    """All that is measured at one instant."""

    index: int
    """From 0, within the data set."""
    number: int
    """In the log, for a recorded frame."""
    time: float
    ego: "Motion"
    boxes: tuple[Box, ...]
    pictures: dict[str, Picture]
    sweeps: dict[str, Sweep]


class Motion(Part):
    """In the scene's world."""

    position: Vector
    rotation: tuple[float, float, float, float]
    """w, x, y and z."""
    velocity: Vector
    spin: Vector

    def pose(self) -> Array:
        return rigid(Rotation.from_quat(self.rotation, scalar_first=True), self.position)


class ActorTruth(Motion):
    """Its position is its box's centre."""

    actor: str
    track: int
    label: str
    size: Vector
    returns: int
    """Of the LiDARs' rays, those that it sent back."""
    visibility: float
    """The share of it that the cameras see between them."""


class FrameTruth(Part):
    format: Literal["real2sim-frame"] = "real2sim-frame"
    version: Literal[1] = 1
    frame: int
    time: float
    ego: Motion
    actors: list[ActorTruth]
    labels: dict[str, Any]
    """What the format's tables need, and what leads from its labels to these."""
    files: dict[str, tuple[int, Digest]] = {}  # noqa: RUF012 (pydantic copies it)
    """Their sizes and digests."""


def truth_file(number: int) -> str:
    return f"truth/{number:06d}.json"


def truth_of(sample: Sample, labels: dict[str, Any]) -> FrameTruth:
    actors = [
        ActorTruth(
            position=centre_of(box).tolist(),
            rotation=quaternion_of(box.world_from_box),
            velocity=box.velocity.tolist(),
            spin=box.spin.tolist(),
            actor=box.actor,
            track=box.instance,
            label=box.label,
            size=box.size,
            returns=returns_of(box, sample),
            visibility=_visibility(box, sample.pictures.values()),
        )
        for box in sample.boxes
    ]
    return FrameTruth(frame=sample.number, time=sample.time, ego=sample.ego, actors=actors, labels=labels)


def collisions_document(collisions: Iterable[Collision]) -> bytes:
    rows = [asdict(each) | {"delta_v": each.delta_v} for each in collisions]
    return json.dumps({"format": "real2sim-collisions", "version": 1, "collisions": rows}, indent=1).encode()


def centre_of(box: Box) -> Array:
    return transform_points(box.world_from_box, np.array([0, 0, box.size[2] / 2]))


def quaternion_of(pose: Array) -> tuple[float, float, float, float]:
    w, x, y, z = Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True, scalar_first=True).tolist()
    return w, x, y, z


def returns_of(box: Box, sample: Sample) -> int:
    return sum(int(np.count_nonzero(sweep.instances == box.instance)) for sweep in sample.sweeps.values())


def _visibility(box: Box, pictures: Iterable[Picture]) -> float:
    """Where cameras overlap, it is their mean."""
    seen = [each for picture in pictures for each in picture.boxes if each.box.instance == box.instance]
    in_view = sum(1 - each.truncation for each in seen)
    return sum((1 - each.truncation) * (1 - each.occlusion) for each in seen) / max(in_view, 1)
