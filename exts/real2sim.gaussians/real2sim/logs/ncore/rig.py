"""A sequence's pose graph: the rig moves in the world, and every other frame is fixed to one of the two."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from real2sim.logs.model import TIME_SLACK
from real2sim.logs.timing import path_through
from real2sim.logs.validation import rigid_poses
from real2sim.scene.poses import Trajectory, rigid
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_EARTH_AXES = np.array([6_378_137.0, 6_378_137.0, 6_356_752.3])
_UPRIGHT = 0.85
"""The least cosine between a vehicle's up and the vertical."""


class Rig:
    """Its times are seconds since `start_us`, and its world is level and starts at the rig."""

    def __init__(self, path: Path, poses: Any, start_us: int) -> None:
        self._path, self._start_us = path, start_us
        moving = dict(poses.get_dynamic_poses())
        key = next((key for key in moving if set(key) == {"rig", "world"}), None)
        if key is None:
            raise InputError(f"{path}: has no poses of the frame 'rig' in the frame 'world'")
        stored = rigid_poses(moving[key][0], f"{path}: a pose of the rig")
        if len(stored) != len(moving[key][1]):
            raise InputError(f"{path}: the rig has {len(stored)} poses, but {len(moving[key][1])} times")
        stored = stored if key[0] == "rig" else np.linalg.inv(stored)
        recorded = path_through(self.seconds(moving[key][1]), stored)

        links = {}
        for (source, target), pose in poses.get_static_poses():
            links[source, target] = rigid_poses([pose], f"{path}: the pose of {source!r}")[0]
            links[target, source] = np.linalg.inv(links[source, target])
        self._on_rig = _fixed_to("rig", np.eye(4), links)
        first = recorded.at(0.0, extrapolate=TIME_SLACK)
        level_from_world = _levelling(links.get(("world", "world_global"), np.eye(4)), first)
        x, y, z = (level_from_world @ first)[:3, 3].tolist()
        self.origin = (x, y, z)
        here_from_world = rigid(translation=(-x, -y, -z)) @ level_from_world
        self._on_world = _fixed_to("world", here_from_world, links)
        self.ego = Trajectory(recorded.times, here_from_world @ recorded.world_from_body)

    def seconds(self, times_us: ArrayLike) -> Array:
        return (np.asarray(times_us).astype(np.int64) - self._start_us) / 1e6

    def mount(self, sensor: str) -> Array:
        """ego_from_sensor."""
        if sensor not in self._on_rig:
            raise InputError(f"{self._path}: has no static pose of {sensor!r} on the rig")
        return self._on_rig[sensor]

    def placed(self, frame: str, times: Array) -> Array:
        """[N, 4, 4] world_from_frame at `times` [N]."""
        if frame in self._on_world:
            return np.broadcast_to(self._on_world[frame], (len(times), 4, 4))
        return self.ego.at(times, extrapolate=TIME_SLACK) @ self.mount(frame)


def _fixed_to(root: str, pose: Array, links: dict[tuple[str, str], Array]) -> dict[str, Array]:
    """The pose of every frame that a chain of `links`, target_from_source, joins to `root` at `pose`."""
    poses = {root: pose}
    while more := {s: poses[t] @ link for (s, t), link in links.items() if t in poses and s not in poses}:
        poses |= more
    return poses


def _levelling(global_from_world: Array, world_from_rig: Array) -> Array:
    """`world` is often the rig's first pose, tilted as the road is. The global frame may know better."""
    up, place = (global_from_world @ world_from_rig)[:3, 2:].T
    if abs(np.linalg.norm(place / _EARTH_AXES) - 1) < 0.01:  # It may be centred on the Earth.
        vertical = place / _EARTH_AXES**2
        if up @ vertical > _UPRIGHT * np.linalg.norm(vertical):
            return rigid(Rotation.align_vectors([0, 0, 1], global_from_world[:3, :3].T @ vertical)[0])
    return global_from_world if up[2] > _UPRIGHT else np.eye(4)
