"""A simulation under way: a world, and the record of its bodies. Playing and baking both step one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pxr import Sdf

from real2sim.compute.devices import Device
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.recording import Recording
from real2sim.physics.world import StagedWorld, World
from real2sim.stage.bake import BakedActor, bake_samples
from real2sim.stage.read import SceneStage
from real2sim.stage.shapes import Shape
from real2sim.support.progress import Progress

DEFAULT_CELL = 0.2
GRAVITY = 9.81


def ticks_in(duration: float) -> int:
    """Rounded up."""
    return math.ceil(duration / TICK - 1e-6)


def staged_run(
    scene: SceneStage,
    *,
    start: float,
    device: Device | str,
    gravity: float = GRAVITY,
    actors: Sequence[str] = (),
    cell: float = DEFAULT_CELL,
) -> "Run":
    return Run(StagedWorld(scene, start=start, gravity=gravity, actors=actors, cell=cell, device=device))


class Run:
    def __init__(self, world: World) -> None:
        self.world = world
        self.recordings: list[Recording] = []
        self._enrol()

    def run_to(self, tick: int) -> None:
        """It may go a few ticks further. Nothing that it computes depends on where it was asked to stop."""
        self._enrol()
        while self.world.ticks < tick:
            stride = self.world.step()
            for recording in self.recordings:
                recording.add(stride)
            self._enrol()

    def begun_before(self, tick: int) -> list[Recording]:
        return [recording for recording in self.recordings if recording.participant.first_tick < tick]

    def samples(self, end: int, progress: Progress, scene: SceneStage | None = None) -> Sdf.Layer:
        """The bake until the tick `end`. Each shape is reported as it is made.

        It goes over `scene`, for a world whose actors' paths were not on its own stage.
        """
        world, scene = self.world, scene or self.world.scene
        keys = {recording: recording.shape_keys(end) for recording in self.begun_before(end)}
        total = sum(map(len, keys.values()))
        done = iter(range(total))

        def reported(baked: BakedActor) -> Iterator[Shape]:
            for shape in baked.shapes:
                progress("Baking", next(done) / total)
                yield shape

        actors = [
            replace(baked, actor=scene.actor(baked.actor.path), shapes=reported(baked))
            for baked in (recording.baked(end, keys[recording]) for recording in keys)
        ]
        settings = {"start": world.start, "gravity": world.solver.gravity, "cell": world.solver.cell}
        settings = {name: float(value) for name, value in settings.items()} | {"duration": end * TICK}
        return bake_samples(scene, actors, world.start + end * TICK, settings)

    def _enrol(self) -> None:
        self.recordings += [
            Recording(new, self.world) for new in self.world.participants[len(self.recordings) :]
        ]
