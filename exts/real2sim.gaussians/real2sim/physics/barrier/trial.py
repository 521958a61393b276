"""A barrier test in the solver itself, and the instruments that measure one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from real2sim.physics.barrier.pulse import Pulse
from real2sim.physics.body import Body, Launch
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.solver import Solver
from real2sim.physics.structure import Structure
from real2sim.scene.ground import level_ground
from real2sim.scene.materials import Zone
from real2sim.scene.model import Collider, Mesh
from real2sim.stage.colliders import FRICTION
from real2sim.support.arrays import Array

RUN_UP, LENGTH = 0.05, 0.25
"""Seconds before first contact, and of the pulse."""
SLOWEST, FASTEST = 0.5, 60.0
"""m/s."""


@dataclass(frozen=True, eq=False)
class Trial:
    pulse: Pulse
    cabin_shortening: float
    """Metres, at most."""
    residual_crush: float
    """Metres by which the middle of its nose stays pushed in."""


def run_trial(structure: Structure, speed: float, cell: float, device: str) -> Trial:
    """On its wheels, under gravity."""
    solver = Solver(level_ground(), gravity=9.81, cell=cell, device=device)
    body = solver.add("the vehicle", structure, Launch(np.eye(4), np.array([speed, 0, 0]), np.zeros(3)))
    x = structure.solid.box[1, 0] + RUN_UP * speed
    corners = np.array([(x, -9, -1), (x, 9, -1), (x, 9, 9), (x, -9, 9)])
    solver.set_obstacles(
        [Collider("barrier", Mesh(corners, np.array([(0, 2, 1), (0, 3, 2)])), FRICTION, True)]
    )
    return measure_trial(solver, body, lambda: solver.step().ticks)


def measure_trial(solver: Solver, body: Body, step: Callable[[], int]) -> Trial:
    """Of a `body` that meets a barrier along x within the run-up. `step` goes on by the ticks it returns."""
    samples, ticks, shortening, contact = [(0.0, float(body.launch.velocity[0]))], 0, 0.0, np.inf
    x, cabin = body.structure.solid.particles[:, 0], body.structure.core > 0
    cabin |= body.structure.within(Zone.DOORS)

    def sample(dt: float) -> None:
        nonlocal contact
        if solver.store.blows.read()[body.index, 1]:
            contact = min(contact, samples[-1][0])
        samples.append((samples[-1][0] + dt, float(body.core_velocity()[0])))

    solver.after_substep = sample
    while ticks * TICK < min(contact, 2 * RUN_UP) + LENGTH:
        ticks += step()
        if samples[-1][0] < (ticks - 0.5) * TICK:
            sample(ticks * TICK - samples[-1][0])
        moved = body.form.displacements[:, 0]
        shortening = max(shortening, _foremost(moved, -x, cabin) - _foremost(moved, x, cabin))
    solver.after_substep = None
    times, velocities = np.array(samples).T
    pulse = Pulse.sampled(times - min(contact, 2 * RUN_UP), velocities)
    return Trial(pulse, shortening, -_foremost(body.form.displacements[:, 0], x, np.isfinite(x)))


def _foremost(values: Array, x: Array, among: Array) -> float:
    return float(values[among & (x > x[among].max() - 1e-6)].mean())
