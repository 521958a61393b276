"""Steps bodies over the ground and among obstacles, and does no more than the moment needs.

Bodies that touch nothing go up to ten ticks in one launch. Those that touch have their patches searched.
Only those that are hit hard enough to deform are stepped by MPM.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from real2sim.physics.body import Body, Form, Launch
from real2sim.physics.dynamics import contact, motion, outlook, search
from real2sim.physics.dynamics.state import MOST_TICKS, RIGID_SUBSTEPS, TICK, TILE_WRAP
from real2sim.physics.dynamics.store import Store
from real2sim.physics.mpm.stepper import TunedStepper, WarpStepper
from real2sim.physics.structure import Structure
from real2sim.scene.ground import SPACING, TILE, Ground
from real2sim.scene.model import Collider
from real2sim.support.arrays import Array

COURANT = 0.5
"""The share of a cell that a wave crosses in a substep."""

_MOST_LOOKS = 40


def substeps_per_tick(speed: float, cell: float) -> int:
    """For a body whose waves and particles together have that `speed`."""
    return max(math.ceil(speed * TICK / (COURANT * cell)), RIGID_SUBSTEPS)


@dataclass(frozen=True, eq=False)
class Stride:
    """What B bodies did in T ticks."""

    poses: Array
    """[B, T] rows of `Pose`, after each tick."""
    forms: tuple[Form, ...]
    core_velocities: dict[int, Array]
    """Of those that were soft, which they are for one tick at a time."""
    loads: Array
    """[B] m/s² from contacts, without the wheels'."""
    touches: dict[int, list[str]]
    """The names of the bodies and obstacles that each touched."""

    @property
    def ticks(self) -> int:
        return self.poses.shape[1]


