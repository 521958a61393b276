"""An actor's steps: when each begins, and what it makes the actor intend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from real2sim.scenario import format as spec
from real2sim.scenario.loop.agents import Agent, Skid
from real2sim.scenario.loop.encounters import Encounters
from real2sim.scenario.loop.steering import CORNERING, TIGHTEST, shift_length
from real2sim.scenario.venue.tracks import STANDING
from real2sim.scene.lines import Line, as_xy, lengths_along
from real2sim.scene.roadmap import RoadMap

_PAST_THE_EDGE = 1.0
_ONWARD = 400.0
"""Metres of the route that a new line takes in."""


@dataclass(frozen=True, eq=False)
class Setting:
    road: RoadMap
    ego: Agent
    origin: float
    """Metres along the route at which the ego started."""
    grip: float
    """m/s² that tyres hold."""
    notes: list[str]


class Script:
    """A step with a trigger may begin once the one before has begun, and any other once that has ended."""

    def __init__(self, part: str, agent: Agent, steps: Sequence[spec.Step], setting: Setting) -> None:
        self.part, self._agent, self._steps, self._setting = part, agent, list(steps), setting
        self._began, self._end = 0.0, -math.inf
        """When the present step began, and the metres along the agent's line at which it ends."""

    def unfired(self) -> list[str]:
        return [f"{self.part}: {step.named[0]}" for step in self._steps]

    def update(self, time_s: float) -> None:
        agent = self._agent
        while (
            self._steps
            and agent.present
            and not agent.hit
            and self._is_due(self._steps[0].named[1].when, time_s)
        ):
            self._began, self._end = time_s, -math.inf
            self._begin(self._steps.pop(0).named[1], time_s)

    def _is_due(self, when: spec.Trigger | None, time_s: float) -> bool:
        agent, ego = self._agent, self._setting.ego
        if when is None:
            intent = agent.intent
            slowing = intent.braking and agent.speed > (intent.speed or 0.0) + STANDING
            return (
                agent.along >= self._end
                and not slowing
                and not (intent.skid and abs(agent.velocity) > STANDING)
            )
        if time_s + 1e-6 < max(when.time or 0.0, self._began + (when.after or 0.0)):
            return False
        if when.distance is not None and Encounters([agent], [ego]).gaps[0, 0] > when.distance:
            return False
        return when.ttc is None or self._time_to_meet() <= when.ttc

    def _time_to_meet(self) -> float:
        agent, ego, route = self._agent, self._setting.ego, self._setting.road.route
        along = route.locate(agent.place)[0]
        way, ahead = complex(route.tangent(along)), along - ego.along
        gap = abs(ahead) - ego.player.half.real - agent.reach(way)[0]
        closing = (ego.speed - (agent.velocity / way).real) * math.copysign(1, ahead)
        return max(gap, 0.0) / closing if closing > 0 else math.inf

    def _begin(self, behaviour: spec.Behaviour, time_s: float) -> None:
        agent, intent = self._agent, self._agent.intent
        present = None if agent.on_track and intent.speed is None else max(agent.speed, 0.0)
        intent.care, intent.braking, intent.skid, intent.speeds = None, 0.0, None, None
        match behaviour:
            case spec.Replay():
                intent.speed = None if agent.on_track else present
            case spec.Follow():
                intent.care = behaviour
                intent.speed = behaviour.speed if behaviour.speed is not None or agent.on_track else present
                agent.replaying &= behaviour.speed is None
            case spec.Brake():
                intent.speed, intent.braking = (
                    min(behaviour.speed, max(agent.speed, 0.0)),
                    behaviour.deceleration,
                )
                agent.replaying = False
            case spec.CutIn():
                self._cut_in(behaviour)
            case spec.Cross():
                self._cross(behaviour)
            case spec.Waypoints():
                self._go_through(behaviour.points)
            case spec.LoseControl():
                intent.skid = Skid(
                    time_s, self._side(behaviour.side) * math.radians(behaviour.spin), behaviour.grip
                )
                agent.replaying = False

    def _side(self, side: spec.Side | None) -> int:
        if side:
            return 1 if side is spec.Side.LEFT else -1
        along, left = (route := self._setting.road.route).locate(self._agent.place)
        return -1 if left * (self._agent.heading / route.tangent(along)).real > 1 else 1

    def _cut_in(self, cut: spec.CutIn) -> None:
        agent, route = self._agent, self._setting.road.route
        agent.intent.speed = speed = cut.speed if cut.speed is not None else max(agent.speed, 0.0)
        if speed < STANDING and cut.speed is None:
            agent.intent.speed = speed = self._setting.ego.speed / 2
        along, left = route.locate(agent.place)
        forward = math.copysign(1, (agent.heading / route.tangent(along)).real)
        sideways = 1.2 * CORNERING * self._setting.grip
        least = float(shift_length(max(speed, agent.speed), cut.left - left, sideways))
        length = max(speed * cut.seconds, least if agent.player.wheeled else 0.0, 0.5)
        ahead = np.append(np.linspace(0, length, 24), np.arange(length + 1, _ONWARD))
        shares = 0.5 - 0.5 * np.cos(np.pi * np.minimum(ahead / length, 1))
        places = route.at(along + forward * ahead, left + shares * (cut.left - left))
        agent.take(Line(places))
        self._end = lengths_along(places)[23] - 0.1

    def _cross(self, cross: spec.Cross) -> None:
        agent, road = self._agent, self._setting.road
        along, left = road.route.locate(agent.place)
        side = 1 if (left < 0 if cross.left is None else left < cross.left) else -1
        edge = side * (road.room(np.array([along]))[0, int(side < 0)] + _PAST_THE_EDGE)
        distance = abs((edge if cross.left is None else cross.left) - left)
        agent.take(
            Line(agent.place + np.array([0, 1j * side * max(distance, 1.0)]) * road.route.tangent(along))
        )
        agent.intent.speed, agent.intent.stop, self._end = cross.speed, distance, distance - 0.3

    def _go_through(self, points: Sequence[spec.Waypoint]) -> None:
        agent, setting = self._agent, self._setting
        places, speeds = [agent.place], [max(agent.speed, 0.0)]
        for point in points:
            if point.ahead is None:
                place = complex(point.x or 0.0, point.y or 0.0)
            else:
                place = complex(setting.road.route.at(setting.origin + point.ahead, point.left))
            if agent.player.wheeled and not setting.road.drivable.holds(place):
                setting.notes.append(f"{self.part}: a waypoint is off the drivable area")
            if abs(place - places[-1]) > 0.1:
                places.append(place)
                speeds.append((speeds[-1] or _usual_speed(agent)) if point.speed is None else point.speed)
        if len(places) < 2:
            agent.intent.speed, agent.replaying = speeds[0], False
            return
        chords = lengths_along(np.array(places))
        start = (1, as_xy(agent.heading)) if agent.player.wheeled else "natural"
        spline = CubicSpline(chords, as_xy(places), bc_type=(start, "natural"))
        fine = np.union1d(np.linspace(0, chords[-1], 2 + int(4 * chords[-1])), chords)
        way = spline(fine) @ (1, 1j)
        agent.take(line := Line(way))
        stations = np.interp(chords, fine, lengths_along(way))
        # Its speed changes evenly in time, and it sets off from a standstill.
        marks = np.linspace(0, line.length, 2 + int(line.length))
        agent.intent.speeds = marks, np.sqrt(np.interp(marks, stations, np.square(speeds)))
        agent.intent.speed, self._end = speeds[-1], line.length - 0.6
        if agent.player.wheeled and np.abs(line.curvatures(marks)).max() > 1.2 * TIGHTEST:
            setting.notes.append(f"{self.part}: its waypoints turn more tightly than it can")


def _usual_speed(agent: Agent) -> float:
    return 5.0 if agent.player.wheeled else 1.4
