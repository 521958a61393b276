"""One run of a scenario, a glance at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from real2sim.physics.run import GRAVITY, Run
from real2sim.physics.traffic import GLANCE
from real2sim.physics.world import TICKS_PER_GLANCE
from real2sim.scenario.document import Scenario
from real2sim.scenario.format import Crash
from real2sim.scenario.loop.actions import Actuators, understood
from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.loop.behaviours import Script, Setting
from real2sim.scenario.loop.encounters import Encounters
from real2sim.scenario.loop.following import free_acceleration, keeping_distance
from real2sim.scenario.loop.scores import Scorer, Scores
from real2sim.scenario.loop.starts import starting_actors, starting_ego
from real2sim.scenario.loop.steering import MOST_BRAKING, Command
from real2sim.scenario.loop.world import LoopWorld
from real2sim.scenario.venue.venue import Venue
from real2sim.support.errors import InputError

_SOON, _MARGIN = 0.2, 0.4
"""Seconds within which two boxes come within so many metres, for physics to look at them."""
_THROWN = 2.5
"""Metres around two that are about to collide, within which physics looks at everything."""
_UNEASY = -0.3
"""m/s². A recorded actor that would have to brake harder leaves its recording."""


class Episode:
    """What it does depends on its scenario and on the actions that it is given, and on no earlier run."""

    def __init__(self, venue: Venue, scenario: Scenario, seed: int) -> None:
        self.venue, self.scenario, self.seed = venue, scenario, seed
        self.document = document = scenario._document
        venue.set_weather(document.weather.values() if document.weather else None)
        self.notes: list[str] = []
        self.ego = starting_ego(venue, document)
        try:
            self.others, self.removed = starting_actors(venue, document, self.ego, self.notes)
        except InputError as error:
            raise InputError(f"{scenario._source}: {error}") from None
        self.grip = GRAVITY * venue.ground.friction * getattr(venue.ego.material, "grip", 1.0)
        setting, named = (
            Setting(venue.road, self.ego, self.ego.along, self.grip, self.notes),
            {a.name: a for a in self.others},
        )
        self._scripts = [
            Script(part, named[name], document.actors[part].do, setting) for part, name in venue.cast.items()
        ]
        self._cast = {named[name] for name in venue.cast.values()}
        self._world = LoopWorld(venue, [self.ego, *self.others], set(venue.cast.values()))
        self.run, self.glances = Run(self._world), 0
        self.commands: list[Command] = []
        """The ego's, at each glance until it was hit."""
        ego, self._impact_speed = self.ego, 0.0
        bend = float(venue.road.route.curvatures(ego.along))
        self.actuators = Actuators(document.latency, ego.chassis.steering_for(bend, ego.speed))
        self.scorer = Scorer(venue.road, ego)
        self._take_stock()

    @property
    def time(self) -> float:
        return self.glances * GLANCE

    @property
    def hit_time(self) -> float:
        """The ego's, or infinity."""
        return self._world.participants[0].driver.hit_time if self._world.participants else math.inf

    @property
    def arrived(self) -> bool:
        return self.scorer.progress >= (self.document.ego.goal or math.inf)

    @property
    def done(self) -> bool:
        if self.ego.hit:
            return self.document.crash is Crash.STOP or self.time >= self.hit_time + self.document.aftermath
        return self.scorer.left_observed or self.arrived or self.time >= self.document.duration - 1e-6

    def order(self, action: Any) -> None:
        """Once the ego is hit, its controls do nothing."""
        if not self.ego.hit:
            self.actuators.send(understood(action, self.ego, self.time), self.time)

    def step(self) -> None:
        """Until the policy's next turn."""
        for _ in range(round(1 / (self.document.rate * GLANCE))):
            if not self.done:
                self.glance(lambda: self.actuators.next(self.ego, self.time))

    def glance(self, command: Callable[[], Command]) -> None:
        ego, world = self.ego, self._world
        if not ego.hit:
            ego.command = command()
            self.commands.append(ego.command)
        for script in self._scripts:
            script.update(self.time)
        self._decide()
        world.look(*self._for_physics())
        before = {agent.name: agent.velocity for agent in (ego, *self.others)}
        stopping = self.document.crash is Crash.STOP
        while world.ticks < (self.glances + 1) * TICKS_PER_GLANCE and not (
            stopping and self.hit_time < math.inf
        ):
            self.run.run_to(world.ticks + 1)
        self.glances += 1
        was_hit = ego.hit
        world.report([recording.pose_at(world.ticks) for recording in self.run.recordings])
        if ego.hit and not was_hit:
            self._impact_speed = abs(before[ego.name] - before.get(self.struck(), 0))
        for agent in self.others:
            if not agent.physical:
                self._move(agent)
        self._take_stock()

    def scores(self) -> Scores:
        scorer, ticks, hit = self.scorer, self._world.ticks, self.ego.hit
        readouts = {each.participant.actor.name: each.readout_at(ticks) for each in self.run.recordings}
        own, other = (readouts.get(name) for name in (self.ego.name, self.struck() if hit else ""))
        whole = not hit or self.document.crash is Crash.SIMULATE
        acceleration, jerk = scorer.comfort()
        return Scores(
            collided=hit,
            collided_with=self.struck() if hit else None,
            collision_time=round(self.hit_time, 3) if hit else None,
            impact_speed=self._impact_speed if hit else None,
            delta_v=(own.delta_v if own else 0.0) if whole else None,
            crush=(own.peak_deformation if own else 0.0) if whole else None,
            other_crush=other.peak_deformation if other and whole else None,
            others_collided=tuple(agent.name for agent in self.others if agent.hit),
            min_ttc=0.0 if hit else scorer.min_ttc if scorer.min_ttc < math.inf else None,
            min_gap=0.0 if hit else scorer.min_gap if scorer.min_gap < math.inf else None,
            off_road=round(scorer.off_road, 3),
            max_acceleration=acceleration,
            max_jerk=jerk,
            progress=scorer.progress,
            duration=round(self._world.time, 3),
            unfired=tuple(name for script in self._scripts for name in script.unfired()),
            left_observed=scorer.left_observed,
        )

    def struck(self) -> str:
        return self.run.recordings[0].first_touched

    def _take_stock(self) -> None:
        for agent in (self.ego, *self.others):
            agent.history.append((agent.pose if agent.present else None, agent.shape_time))
        self._present = [self.ego, *(agent for agent in self.others if agent.present)]
        self._astray = [agent for agent in self._present if agent.is_astray(self.time)]
        self._live = [agent for agent in self._present if not agent.replaying]
        self._encounters = Encounters(self._live, self._present)
        if not self.ego.hit:
            self.scorer.add(float(self._encounters.times()[0].min()), float(self._encounters.gaps[0].min()))

    def _decide(self) -> None:
        for agent in self._present[1:]:
            if agent.hit or (agent.replaying and (not agent.intent.care or abs(agent.velocity) < 0.1)):
                continue
            allowed = math.inf
            if care := agent.intent.care:
                # Recorded gaps are as their drivers chose them, so only a change is a reason to brake.
                allowed = keeping_distance(agent, care, self._astray if agent.replaying else self._present)
            agent.replaying &= allowed > _UNEASY
            if not agent.replaying:
                line, steering = agent.intent.line, 0.0
                acceleration = max(min(free_acceleration(agent, self.grip), allowed), -self.grip)
                if agent.player.wheeled and (agent.heading / line.tangent(agent.along)).real < -0.5:
                    acceleration = (
                        -MOST_BRAKING if agent.physical else acceleration
                    )  # It has no reverse gear.
                elif agent.player.wheeled:
                    steering = agent.chassis.steering(
                        line, agent.along, agent.place, agent.heading, agent.speed
                    )
                agent.command = Command(steering, acceleration)

    def _for_physics(self) -> tuple[list[Agent], list[Agent]]:
        """Those that it must move, and those that may soon be in a collision."""
        free = [agent for agent in self._present if not agent.physical]
        wanted = [
            agent
            for agent in free
            if agent is self.ego
            or agent.player.set_up
            or (agent in self._cast and agent.player.wheeled and not agent.replaying)
        ]
        # A row for each that is live, and a column for each that is present.
        soon = self._encounters.times(_MARGIN) < _SOON
        rows, columns = (np.flatnonzero(soon.any(axis=axis)).tolist() for axis in (1, 0))
        near = {self._live[row] for row in rows} | {self._present[column] for column in columns}
        if near := near | {agent for agent in self._live if agent.hit}:
            gaps = Encounters([agent for agent in self._present if agent in near], self._present).gaps
            near |= {self._present[column] for column in np.flatnonzero(gaps.min(axis=0) < _THROWN)}
        return wanted, [agent for agent in free if agent in near and agent not in wanted]

    def _move(self, agent: Agent) -> None:
        first, last = agent.player.presence
        if not agent.present and agent.clock + GLANCE >= first - 1e-6 and agent.clock <= last:
            # One that would appear inside another waits.
            if self._astray and Encounters([agent], self._astray).gaps.min() < _MARGIN:
                agent.replaying = False
                return
            agent.present = True
        agent.advance(self.venue.ground)
        if agent.on_track and agent.track:
            agent.present &= agent.clock <= last + 1e-6
            agent.replaying &= agent.track.parked or agent.clock <= agent.track.span[1]
