"""A simulation under way: a world, and the record of its bodies. Playing and baking both step one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pxr import Sdf

from real2sim.compute.devices import Device
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.recording import Recording
from real2sim.physics.world import World
from real2sim.stage.bake import BakedActor, bake_samples
from real2sim.stage.read import SceneStage
from real2sim.stage.shapes import Shape
from real2sim.support.progress import Progress

DEFAULT_CELL = 0.2
GRAVITY = 9.81


def ticks_in(duration: float) -> int:
    """Rounded up."""
    return math.ceil(duration / TICK - 1e-6)


class Run:
    def __init__(
        self,
        scene: SceneStage,
        *,
        start: float,
        device: Device | str,
        gravity: float = GRAVITY,
        actors: Sequence[str] = (),
        cell: float = DEFAULT_CELL,
    ) -> None:
        self.world = World(scene, start=start, gravity=gravity, actors=actors, cell=cell, device=device)
        self.recordings: list[Recording] = []
        self._settings = {"start": float(start), "gravity": float(gravity), "cell": float(cell)}
        self._enrol()

    def run_to(self, tick: int) -> None:
        """It may go a few ticks further. Nothing that it computes depends on where it was asked to stop."""
        while self.world.ticks < tick:
            stride = self.world.step()
            for recording in self.recordings:
                recording.add(stride)
            self._enrol()

    def begun_before(self, tick: int) -> list[Recording]:
        return [recording for recording in self.recordings if recording.participant.first_tick < tick]

    def samples(self, end: int, progress: Progress) -> Sdf.Layer:
        """The bake until the tick `end`. Each shape is reported as it is made."""
        keys = {recording: recording.shape_keys(end) for recording in self.begun_before(end)}
        total = sum(map(len, keys.values()))
        done = iter(range(total))

        def reported(baked: BakedActor) -> Iterator[Shape]:
            for shape in baked.shapes:
                progress("Baking", next(done) / total)
                yield shape

        actors = [replace(baked, shapes=reported(baked)) for baked in (r.baked(end, keys[r]) for r in keys)]
        settings = self._settings | {"duration": end * TICK}
        return bake_samples(self.world.scene, actors, self.world.start + end * TICK, settings)

    def _enrol(self) -> None:
        self.recordings += [
            Recording(new, self.world) for new in self.world.participants[len(self.recordings) :]
        ]
