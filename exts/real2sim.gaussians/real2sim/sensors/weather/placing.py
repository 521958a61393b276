"""Lamps and actors' footprints as the kernels' structs: where a snapshot has them, relative to the camera."""

from collections.abc import Iterator

import numpy as np

from real2sim.scene.cameras import View
from real2sim.scene.lamps import Beam
from real2sim.scene.snapshot import Snapshot
from real2sim.sensors.weather.conditions import Conditions, Fittings
from real2sim.sensors.weather.palette import WHITE_LUX, darkness, lamp_level
from real2sim.support.arrays import Array

_FADING = 160.0, 240.0
"""Metres from the camera between which lamps are left out."""
_FAINTEST = 0.012
"""The share of white below which a lamp's light ends."""
_FOOTPRINT_REACH = 120.0


def lamp_rows(kind: np.dtype, snapshot: Snapshot, view: View, conditions: Conditions) -> Array:
    lamps = [*conditions.lamps, *(() if any(p.cabin for p in snapshot.parts) else conditions.cabin_lamps)]
    velocities = [np.zeros(3)] * len(lamps)
    for fittings, pose, twist in _actors(snapshot, conditions):
        for lamp in (each.moved(pose) for each in fittings.lamps):
            lamps.append(lamp)
            velocities.append((twist @ (*lamp.position, 1))[:3])
    rows = np.zeros(len(lamps), kind)
    if not lamps:
        return rows
    offsets = np.array([lamp.position for lamp in lamps]) - view.world_from_camera[:3, 3]
    rows["position"], rows["velocity"] = offsets, velocities
    for name in ("beam", "axis", "size", "cone"):
        rows[name] = [getattr(lamp, name) for lamp in lamps]
    x, y, _ = rows["axis"].T
    rows["side"][:, 0], rows["side"][:, 1] = -np.sin(np.arctan2(y, x)), np.cos(np.arctan2(y, x))
    rows["up"] = np.cross(rows["axis"], rows["side"])

    dark = darkness(conditions.weather)
    levels = np.where(rows["beam"] == Beam.CONE, dark, lamp_level(conditions.weather))
    levels *= np.interp(np.linalg.norm(offsets, axis=1), _FADING, (1, 0))
    rows["colour"] = np.array([lamp.candela for lamp in lamps]) * levels[:, None] / WHITE_LUX
    rows["reach"] = np.sqrt(rows["colour"].max(axis=1) / _FAINTEST)
    return rows[rows["reach"] > 0]


def footprint_rows(kind: np.dtype, snapshot: Snapshot, eye: Array, conditions: Conditions) -> Array:
    rows = []
    for fittings, pose, _ in _actors(snapshot, conditions):
        halves = np.linalg.norm(pose[:3, :2], axis=0) * fittings.size[:2] / 2
        if halves.min() > 0 and np.linalg.norm(offset := pose[:3, 3] - eye) < _FOOTPRINT_REACH:
            heading = np.arctan2(pose[1, 0], pose[0, 0])
            rows.append((offset, (np.cos(heading), np.sin(heading)), halves))
    return np.array(rows, kind)


def _actors(snapshot: Snapshot, conditions: Conditions) -> Iterator[tuple[Fittings, Array, Array]]:
    """Each one that is drawn, with its `world_from_body` and its twist."""
    for number, part in {part.instance: part for part in reversed(snapshot.parts)}.items():
        if fittings := conditions.fittings.get(number):
            twist = np.zeros((4, 4)) if part.twist is None else part.twist
            yield fittings, part.world_from_local @ fittings.part_from_body, twist
