"""Lamps, and where vehicles carry theirs."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

import numpy as np

from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.parts import Part, part_shares
from real2sim.scene.vehicles.surface import Faces
from real2sim.support.arrays import Array

_HEADLAMP = (16_000.0, 16_000.0, 15_500.0)
_TAIL_LAMP = (16.0, 0.2, 0.12)
_BRAKING = 4.0
"""How many times brighter a brake makes a tail lamp."""
_SEARCH = 16, 48
"""Points across half of a vehicle's end and up it, among which its lamp is looked for."""


class Beam(IntEnum):
    CONE = 0
    LOW = 1
    """Wide and flat, and cut off at the lamp's own height."""
    TAIL = 2


@dataclass(frozen=True)
class Lamp:
    beam: Beam
    position: tuple[float, ...]
    axis: tuple[float, ...]
    """The unit vector along which it shines."""
    candela: tuple[float, ...]
    """Red, green and blue, where it is brightest."""
    size: tuple[float, float]
    """Half its width and height, in metres. With zeros it gives light, but is not itself seen."""
    cone: float = -1.0
    """The cosine of the angle from its axis at which a `CONE` ends."""

    def moved(self, pose: Array) -> "Lamp":
        axis = pose[:3, :3] @ self.axis
        position = pose[:3, :3] @ self.position + pose[:3, 3]
        return replace(self, position=tuple(position), axis=tuple(axis / np.linalg.norm(axis)))


def vehicle_lamps(body: Bodywork, braking: float = 0.0) -> tuple[Lamp, ...]:
    """Two headlamps and two tail lamps, in its own frame. `braking` is from 0 to 1."""
    red = tuple(value * (1 + (_BRAKING - 1) * braking) for value in _TAIL_LAMP)
    lamps = []
    for beam, way, candela in ((Beam.LOW, 1.0, _HEADLAMP), (Beam.TAIL, -1.0, red)):
        if found := _left_lamp(body, beam):
            (x, y, z), size = found
            lamps += [Lamp(beam, (x, side * y, z), (way, 0.0, 0.0), candela, size) for side in (1, -1)]
    return tuple(lamps)


@lru_cache(maxsize=1024)
def _left_lamp(body: Bodywork, beam: Beam) -> tuple[list[float], tuple[float, float]] | None:
    """The middle and the half size of that part of the bodywork."""
    y, z = (np.indices(_SEARCH).reshape(2, -1).T / _SEARCH * (body.width / 2, min(body.height, 2.0))).T
    faces = Faces(body, np.zeros_like(y), y, z)
    x, part = (-faces.front, Part.HEADLAMPS) if beam is Beam.LOW else (faces.rear, Part.TAIL_LAMPS)
    points = np.column_stack([x, y, z])
    shares = part_shares(body, points, 0.04)[:, part]
    if not shares.any():
        return None
    middle = np.average(points, axis=0, weights=shares)
    _, width, height = np.sqrt(2 * np.average(np.square(points - middle), axis=0, weights=shares)).tolist()
    return middle.tolist(), (width, height)
