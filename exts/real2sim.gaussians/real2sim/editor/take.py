"""One simulation of a stage, as it was when Play was pressed. Only workers call its methods."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pxr import Sdf, Usd

from real2sim.compute.devices import Device
from real2sim.editor.frozen import Frozen
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.limits import check_simulation
from real2sim.physics.readout import Readout
from real2sim.physics.run import DEFAULT_CELL, GRAVITY, Run, staged_run, ticks_in
from real2sim.stage.shapes import Shape
from real2sim.stage.space import world_from_prim
from real2sim.support.arrays import Array
from real2sim.support.progress import Progress, tracked

_TICKS_AT_ONCE = 20
"""How far one call goes on the way to a later time, so that the way is shown and can be given up."""


@dataclass(frozen=True, eq=False)
class LiveBody:
    name: str
    path: str
    """The actor's."""
    parent_from_body: Array
    shape: Shape | None
    readout: Readout


@dataclass(frozen=True, eq=False)
class Moment:
    time: float
    bodies: tuple[LiveBody, ...]
    """The actors that physics has taken over by then."""


class Take:
    """What it holds for a tick depends on no earlier call: there is only one sequence of fixed steps."""

    def __init__(self, stage: Usd.Stage, start: float, end: float, device: Device | str) -> None:
        """Made on the host's thread."""
        self.start, self.frozen = start, Frozen(stage)
        self._end, self._device = end, device
        self._lock = threading.Lock()

    def tick_at(self, time_s: float) -> int:
        """The last one that is not later."""
        return int((time_s - self.start) / TICK + 1e-6)

    def moment(self, tick: int) -> Moment:
        """At `tick`, or on the way there."""
        with self._lock:
            run = self._run
            run.run_to(tick := min(tick, run.world.ticks + _TICKS_AT_ONCE))
            time_s, bodies = self.start + tick * TICK, []
            for recording in run.begun_before(tick + 1):
                actor = recording.participant.actor
                pose = np.linalg.solve(
                    world_from_prim(actor.body.GetParent(), time_s), recording.pose_at(tick)
                )
                shape, readout = recording.shape_at(tick), recording.readout_at(tick)
                bodies.append(LiveBody(actor.name, actor.path, pose, shape, readout))
            return Moment(time_s, tuple(bodies))

    def samples(self, end: float, progress: Progress) -> Sdf.Layer | None:
        """Its bake until `end`, or None if physics takes no actor over."""
        ticks = ticks_in(end - self.start)
        for tick in tracked(range(ticks), "Simulating", progress):
            with self._lock:
                self._run.run_to(tick + 1)
        with self._lock:
            return self._run.samples(ticks, progress) if self._run.begun_before(ticks) else None

    @cached_property
    def _run(self) -> Run:
        scene, duration = self.frozen.open(), max(self._end - self.start, TICK)
        check_simulation(scene, start=self.start, duration=duration, gravity=GRAVITY, cell=DEFAULT_CELL)
        return staged_run(scene, start=self.start, cell=DEFAULT_CELL, device=self._device)
