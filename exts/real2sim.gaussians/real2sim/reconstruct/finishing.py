"""From a trained model to the scene that is stored."""

import logging
from dataclasses import replace

from real2sim.compute.threads import parallel_map
from real2sim.reconstruct.densify import densify
from real2sim.reconstruct.looks import despeckled, is_crust
from real2sim.reconstruct.model import Model
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.vehicles.fleet import Fleet
from real2sim.reconstruct.vehicles.measuring import returns_on
from real2sim.scene.cameras import Exposure
from real2sim.scene.gaussians import joined
from real2sim.scene.model import Actor, RigCamera, RigLidar, Scene
from real2sim.scene.snapshot import Sky
from real2sim.support.progress import Progress, silent

_log = logging.getLogger(__name__)


def finish(model: Model, recording: Recording, fleet: Fleet, progress: Progress = silent) -> Scene:
    if model.vehicles is None:
        fleet.fit(progress)
    progress("Finishing", 0.0)
    background, road, *parts = densify(model.parts, 0)
    motion, log, vehicles = model.motion, recording.log, model.vehicles or {}

    def actor_of(index: int) -> Actor:
        if index in vehicles:
            return fleet.completed(index, parts[index])
        track, trained = recording.boxes[index].track, parts[index].gaussians()
        crust = is_crust(trained, returns_on(recording, motion, index)) & recording.selection.bodywork
        actor = Actor(
            track.label,
            track.id,
            track.size,
            motion.actor_trajectory(index),
            despeckled(trained.select(~crust)),
        )
        return replace(actor, shadows={0.0: despeckled(trained.select(crust))}) if crust.any() else actor

    actors = parallel_map(actor_of, range(len(parts)))
    if unseen := [f"{actor.label} {actor.track_id}" for actor in actors if not len(actor.gaussians)]:
        _log.warning(
            "%s: left out, as the training images show too little of them: %s", log.path, ", ".join(unseen)
        )

    progress("Finishing", 1.0)
    trained = {camera.name: index for index, camera in enumerate(recording.cameras)}
    neutral = (Exposure(),) * len(recording.times)
    cameras = tuple(
        RigCamera(camera.name, camera.lens, motion.ego_from_camera(index), motion.exposures(index))
        if (index := trained.get(camera.name, -1)) >= 0
        else RigCamera(camera.name, camera.lens, camera.ego_from_camera, neutral, trained=False)
        for camera in log.cameras
    )
    return Scene(
        background=fleet.cleared(joined([background.gaussians(), road.gaussians()])),
        sky=Sky(model.sky.cpu().numpy()),
        road=model.road,
        actors=tuple(actor for actor in actors if len(actor.gaussians)),
        ego=motion.ego_trajectory(),
        cameras=cameras,
        lidars=tuple(RigLidar(lidar.name, lidar.ego_from_lidar) for lidar in log.lidars),
        frame_numbers=recording.selection.frames,
        held_out_frames=recording.selection.held_out,
        origin=log.origin,
        sun=model.sun,
    )
