"""Cameras that moved as one, and the vehicle that carried them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.logs.colmap.levelling import unit
from real2sim.logs.colmap.placing import Placing
from real2sim.logs.colmap.streams import Stream
from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array

_PLAY = 0.05, np.radians(0.3)
"""Metres and radians within which nine in ten of a camera's images keep their place on a rig."""
_WIDEST = 6.0
"""Metres from its first camera."""
_LEAST_SHARED = 0.5
_ORDERLY = 0.3
"""The share of its path that must lead one way, as the camera sees it, for that to be forward."""


@dataclass(eq=False)
class Rig:
    model_from_ego: dict[int, Array] = field(default_factory=dict)
    """By the images' number, with translations in metres."""
    ego_from_camera: dict[Stream, Array] = field(default_factory=dict)


def rigs_of(streams: Sequence[Stream], placing: Placing) -> list[Rig]:
    """A camera joins a rig if it has one place on it in the images of the same numbers."""
    rigs: list[Rig] = []
    for stream in streams:
        poses = stream.model_from_camera.copy()
        poses[:, :3, 3] *= placing.scale
        for rig in rigs:
            if (mounting := _place_on(rig, stream.numbers, poses)) is not None:
                break
        else:
            rig, mounting = Rig(), _mounting(poses, placing)
            rigs.append(rig)
        rig.ego_from_camera[stream] = mounting
        own = dict(zip(stream.numbers, poses @ np.linalg.inv(mounting), strict=True))
        rig.model_from_ego = dict(sorted((own | rig.model_from_ego).items()))
    return rigs


def level_turn(forward: Array, up: Array) -> Rotation:
    """Takes `up` [3] to z, and `forward` [3] as near to x as that lets it."""
    left = unit(np.cross(up, forward), unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]), up))
    return Rotation.from_matrix([np.cross(left, up), left, up])


def _mounting(poses: Array, placing: Placing) -> Array:
    """ego_from_camera, for an ego on the road under the camera that faces the way it goes."""
    steps = np.einsum("nji,nj->ni", poses[:-1, :3, :3] + poses[1:, :3, :3], np.diff(poses[:, :3, 3], axis=0))
    orderly = np.linalg.norm(steps.sum(axis=0)) > _ORDERLY * np.linalg.norm(steps, axis=1).sum()
    forward = steps.sum(axis=0) if orderly else np.array([0.0, 0.0, 1.0])
    up = unit((placing.up @ poses[:, :3, :3]).mean(axis=0), np.array([0.0, -1.0, 0.0]))
    return rigid(level_turn(forward, up), (0, 0, placing.camera_height))


def _place_on(rig: Rig, numbers: list[int], poses: Array) -> Array | None:
    rows = [row for row, number in enumerate(numbers) if number in rig.model_from_ego]
    if len(rows) < _LEAST_SHARED * len(numbers):
        return None
    each = np.linalg.inv([rig.model_from_ego[numbers[row]] for row in rows]) @ poses[rows]
    turns, place = Rotation.from_matrix(each[:, :3, :3]), np.median(each[:, :3, 3], axis=0)
    errors = np.linalg.norm(each[:, :3, 3] - place, axis=1), (turns.mean().inv() * turns).magnitude()
    first = next(iter(rig.ego_from_camera.values()))[:3, 3]
    is_fixed = (np.quantile(errors, 0.9, axis=1) < _PLAY).all() and np.linalg.norm(place - first) < _WIDEST
    return rigid(turns.mean(), place) if is_fixed else None
