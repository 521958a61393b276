"""The training loop's body, the same on every device."""

import numpy as np

from real2sim.reconstruct import schedule
from real2sim.reconstruct.densify import densify
from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.model import STATIC_PARTS, Model
from real2sim.reconstruct.motion import carry_wrenches, wrenches
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.step import Step, Stepper
from real2sim.reconstruct.targets import Target, make_target
from real2sim.reconstruct.vehicles.fleet import Fleet
from real2sim.reconstruct.vehicles.tether import tether
from real2sim.render.table import MAX_WAVES
from real2sim.scene.gaussians import wave_weights


class Trainer:
    def __init__(
        self, model: Model, recording: Recording, evidence: list[Evidence], stepper: Stepper, seed: int
    ) -> None:
        self.model, self.fleet = model, Fleet(model, recording, evidence)
        self._recording, self._evidence, self._stepper, self._seed = recording, evidence, stepper, seed
        self._targets: dict[int, tuple[int, Target]] = {}
        spans = np.reshape([recording.times[boxes.frames[[0, -1]]] for boxes in recording.boxes], (-1, 2))
        self._starts, self._durations = spans[:, 0], (spans[:, 1] - spans[:, 0]).clip(min=1e-6)

    def advance(self, progress: float) -> float:
        """Take one step, which brings the model to `progress` along the schedule. Returns its loss."""
        model = self.model
        epoch, place = divmod(model.steps, len(self._recording.photos))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._recording.photos))
        loss = self._learn_from(int(order[place]), progress)

        interval = schedule.DENSIFY_UNTIL / schedule.DENSIFICATIONS
        if model.progress // interval < progress // interval <= schedule.DENSIFICATIONS:
            model.parts = densify(model.parts, schedule.gaussians_at(progress, model.seeds, model.budget))
        for actor in model.vehicles or ():
            if (model.steps + actor) % schedule.TETHER_EVERY == 0:
                tether(model.parts[STATIC_PARTS + actor])
        model.steps, model.progress = model.steps + 1, progress
        return loss

    def _learn_from(self, index: int, progress: float) -> float:
        model, motion, photo = self.model, self.model.motion, self._recording.photos[index]
        world_from_camera = motion.world_from_camera(index)
        actors, world_from_actors = motion.actors_in(index)
        parts = model.parts[:STATIC_PARTS] + [model.parts[STATIC_PARTS + actor] for actor in actors]
        vehicles, phases = model.vehicles or {}, (photo.time - self._starts) / self._durations
        rows = [row for row, actor in enumerate(actors) if actor in vehicles]
        others = [part for actor in actors[rows] for part in vehicles[actor].parts(phases[actor])]
        owners = np.concatenate([np.arange(len(actors)), np.repeat(rows, 3)]).astype(int)
        world_from_local = np.concatenate([[np.eye(4)] * STATIC_PARTS, world_from_actors[owners]])
        camera_from_local = np.linalg.inv(world_from_camera) @ world_from_local
        eyes = np.linalg.inv(camera_from_local)[:, :3, 3]
        waving = [0.0] * STATIC_PARTS + list(phases[actors[owners]])
        feedback = self._stepper(
            Step(
                parts=parts + others,
                sky=model.sky,
                camera_from_local=camera_from_local[:, :3],
                eyes=eyes,
                wave_weights=np.array([wave_weights(MAX_WAVES + 1, phase)[1:] for phase in waving]),
                sky_from_camera=world_from_camera[:3, :3],
                exposure=motion.exposure(index),
                target=self._target(index, progress),
                rates=schedule.rates_at(progress),
            )
        )

        by_part = wrenches(camera_from_local, eyes, feedback.camera_from_local, feedback.eyes)
        # Only the static scene places the camera: an actor can as well move itself.
        on_camera = -carry_wrenches(camera_from_local[:STATIC_PARTS], by_part[:STATIC_PARTS]).sum(axis=0)
        on_actors = by_part[STATIC_PARTS : len(parts)]
        on_actors[rows] += by_part[len(parts) :: 3]
        # A parked vehicle stands where it was fitted. Tiles that learn their colours would let it wander.
        on_actors[[row for row in rows if motion.is_parked(actors[row])]] = 0
        pace = schedule.pose_pace_at(progress)
        motion.refine(index, world_from_actors, on_camera, on_actors, pace)
        motion.refine_exposure(index, feedback.exposure, pace)
        return feedback.loss

    def _target(self, index: int, progress: float) -> Target:
        photo = self._recording.photos[index]
        downscale = schedule.downscale_at(progress, photo.lens.width)
        if index not in self._targets or self._targets[index][0] != downscale:
            self._targets[index] = downscale, make_target(photo, self._evidence[index], downscale)
        return self._targets[index][1]
