"""A run as layers over its scene: who was where in one, and what physics made of them over that."""

from pathlib import Path

import numpy as np
from pxr import Sdf, Usd, UsdGeom

from real2sim.physics.traffic import GLANCE
from real2sim.scenario.document import portable_text
from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.loop.episode import Episode
from real2sim.scenario.results.chase import CHASE, CHASE_LENS, chase_path
from real2sim.scene.poses import Trajectory
from real2sim.scene.rigs import RigCamera
from real2sim.stage import schema
from real2sim.stage.bake import write_bake
from real2sim.stage.cameras import USD_FROM_CAMERA, define_camera
from real2sim.stage.layers import editable_prim, new_layer
from real2sim.stage.motion import set_samples, write_motion
from real2sim.stage.read import SceneStage
from real2sim.stage.runs import note_run
from real2sim.stage.space import set_transform, time_code, world_from_prim
from real2sim.stage.write import child_path
from real2sim.support.progress import silent

SCENARIO_LAYER, RUN_LAYER = "scenario.usda", "run.usda"


def write_run(episode: Episode, folder: Path, policy: str) -> Path:
    """Returns the layer that has it all."""
    write_paths(episode, folder / SCENARIO_LAYER, policy)
    staged, ticks = SceneStage.open(folder / SCENARIO_LAYER), episode.run.world.ticks
    write_bake(staged, folder / RUN_LAYER, episode.run.samples(ticks, silent, staged))
    return folder / RUN_LAYER


def write_paths(episode: Episode, output: Path, policy: str) -> None:
    """The edits, road map, cast and rig, with everyone's way as time samples. Nothing is dented."""
    venue = episode.venue
    with new_layer(venue.base, output, arrays=True) as draft:
        assert draft.arrays is not None
        under = list(draft.layer.subLayerPaths)
        with Sdf.ChangeBlock():
            draft.layer.TransferContent(venue.layer)
            draft.layer.subLayerPaths = under
        scene = SceneStage(draft.stage)
        for name in episode.removed:
            editable_prim(scene.stage, venue.players[name].actor.path).SetActive(False)
        for agent in (episode.ego, *episode.others):
            _write_agent(scene, agent, draft.arrays)
        _write_chase(scene, episode)
        text, rate = portable_text(episode.scenario), episode.document.rate
        note_run(
            draft.layer,
            scenario=text,
            policy=policy,
            seed=episode.seed,
            rate=rate,
            end=episode.run.world.time,
        )


def _write_agent(scene: SceneStage, agent: Agent, arrays: Sdf.Layer) -> None:
    stage, source = scene.stage, agent.player.actor
    for prim in (source.body, *(reader.prim for reader in source.splats)):
        editable_prim(stage, prim.GetPath())
    actor, times = scene.actor(source.path), GLANCE * np.arange(len(agent.history))
    there = np.array([pose is not None for pose, _ in agent.history])
    changes = np.flatnonzero(np.append(True, np.diff(there)))
    tokens = {
        time_code(stage, times[row] - 1e-4 * bool(row)): "inherited" if there[row] else "invisible"
        for row in changes
    }
    if (
        visibility := UsdGeom.Imageable(actor.body).GetVisibilityAttr()
    ).GetNumTimeSamples() or not there.all():
        set_samples(visibility, dict(tokens))
    if agent.replaying or not there.any():
        return

    poses = np.array([pose for pose, _ in agent.history if pose is not None])
    if not agent.on_track and actor.body != actor.prim:
        set_transform(actor.prim, np.linalg.solve(world_from_prim(actor.prim.GetParent(), 0.0), poses[0]))
    write_motion(stage, actor.body, Trajectory(times[there], poses))
    if len(agent.player.shape_times):
        for theirs, ours in zip(source.splats, actor.splats, strict=True):
            keyed, positions = theirs.prim.GetAttribute("positions"), ours.prim.GetAttribute("positions")
            positions.Clear()
            with Usd.EditContext(stage, arrays):
                rows = zip(times, agent.history, strict=True)
                set_samples(
                    positions,
                    {time_code(stage, t): keyed.Get(time_code(stage, shape)) for t, (_, shape) in rows},
                )


def _write_chase(scene: SceneStage, episode: Episode) -> None:
    """It is no part of the rig."""
    actors = scene.actor(episode.ego.player.actor.path).prim.GetParent()
    path = child_path(actors.GetParent(), CHASE)
    define_camera(scene.stage, path, RigCamera(CHASE, CHASE_LENS, np.eye(4)), np.zeros(1))
    prim, way = scene.stage.GetPrimAtPath(path), chase_path(episode)
    prim.RemoveAppliedSchema(schema.CAMERA_API)
    write_motion(scene.stage, prim, Trajectory(way.times, way.world_from_body @ USD_FROM_CAMERA))
