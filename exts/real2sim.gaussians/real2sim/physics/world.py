"""A scene under physics. Actors follow their paths until physics takes them over."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.compute.devices import Device, warp_device
from real2sim.physics.body import Body
from real2sim.physics.driver import Driver, drive
from real2sim.physics.dynamics.state import TICK
from real2sim.physics.handover import Handover, hand_over, is_aloft
from real2sim.physics.limits import MAX_SPEED
from real2sim.physics.scenery import Scenery
from real2sim.physics.solver import Solver, Stride
from real2sim.physics.traffic import GLANCE, OrientedBox, Traffic, driven_footprints
from real2sim.scene.ground import NOWHERE, Ground, level_ground
from real2sim.scene.materials import MaterialType
from real2sim.scene.model import Collider
from real2sim.stage.actors import StageActor
from real2sim.stage.bake import check_bakeable, read_bake_notes
from real2sim.stage.motion import has_another_path, read_path, was_moved
from real2sim.stage.read import SceneStage

TICKS_PER_GLANCE = round(GLANCE / TICK)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Participant:
    """An actor that physics has taken over."""

    actor: StageActor
    handover: Handover
    body: Body
    driver: Driver
    first_tick: int


class World:
    """Bodies, among actors whose paths are given. Whoever gives those calls `glance` every `GLANCE`."""

    def __init__(self, scene: SceneStage, traffic: Traffic, solver: Solver, start: float) -> None:
        self.participants: list[Participant] = []
        self.scene, self.solver, self.ground, self.start, self.ticks = scene, solver, solver.ground, start, 0
        self._traffic = traffic
        self._notes = read_bake_notes(scene)
        self._colliders, self._colliders_move = scene.colliders(start), scene.has_moving_colliders()
        self._obstacles: list[Collider] = []

    @property
    def time(self) -> float:
        """Seconds on the scene's clock."""
        return self.start + self.ticks * TICK

    def step(self) -> Stride:
        """Advance by some ticks. Actors that are about to be hit join `participants` at the end."""
        stride = self.solver.step(TICKS_PER_GLANCE - self.ticks % TICKS_PER_GLANCE)
        self.ticks += stride.ticks
        for index in stride.touches:
            driver = self.participants[index].driver
            driver.hit_time = min(driver.hit_time, self.time)
        if self.ticks % TICKS_PER_GLANCE and stride.touches and self._take_over_struck():
            self._prepare()
        return stride

    @cached_property
    def _scenery(self) -> Scenery:
        return scenery_of(self.scene, self.ground, self.start)

    def glance(self) -> None:
        """Take over those that are about to collide, and set every body's controls."""
        glance = self.ticks // TICKS_PER_GLANCE
        coming: tuple[Collider, ...] = ()
        if self._colliders_move:
            now, soon, later = (self.scene.colliders(self.time + ahead * GLANCE) for ahead in range(3))
            self._colliders, coming = tuple(_under_way(collider, soon) for collider in now), soon + later
        for actor in self._traffic.about_to_collide(
            [*self._colliders, *coming], lambda box: self._scenery.points(box), glance
        ):
            self._take_over(actor)
        self._take_over_struck()
        self._prepare()

    def _prepare(self) -> None:
        """Set the controls, and bring in the obstacles that may be met before the next glance."""
        if not self.participants:
            return
        with self.solver.store.bodies.edited() as rows:
            drive([each.driver for each in self.participants], self.time, rows, self.solver.gravity)
        obstacles = [*self._colliders, *self._scenery.obstacles(self.solver.reaches())]
        if obstacles != self._obstacles:
            self.solver.set_obstacles(obstacles)
            self._obstacles = obstacles

    def _take_over_struck(self) -> bool:
        """The replayed actors that a body may reach by the next glance, and any that they may reach."""
        glance, since = divmod(self.ticks, TICKS_PER_GLANCE)
        count, checked = len(self.participants), 0
        while checked < len(self.participants) and self._traffic.actors:
            reaches, rows = self.solver.reaches()[checked:], self.solver.store.bodies.read()[checked:].copy()
            checked = len(self.participants)
            for index, actor in self._traffic.near(reaches, glance):
                pose, turn = rows[index]["pose"], Rotation.from_quat(rows[index]["pose"]["turn"]).as_matrix()
                box = OrientedBox(
                    pose["position"] + turn @ rows[index]["middle"], turn * rows[index]["half_size"]
                )
                whirl = np.linalg.norm(pose["spin"]) * box.radius
                if self._traffic.is_in_the_way(
                    actor, box, pose["velocity"], whirl, glance + since / TICKS_PER_GLANCE
                ):
                    self._take_over(actor)
        return len(self.participants) > count

    def _take_over(self, actor: StageActor) -> None:
        if actor.name not in self._traffic.actors or not actor.visible(self.time):
            return
        check_bakeable(actor, self.time)
        note = self._notes.get(actor.path)
        note = note if note and note.start < self.time - TICK / 2 else None
        handover = hand_over(actor, self.time, self.solver.cell, self.ground, note)
        body = self.solver.add(actor.name, handover.structure, handover.launch)
        driver = self._driver(actor, body, handover)
        self.participants.append(Participant(actor, handover, body, driver, self.ticks))
        del self._traffic.actors[actor.name]

    def _driver(self, actor: StageActor, body: Body, handover: Handover) -> Driver:
        path = read_path(actor) if handover.follows_path and actor.path not in self._notes else None
        return Driver(body, path, handover.solid_from_body, self.time, handover.hit_time)


