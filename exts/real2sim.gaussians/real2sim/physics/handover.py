"""The moment when physics takes an actor over from its path, without a jump."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.physics.body import Launch
from real2sim.physics.building import actor_structure, earlier_dents
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.mpm.layout import MASS
from real2sim.physics.structure import Structure
from real2sim.scene.ground import Ground
from real2sim.scene.materials import MaterialType
from real2sim.scene.poses import split_pose, transform_points
from real2sim.stage.actors import StageActor
from real2sim.stage.bake import BakeNote
from real2sim.stage.motion import was_moved
from real2sim.support.arrays import Array

MOVED_GAP = 0.15
"""Metres above the road within which an actor that someone has moved still stands on it."""
RECORDED_GAP = 1.0
"""The same for one that is where it was recorded, whose gap can only be an error of its box or the road."""

UPRIGHT = 0.98
"""The cosine of the most that what stands on the road may lean against it."""
_RECORDED_SPAN = 0.05
"""Seconds before and after an instant over which recorded motion is measured."""


@dataclass(frozen=True, eq=False)
class Handover:
    """An actor as physics finds it."""

    structure: Structure
    launch: Launch
    solid_from_body: Array
    """[3, 3] whatever scale, shear or mirroring the actor has."""
    follows_path: bool
    """Whether no velocity replaces it."""
    hit_time: float
    """Seconds: when it was first hit in an earlier bake, or infinity."""
    wheel_drops: tuple[float, ...]
    """Metres by which each tyre stands lower than the bodywork says."""


def is_aloft(actor: StageActor, time_s: float, ground: Ground) -> bool:
    """Whether it is too far above the road to be standing on it."""
    pose = actor.world_from_body(time_s)
    under = ground.frames_under(pose[None], 0.4 * np.array(actor.size[:2]))
    allowed = MOVED_GAP if was_moved(actor) else RECORDED_GAP
    return under is not None and bool(pose[2, 3] - under[0, 2, 3] > allowed)


def hand_over(
    actor: StageActor, time_s: float, cell: float, ground: Ground, note: BakeNote | None
) -> Handover:
    """`note` is an earlier bake's, if that bake is what moves the actor at this time."""
    world_from_solid, solid_from_body = split_pose(actor.world_from_body(time_s))
    structure = actor_structure(actor, time_s, cell)
    dents = earlier_dents(actor, time_s, structure.solid)
    authored = actor.authored_velocity(time_s)
    carries_on = note is not None and (authored is None or note.set_off_with(authored))
    if authored is not None and not carries_on:
        velocity, spin = authored, np.zeros(3)
    else:
        before, after = (TICK, 0.0) if note else (_RECORDED_SPAN, _RECORDED_SPAN)
        places = structure.solid.particles + (0 if dents is None else dents)
        centre = structure.matter[MASS] @ places / structure.mass
        velocity, spin = _motion(actor, centre, time_s - before, time_s + after)

    launch, drops = Launch(world_from_solid, velocity, spin, dents=dents), np.zeros(4)
    if note:
        launch, drops = replace(launch, lift=note.lift), np.array(note.wheel_drops)
    elif (
        under := ground.frames_under(world_from_solid[None], 0.4 * np.array(actor.size_in_world()[:2]))
    ) is not None:
        normal, gaps = under[0, :3, 2], _gaps(structure, world_from_solid, ground)
        # A track's height is noisy, and people give level velocities on sloping roads.
        level = abs(velocity @ normal) < 0.5 + 0.15 * np.linalg.norm(velocity)
        launch = replace(launch, lift=min(float(gaps.min()), 0.0))
        if level and normal @ world_from_solid[:3, 2] > UPRIGHT and not is_aloft(actor, time_s, ground):
            # The road is raised to meet it, and each wheel reaches for that: it neither falls nor pops up.
            lift = float(gaps.min() if structure.feet is None else gaps[-4:].mean())
            guided = authored is None and structure.feet is None and structure.kind is not MaterialType.SAND
            along = velocity - normal * (velocity @ normal)
            launch = Launch(world_from_solid, along, normal * (spin @ normal), lift, dents, guided)
            drops = drops if structure.feet is None else gaps[-4:] - lift
    if structure.feet is not None:
        structure = replace(structure, feet=structure.feet - np.outer(drops, (0, 0, 1)))
    hit_time = note.hit_time if note and carries_on and note.hit_time <= time_s else np.inf
    return Handover(structure, launch, solid_from_body, authored is None, hit_time, tuple(drops.tolist()))


def _gaps(structure: Structure, world_from_solid: Array, ground: Ground) -> Array:
    """Metres up from the ground to its patches, and then to any tyres."""
    points = structure.solid.surface
    placed = transform_points(
        world_from_solid, points if structure.feet is None else np.vstack([points, structure.feet])
    )
    return placed[:, 2] - ground.heights(placed[:, :2])


def _motion(actor: StageActor, centre: Array, before: float, after: float) -> tuple[Array, Array]:
    """The mean velocity [3] of `centre` [3] in the solid's frame, and spin [3], while its pose is keyed."""
    times = actor.motion_times()
    before, after = np.clip((before, after), times[0], times[-1]) if len(times) else (0.0, 0.0)
    if after - before < 1e-6:
        return np.zeros(3), np.zeros(3)
    first, last = (split_pose(actor.world_from_body(time_s))[0] for time_s in (before, after))
    turn = Rotation.from_matrix(last[:3, :3] @ first[:3, :3].T).as_rotvec()
    return (last - first)[:3] @ np.append(centre, 1.0) / (after - before), turn / (after - before)
