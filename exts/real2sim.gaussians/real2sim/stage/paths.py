"""Edits to the path of an actor: bending it, re-timing it, and laying it on the road."""

import math

import numpy as np
from pxr import Usd, UsdGeom
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import Trajectory
from real2sim.stage import schema
from real2sim.stage.actors import StageActor
from real2sim.stage.bake import read_bake_notes
from real2sim.stage.motion import read_path, set_samples, write_motion
from real2sim.stage.read import SceneStage
from real2sim.stage.space import time_code
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

ON_THE_ROAD = 1.0
"""Metres of clearance within which an actor goes up and down with the road."""

_KEY_SPACING = 0.1
"""Seconds, at most, where keys have to be added."""
_MOST_KEYS = 20_000
CLOSE_ENOUGH = 0.005
"""Metres and radians by which a path may differ from the road, and keep the keys that it has."""
_CRAWL = 0.5
"""m/s below which a bent path no longer turns the actor."""
_INSTANT = 2e-3


def has_editable_path(scene: SceneStage, actor: StageActor) -> bool:
    return (
        actor.body != actor.prim
        and len(actor.motion_times()) > 1
        and actor.path not in read_bake_notes(scene)
    )


def ground_frames(scene: SceneStage, actor: StageActor, poses: Array) -> Array | None:
    """[T, 4, 4] on the road under its `poses` [T, 4, 4], with their headings. None if any has no road."""
    return scene.ground().frames_under(poses, 0.4 * np.array(actor.size[:2]))


def lay_on_road(scene: SceneStage, actor: StageActor, time_s: float) -> None:
    """Make it stand on the road along its whole path as it does at `time_s`."""
    if has_editable_path(scene, actor):
        path = read_path(actor)
        laid = _laid(scene, actor, path.world_from_body, actor.world_from_body(time_s))
        scale = np.linalg.norm(laid[:, :3, :3], axis=1).max()
        if np.abs((laid - path.world_from_body) / (scale, scale, scale, 1)).max() > CLOSE_ENOUGH:
            write_motion(scene.stage, actor.body, Trajectory(path.times, laid))


def bend_path(scene: SceneStage, actor: StageActor, shift: Array, time_s: float, span: float) -> None:
    """Move its place at `time_s` by `shift` [2] in the world, and less and less up to `span` seconds away."""
    times = _editable_path(scene, actor).times
    if not times[0] - _INSTANT <= time_s <= times[-1] + _INSTANT:
        raise InputError(
            f"{scene.source}: {actor.name}'s path runs from {times[0]:.4g} to {times[-1]:.4g} s, "
            f"and time={time_s:g} is not on it"
        )
    added = np.clip(time_s + span * np.linspace(-1, 1, 17), times[0], times[-1])
    times = np.union1d(times, added[np.abs(added[:, None] - times).min(axis=1) > min(span / 32, 0.02)])
    poses = np.array([actor.world_from_body(when) for when in times])
    phase = np.pi * np.clip((times - time_s) / span, -1, 1)
    before = np.gradient(poses[:, 0, 3] + 1j * poses[:, 1, 3], times)
    after = before - complex(*shift) * np.pi * np.sin(phase) / (2 * span)
    # The turn between two lines, so that pushing a waypoint back along the path turns nothing round.
    yaw = np.angle(np.square(after * before.conj()) + _CRAWL**4) / 2
    bent = poses.copy()
    bent[:, :3, :3] = Rotation.from_euler("z", yaw[:, None]).as_matrix() @ poses[:, :3, :3]
    bent[:, :2, 3] += np.outer(bend_shares(times, time_s, span), shift)
    write_motion(scene.stage, actor.body, Trajectory(times, _laid(scene, actor, bent, poses)))


def bend_shares(times: Array, time_s: float, span: float) -> Array:
    """How much of a bend's shift each of `times` gets."""
    return 0.5 + 0.5 * np.cos(np.pi * np.clip((times - time_s) / span, -1, 1))


