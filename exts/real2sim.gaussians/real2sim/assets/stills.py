"""What a stage shows at one instant, as a single set of Gaussians."""

import logging
from dataclasses import replace

import numpy as np
from pxr import Usd, UsdGeom

from real2sim.assets.splats import SplatFile
from real2sim.assets.transforming import mapped
from real2sim.scene.gaussians import Gaussians, joined, wave_weights
from real2sim.scene.poses import split_pose
from real2sim.scene.rigs import RigCamera
from real2sim.scene.snapshot import Placed
from real2sim.stage.actors import StageActor
from real2sim.stage.contents import find_contents
from real2sim.stage.read import SceneStage
from real2sim.stage.space import lineage, source_name, without_scale, world_from_prim, world_from_stage
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_log = logging.getLogger(__name__)


def scene_still(scene: SceneStage, time_s: float) -> SplatFile:
    """In the stage's own axes and units, with the shadows and the colours that the rig saw then."""
    stage_from_world = np.linalg.inv(world_from_stage(scene.stage))
    if not (parts := scene.snapshot(time_s).parts):
        raise InputError(f"{scene.source}: draws no Gaussians at {time_s:g} s")
    clouds = [_steady(_as_recorded(part), stage_from_world @ part.world_from_local) for part in parts]
    return SplatFile(joined(clouds), UsdGeom.GetStageUpAxis(scene.stage).lower(), 0)


def still_cameras(scene: SceneStage, time_s: float, new_from_stage: Array) -> list[RigCamera]:
    """Those that can be rendered, standing where they are then."""
    new_from_world, cameras = new_from_stage @ np.linalg.inv(world_from_stage(scene.stage)), []
    for name in scene.camera_names:
        try:
            view = scene.view(name, time_s)
        except InputError as error:
            _log.warning("%s, so it is left out", error)
            continue
        pose = without_scale(new_from_world @ view.world_from_camera)
        cameras.append(RigCamera(name, view.lens, pose, (view.exposure,), trained=False))
    return cameras


def is_plain(stage: Usd.Stage) -> bool:
    """Whether a still loses nothing that shows: it has only splats and cameras, and nothing moves."""
    found = find_contents(stage)
    if found.actors or found.domes or found.colliders or "Mesh" in found.types:
        return False
    prims = {above for prim in (*found.splats, *found.cameras) for above in lineage(prim)}
    return not any(each.ValueMightBeTimeVarying() for prim in prims for each in prim.GetAuthoredAttributes())


def actor_still(actor: StageActor, time_s: float) -> Gaussians:
    """In its own frame, in metres, with its shape at that time and the colours that hold from every side."""
    solid_from_world = np.linalg.inv(world_from_solid(actor, time_s))
    clouds = [
        _steady(reader.gaussians(time_s), solid_from_world @ world_from_prim(reader.prim, time_s))
        for reader in actor.splats
    ]
    if not sum(map(len, clouds)):
        raise InputError(f"{source_name(actor.stage)}: actor {actor.name} has no Gaussians")
    return joined(clouds)


def world_from_solid(actor: StageActor, time_s: float) -> Array:
    """[4, 4] its pose, without any scale that it was given."""
    if not np.linalg.det(pose := actor.world_from_body(time_s)):
        raise InputError(f"{source_name(actor.stage)}: actor {actor.name} has a scale of zero")
    return split_pose(pose)[0]


def _as_recorded(part: Placed) -> Gaussians:
    gaussians = part.gaussians
    if gaussians.colour_waves is None:
        return gaussians
    harmonics = gaussians.harmonics.copy()
    harmonics[:, 0] += (
        part.as_recorded * wave_weights(gaussians.wave_count, part.colour_phase) @ (gaussians.colour_waves)
    )
    return replace(gaussians, harmonics=harmonics)


def _steady(gaussians: Gaussians, new_from_old: Array) -> Gaussians:
    # Rounded, so that what has not moved stays as it is, bit for bit.
    return mapped(replace(gaussians, colour_waves=None, seen_from=None), new_from_old.round(12))