class Solver:
    def __init__(self, ground: Ground, *, gravity: float, cell: float, device: str) -> None:
        self.bodies: list[Body] = []
        self.gravity, self.cell = gravity, cell
        self.substeps = self.particle_steps = 0
        self.after_substep: Callable[[float], object] | None = None
        """Called with its length, in ticks in which something touches."""
        self.store = store = Store(
            device, gravity=gravity, cell=cell, ground_spacing=SPACING, road_friction=ground.friction
        )
        self._stepper = (TunedStepper if device == "cpu" else WarpStepper)(
            store.state, store.matter, store.drives, cell
        )
        self.ground = ground
        self._tile_rows: dict[tuple[int, int], int] = {}
        self._covered = np.zeros((0, 4))
        self._obstacles: Sequence[Collider] = ()

    def add(self, name: str, structure: Structure, launch: Launch) -> Body:
        self.bodies.append(Body(name, structure, launch, self.store, self.cell))
        self._covered = np.vstack([self._covered, np.full(4, np.nan)])
        return self.bodies[-1]

    def set_obstacles(self, obstacles: Sequence[Collider]) -> None:
        self._obstacles = [obstacle for obstacle in obstacles if len(obstacle.mesh.triangles)]
        self.store.set_obstacles(self._obstacles)

    def reaches(self) -> Array:
        """[B, 2, 3] world-aligned boxes that the bodies cannot leave within the longest stride."""
        rows = self.store.bodies.read()
        speed = _lengths(rows["pose"]["velocity"]) + rows["unrest"]
        reach = _lengths(np.abs(rows["middle"]) + rows["half_size"]) + 1.5 * MOST_TICKS * TICK * speed + 0.7
        return rows["pose"]["position"][:, None] + np.array([[-1], [1]]) * reach[:, None, None]

    def step(self, most: int = 1) -> Stride:
        """Advance by at least one tick, and at `most` by that many or `MOST_TICKS`."""
        store, touches, cores = self.store, {}, {}
        self._cover_ground()
        store.launch(outlook.look_ahead)
        outlooks = store.outlooks.read()
        clear = np.where(store.bodies.read()["soft"], 0.0, np.maximum(outlooks["clear_time"], 0.0))
        if ticks := min(most, MOST_TICKS, int((clear / TICK).min(initial=MOST_TICKS))):
            store.set_clock(ticks=ticks)
            store.launch(motion.cruise)
            store.move_obstacles(ticks * TICK)
            self.substeps += ticks * RIGID_SUBSTEPS
            poses, loads = store.history.read()[:, :ticks].copy(), np.zeros(len(self.bodies))
        else:
            close = [self.bodies[index] for index in np.flatnonzero(clear / TICK < 1)]
            self._collide(close, float(outlooks["closing"].max()))
            loads = store.blows.read()[:, 1] / (store.bodies.read()["mass"] * TICK)
            for body in close:
                if culprits := [self._name_of(c) for c in store.touches.read()[body.index].tolist() if c]:
                    touches[body.index] = culprits
                if body.soft:
                    cores[body.index] = body.core_velocity()
                    body.measure(loads[body.index])
                elif loads[body.index] > body.bearable:
                    body.soften()
            poses = store.bodies.read()["pose"][:, None].copy()
        return Stride(poses, tuple(body.form for body in self.bodies), cores, loads, touches)

    def _collide(self, close: list[Body], closing: float) -> None:
        store = self.store
        with store.close.edited() as numbers:
            numbers[: len(close)] = [body.index for body in close]
        looks = min(max(math.ceil(closing * TICK / search.MOST_TRAVEL), 1), _MOST_LOOKS)
        origin = store.bodies.read()["pose"]["position"][close[0].index]
        store.set_clock(close=len(close), lookahead=TICK / looks, origin=origin)
        soft: list[Body] | None = None
        for _ in range(looks):
            store.launch(search.clear, search.place, search.find)
            blows = store.blows.read()[:, 0]
            for body in close:
                if not body.soft and blows[body.index] > body.tolerance:
                    body.soften()
            if soft != (soft := [body for body in close if body.soft]):
                unrest = store.bodies.read()["unrest"]
                speed = max((body.wave_speed + unrest[body.index] for body in soft), default=0.0)
                count = math.ceil(substeps_per_tick(speed, self.cell) / looks)
                store.set_clock(dt=(dt := TICK / (looks * count)))
                if soft:
                    self._stepper.prepare([body.domain() for body in soft], dt)
            if soft:
                self._stepper.attend(partial(self._substeps, count, dt, deforming=True))
            else:
                self._substeps(count, dt, deforming=False)
            store.move_obstacles(TICK / looks)
            self.substeps += count
            self.particle_steps += count * sum(len(body.form.displacements) for body in soft)

    def _substeps(self, count: int, dt: float, *, deforming: bool) -> None:
        for _ in range(count):
            self.store.launch(contact.feel, contact.press, motion.advance)
            if deforming:
                self._stepper.substep()
            if self.after_substep:
                self.after_substep(dt)

    def _name_of(self, culprit: int) -> str:
        return self.bodies[culprit - 1].name if culprit > 0 else self._obstacles[-1 - culprit].path

    def _cover_ground(self) -> None:
        """Give each body the tiles that it may reach."""
        wanted = np.floor(self.reaches()[..., :2] / TILE).reshape(-1, 4)
        moved = np.flatnonzero((wanted != self._covered).any(axis=1))
        with self.store.tiles_around.edited(slice(None if len(moved) else 0)) as around:
            for index, (low_i, low_j, high_i, high_j) in zip(
                moved, wanted[moved].astype(int).tolist(), strict=True
            ):
                for i in range(low_i, min(high_i + 1, low_i + TILE_WRAP)):
                    for j in range(low_j, min(high_j + 1, low_j + TILE_WRAP)):
                        around[index, i % TILE_WRAP, j % TILE_WRAP] = self._tile_row(i, j)
        self._covered = wanted

    def _tile_row(self, i: int, j: int) -> int:
        if (i, j) not in self._tile_rows:
            before = self.store.tiles.array
            self._tile_rows[i, j] = self.store.tiles.append(self.ground.tile(i, j)[None]).start
            if self.store.tiles.array is not before:
                self.store.renew()
        return self._tile_rows[i, j]


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