class StagedWorld(World):
    """It only reads the stage, and what it computes does not depend on how its steps are spread in time."""

    def __init__(
        self,
        scene: SceneStage,
        *,
        start: float,
        gravity: float,
        actors: Sequence[str],
        cell: float,
        device: Device | str,
    ) -> None:
        """`actors` are taken over at once, along with those that were set up to be."""
        solver = Solver(_ground(scene, start), gravity=gravity, cell=cell, device=warp_device(device))
        edited = {actor.name for actor in scene.actors if was_moved(actor) or has_another_path(actor)}
        super().__init__(scene, Traffic(scene.actors, start, edited), solver, start)
        self._chosen = {scene.actor(name).name for name in actors}
        for first, second in self._traffic.merged():
            _log.warning(
                "%s: %s and %s begin inside each other, and may not part", scene.source, first, second
            )
        self._unseen = list(scene.actors)
        self.glance()

    def step(self) -> Stride:
        stride = super().step()
        if self.ticks % TICKS_PER_GLANCE == 0:
            self.glance()
        return stride

    def glance(self) -> None:
        """Look at each actor once, when it first exists. One that was baked before waits for its turn."""
        for actor in list(self._unseen):
            note = self._notes.get(actor.path)
            if actor.name not in self._traffic.actors:
                self._unseen.remove(actor)
            elif self._traffic.box(actor.name, self.ticks // TICKS_PER_GLANCE):
                if self._is_wanted(actor) or (note and note.start < self.time + GLANCE):
                    self._take_over(actor)
                elif not note:
                    self._unseen.remove(actor)
        super().glance()

    def _is_wanted(self, actor: StageActor) -> bool:
        return actor.name in self._chosen or is_set_up(actor, self.time, self.ground, self.solver.gravity)


def is_set_up(actor: StageActor, time_s: float, ground: Ground, gravity: float) -> bool:
    """Whether an edit has given it to physics: it has a velocity, or must fall or slump."""
    if actor.authored_velocity(time_s) is not None:
        return True
    return gravity > 0 and (actor.material().name == MaterialType.SAND or is_aloft(actor, time_s, ground))


def scenery_of(scene: SceneStage, ground: Ground, time_s: float = 0.0) -> Scenery:
    return Scenery(scene.background(time_s), ground, driven_footprints(scene))


def _under_way(collider: Collider, soon: Sequence[Collider]) -> Collider:
    """With the velocities that take it to where it is a glance later. One that jumps has none."""
    here = collider.mesh.vertices
    there = next((other.mesh.vertices for other in soon if other.path == collider.path), here)
    if there.shape != here.shape or np.abs(there - here).max(initial=0.0) > MAX_SPEED * GLANCE:
        return collider
    return replace(collider, velocities=(there - here) / GLANCE)


def _ground(scene: SceneStage, time_s: float) -> Ground:
    """Actors with nothing under any of them, as in a file of one car, get a floor."""
    places = np.array([actor.world_from_body(time_s)[:2, 3] for actor in scene.actors]).reshape(-1, 2)
    ground = scene.ground()
    return ground if any(ground.heights(place) > NOWHERE / 2 for place in places) else level_ground()
