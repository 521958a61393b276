"""Physics for a run. It takes over the agents that need it, and goes on driving them until they are hit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.compute.devices import warp_device
from real2sim.physics.body import Body
from real2sim.physics.driver import LOCKED, MOST_STEERING, PARKED_SPEED, Driver, resisted
from real2sim.physics.handover import Handover
from real2sim.physics.run import DEFAULT_CELL, GRAVITY
from real2sim.physics.solver import Solver
from real2sim.physics.traffic import GLANCE, Traffic
from real2sim.physics.world import TICKS_PER_GLANCE, World
from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.venue.players import Player
from real2sim.scenario.venue.tracks import turned
from real2sim.scenario.venue.venue import Venue
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.materials import AnyMaterial, Size
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.stage.actors import StageActor
from real2sim.support.arrays import Array

_ANTI_LOCK = 0.95
"""The share of its grip up to which a vehicle brakes."""
_HOLDING = 3.0
_JOLT, _FLAILING = 0.3, 1.0
"""Seconds over which a skid gets its spin, and after which the wheels lock."""
_LONGEST_TURN = 0.25
_ALL_TIME = np.array([-1e6, 1e6])


@dataclass(frozen=True, eq=False)
class Sighted(StageActor):
    """An agent as physics reads it: where it is at one instant, and where it would be if it went on so."""

    player: Player
    time: float
    pose: Array
    drift: Array
    """[3] m/s."""
    turning: float
    shape_time: float

    @classmethod
    def of(cls, agent: Agent, time_s: float) -> "Sighted":
        actor, drift = agent.player.actor, np.array([agent.velocity.real, agent.velocity.imag, agent.climb])
        own = actor.name, actor.instance, actor.prim, actor.splats, actor.stage
        return cls(*own, agent.player, time_s, agent.pose, drift, agent.turning, agent.shape_time)

    @property
    def size(self) -> tuple[float, float, float]:
        return self.player.box

    @property
    def label(self) -> str:
        return self.player.label

    def world_from_body(self, time_s: float) -> Array:
        later = time_s - self.time
        pose = turned(self.pose, self.turning * min(max(later, -_LONGEST_TURN), _LONGEST_TURN))
        pose[:3, 3] += later * self.drift
        return pose

    def visible(self, time_s: float) -> bool:
        return True

    def gaussians(self, time_s: float) -> Gaussians:
        return self.player.actor.gaussians(self.shape_time)

    def motion_times(self) -> Array:
        return _ALL_TIME

    def size_in_world(self, time_s: float = 0.0) -> Size:
        return self.player.size

    def bodywork(self) -> Bodywork | None:
        return self.player.bodywork

    def material(self) -> AnyMaterial:
        return self.player.material


class LoopWorld(World):
    """Its traffic is only those agents that `look` is given, since few are ever near enough to matter."""

    def __init__(self, venue: Venue, agents: Sequence[Agent], scripted: set[str]) -> None:
        solver = Solver(venue.ground, gravity=GRAVITY, cell=DEFAULT_CELL, device=warp_device(venue.device))
        super().__init__(venue.scene, Traffic((), 0.0, scripted), solver, 0.0)
        self._scenery, self._agents = venue.survey.scenery, {agent.name: agent for agent in agents}

    def look(self, wanted: Sequence[Agent], watched: Sequence[Agent]) -> None:
        """Begin a glance. It takes over the `wanted`, and any of the `watched` that is about to collide."""
        self._traffic.replace(Sighted.of(agent, self.time) for agent in (*wanted, *watched))
        for agent in wanted:
            self._take_over(self._traffic.actors[agent.name])
        self.glance()

    def report(self, poses: Sequence[Array]) -> None:
        """End a glance: tell each agent that is a body where it is. `poses` are those of the participants."""
        rows = self.solver.store.bodies.read()["pose"]
        velocities = rows["velocity"] + np.cross(rows["spin"], np.array(poses)[:, :3, 3] - rows["position"])
        for each, pose, velocity, spin in zip(
            self.participants, poses, velocities, rows["spin"].astype(float), strict=True
        ):
            agent = self._agents[each.actor.name]
            agent.carried(pose, velocity, spin)
            agent.hit = each.driver.hit_time < np.inf

    def _driver(self, actor: StageActor, body: Body, handover: Handover) -> Driver:
        agent = self._agents[actor.name]
        agent.physical, agent.replaying = True, False
        if not handover.follows_path:
            return Driver(body, None, handover.solid_from_body, self.time, handover.hit_time)
        grip = float(self.solver.store.bodies.read()["grip"][body.index])
        return _AgentDriver(agent, body, handover, self.time, grip, self.ground.friction)

    def _prepare(self) -> None:
        if self.ticks % TICKS_PER_GLANCE == 0:
            for each in self.participants:
                if isinstance(each.driver, _AgentDriver) and each.driver.skids:
                    with self.solver.store.bodies.edited() as rows:
                        each.driver.skid(self.time, rows[each.body.index])
        super()._prepare()


class _AgentDriver(Driver):
    def __init__(
        self, agent: Agent, body: Body, handover: Handover, start: float, grip: float, friction: float
    ) -> None:
        super().__init__(body, None, handover.solid_from_body, start, handover.hit_time)
        self._agent, self._grip, self._friction, self._slid = agent, grip, friction, False

    @property
    def skids(self) -> bool:
        return self._slid or self._agent.intent.skid is not None

    def controls(
        self, time_s: float, place: list[float], turn: list[float], motion: list[float], gravity: float
    ) -> tuple[float, float, float]:
        agent = self._agent
        if time_s >= self.hit_time or not self._wheelbase:
            return super().controls(time_s, place, turn, motion, gravity)
        if skid := agent.intent.skid:
            return (
                float(np.sign(skid.spin)) * MOST_STEERING / 2,
                0.0,
                LOCKED * (time_s > skid.began + _FLAILING),
            )
        steering, acceleration = agent.command
        if agent.speed < PARKED_SPEED and acceleration <= 0:
            return steering, 0.0, _HOLDING
        push = acceleration + gravity * resisted(turn, agent.speed)
        return (
            steering,
            max(push, 0.0),
            min(max(-push, 0.0), _ANTI_LOCK * self._grip * self._friction * gravity),
        )

    def guide(self, time_s: float, row: Array) -> None:
        """One that has no wheels goes on along its line."""
        agent = self._agent
        speed = max(agent.speed + agent.command.acceleration * GLANCE, 0.0)
        velocity = speed * complex(agent.intent.line.tangent(agent.along))
        row["pose"]["velocity"] = velocity.real, velocity.imag, agent.climb * (speed > 0)
        row["angular_momentum"] = 0.0

    def skid(self, time_s: float, row: Array) -> None:
        skid = self._agent.intent.skid
        self._slid, row["grip"] = skid is not None, self._grip * (skid.grip if skid else 1.0)
        if skid and time_s < min(skid.began + _JOLT - 1e-6, self.hit_time) and abs(self._agent.velocity) > 1:
            turn = Rotation.from_quat(row["pose"]["turn"]).as_matrix()
            row["angular_momentum"] += turn @ np.linalg.solve(
                row["inverse_inertia"], (0, 0, skid.spin * GLANCE / _JOLT)
            )