def retime_path(scene: SceneStage, actor: StageActor, delay: float, pace: float, time_s: float) -> None:
    """What it did at `time_s` comes `delay` seconds later, and all of it goes `pace` times as fast.

    One that was there when the scene began, or ended, drives straight on to fill any time that is left over.
    """
    path, end = _editable_path(scene, actor), float(scene.frame_times[-1])

    def retimed(seconds: Array) -> Array:
        return time_s + delay + (seconds - time_s) / pace

    times, poses = retimed(path.times), path.world_from_body
    if path.times[0] < _INSTANT < times[0]:
        added, carried = _carried_on(scene, actor, times, poses, 0.0)
        times, poses = np.append(added[::-1], times), np.concatenate([carried[::-1], poses])
    if path.times[-1] > end - _INSTANT > times[-1]:
        added, carried = _carried_on(scene, actor, times[::-1], poses[::-1], end)
        times, poses = np.append(times, added), np.concatenate([poses, carried])
    write_motion(scene.stage, actor.body, Trajectory(times, poses))
    rate = time_code(scene.stage, 1.0)
    for attribute in timed_attributes(actor):
        codes = attribute.GetTimeSamples()
        moved = (retimed(np.array(codes) / rate) * rate).tolist()
        set_samples(attribute, {new: attribute.Get(old) for old, new in zip(codes, moved, strict=True)})


def timed_attributes(actor: StageActor) -> list[Usd.Attribute]:
    """Beside its motion, what goes by the clock of its path: when it exists, how it is lit and bends."""
    found = [UsdGeom.Imageable(actor.body).GetVisibilityAttr()]
    found += [
        reader.prim.GetAttribute(n) for reader in actor.splats for n in ("real2sim:colourPhase", "positions")
    ]
    if shadow := actor.body.GetChild(schema.SHADOW_PRIM):
        found += [shadow.GetAttribute(name) for name in ("positions", "opacities")]
    return [attribute for attribute in found if attribute and attribute.GetNumTimeSamples()]


def _editable_path(scene: SceneStage, actor: StageActor) -> Trajectory:
    if actor.path in read_bake_notes(scene):
        raise InputError(
            f"{scene.source}: a bake moves {actor.name}; edit its path under the bake, or remove that"
        )
    if not has_editable_path(scene, actor):
        raise InputError(
            f"{scene.source}: {actor.name} has no path, since it only stands; give it a velocity"
        )
    return read_path(actor)


def _carried_on(
    scene: SceneStage, actor: StageActor, times: Array, poses: Array, until: float
) -> tuple[Array, Array]:
    """Times and poses from the first of `times` and `poses`, away from the others."""
    count = min(math.ceil(abs(until - times[0]) / _KEY_SPACING), _MOST_KEYS)
    added, other = np.linspace(times[0], until, count + 1)[1:], min(3, len(times) - 1)
    carried = np.repeat(poses[:1], count, axis=0)
    carried[:, :3, 3] += np.outer(
        added - times[0], (poses[other] - poses[0])[:3, 3] / (times[other] - times[0])
    )
    return added, _laid(scene, actor, carried, poses[0])


def _laid(scene: SceneStage, actor: StageActor, poses: Array, like: Array) -> Array:
    """`poses` [T, 4, 4] with the clearance and tilt that those of `like` have, if they are on the road."""
    like = like.reshape(-1, 4, 4)
    new, old = ground_frames(scene, actor, poses), ground_frames(scene, actor, like)
    if new is None or old is None or np.abs(clearances := like[:, 2, 3] - old[:, 2, 3]).min() > ON_THE_ROAD:
        return poses
    laid = new @ np.linalg.solve(old, like)
    laid[:, :3, 3] = new[:, :3, 3] + np.outer(clearances, (0, 0, 1))
    return laid


def kept_on_road(scene: SceneStage, actor: StageActor, motion: Array, time_s: float) -> Array:
    """`motion` [4, 4] of the world, changed so that the actor then stands on the road as it did before."""
    pose = actor.world_from_body(time_s)
    if not np.linalg.det(pose):
        return motion
    return _laid(scene, actor, (motion @ pose)[None], pose)[0] @ np.linalg.inv(pose)
