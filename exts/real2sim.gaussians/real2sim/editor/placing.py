"""Edits that work out where an actor should be: at a gizmo, on the road, or facing another."""

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.physics.handover import UPRIGHT
from real2sim.physics.limits import MAX_SPEED
from real2sim.scene.poses import rigid, split_pose
from real2sim.stage.changes import MAX_MAGNITUDE, SetVelocity, Vector
from real2sim.stage.edit import apply_edit, carry_actor
from real2sim.stage.motion import read_path
from real2sim.stage.paths import CLOSE_ENOUGH, ground_frames, lay_on_road
from real2sim.stage.read import SceneStage
from real2sim.stage.space import without_scale
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

STANDING = 0.3
"""Metres of clearance, within which an actor follows the road as it slides."""

_LEAD_TIMES = np.arange(0.0, 5.0, 0.05)
"""Seconds ahead at which a moving target may be met."""


def rigid_pose(scene: SceneStage, name: str, time_s: float) -> Array:
    """[4, 4] an actor's place and heading, without any scale that it has."""
    pose = scene.actor(name).world_from_body(time_s)
    if not np.linalg.det(pose):
        raise InputError(f"{scene.source}: actor {name} has a scale of zero")
    return split_pose(pose)[0]


def place(scene: SceneStage, name: str, world_from_body: Array, time_s: float) -> None:
    """Carry its whole path, so that it has this place and heading at `time_s`. It keeps its scale."""
    if not (np.abs(world_from_body) <= MAX_MAGNITUDE).all() or not np.linalg.det(world_from_body):
        raise InputError(f"actor {name}: its new place must be within {MAX_MAGNITUDE:,.0f} m of the origin")
    motion = split_pose(np.array(world_from_body, float))[0] @ np.linalg.inv(rigid_pose(scene, name, time_s))
    carry_actor(scene, name, motion, time_s)


def clearance(scene: SceneStage, name: str, time_s: float) -> float | None:
    """Metres from the road up to its origin, or None where there is no road."""
    pose = scene.actor(name).world_from_body(time_s)
    under = ground_frames(scene, scene.actor(name), pose[None])
    return None if under is None else float(pose[2, 3] - under[0, 2, 3])


def slid_off_road(scene: SceneStage, name: str, shift: Array, time_s: float) -> bool:
    """Whether it stood on the road until a move by `shift` [3], which neither lifted nor tipped it."""
    actor, before = scene.actor(name), rigid(translation=-shift) @ rigid_pose(scene, name, time_s)
    poses = np.array([before, *map(without_scale, read_path(actor).world_from_body)])
    if (under := ground_frames(scene, actor, poses)) is None:
        return False
    stood = abs(before[2, 3] - under[0, 2, 3]) < STANDING and before[:3, 2] @ under[0, :3, 2] > UPRIGHT
    level = abs(shift[2]) < 0.2 * np.linalg.norm(shift[:2]) + 1e-3
    return bool(stood and level and np.abs(poses - under)[1:, 2].max() > CLOSE_ENOUGH)


def drop(scene: SceneStage, name: str, time_s: float, *, whole_path: bool = True) -> None:
    """Stand it on the road, with the road's tilt and its own heading."""
    rigid_pose(scene, name, time_s)
    under = ground_frames(scene, scene.actor(name), scene.actor(name).world_from_body(time_s)[None])
    if under is None:
        raise InputError(f"{scene.source}: has no road to drop {name} onto")
    place(scene, name, under[0], time_s)
    if whole_path:
        lay_on_road(scene, scene.actor(name), time_s)


def aim(scene: SceneStage, name: str, target: str, speed: float, time_s: float) -> None:
    """Turn it toward where it will meet `target`, and set it off at `speed` m/s."""
    actor, other = scene.actor(name), scene.actor(target)
    if actor.path == other.path:
        raise InputError(f"actor {name}: cannot be aimed at itself")
    if not 0 < speed <= MAX_SPEED:
        raise InputError(f"speed {speed:g}: must be above 0, up to {MAX_SPEED:g} m/s")
    pose = rigid_pose(scene, name, time_s)
    if (velocity := other.authored_velocity(time_s)) is None:
        path = np.array([other.world_from_body(time_s + lead)[:3, 3] for lead in _LEAD_TIMES])
    else:
        path = other.world_from_body(time_s)[:3, 3] + np.outer(_LEAD_TIMES, velocity)
    offsets = (path - pose[:3, 3]) @ pose[:3, :3]
    nose = np.linalg.norm(actor.world_from_body(time_s)[:3, 0]) * actor.size[0] / 2
    shortfall = np.linalg.norm(offsets, axis=1) - nose - speed * _LEAD_TIMES
    forward, left, _ = offsets[np.argmin(np.maximum(shortfall, 0))]
    place(scene, name, pose @ rigid(Rotation.from_euler("z", np.arctan2(left, forward))), time_s)
    lay_on_road(scene, scene.actor(name), time_s)
    apply_edit(scene, SetVelocity(name, Vector(forward=speed), time_s))
