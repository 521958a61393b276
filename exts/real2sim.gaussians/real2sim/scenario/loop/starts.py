"""Everyone in place for the first instant of a run."""

import cmath
import math

import numpy as np
from scipy.ndimage import minimum_filter1d

from real2sim.scenario.format import Facing, Follow, Lane, ScenarioDocument, Start, TrafficMode
from real2sim.scenario.loop.agents import Agent, Intent
from real2sim.scenario.loop.encounters import Encounters
from real2sim.scenario.venue.players import Player
from real2sim.scenario.venue.tracks import turned
from real2sim.scenario.venue.venue import Venue
from real2sim.scene.lines import Line, as_xy
from real2sim.scene.poses import rigid
from real2sim.scene.roadmap import LANE_WIDTH, RoadMap
from real2sim.support.errors import InputError

_ELBOW_ROOM = 0.3
"""Metres around whoever is put somewhere, from which recorded actors are taken away."""
_BESIDE = 2.0, 5.5
"""Metres from the route, of a lane that is next to it."""
_CAREFUL = Follow()


def starting_ego(venue: Venue, document: ScenarioDocument) -> Agent:
    entry, track, route = document.ego, venue.ego_track, venue.road.route
    along = venue.survey.start + entry.ahead
    clock = track.clock_at(entry.ahead) if entry.ahead > 0 else 0.0
    speed = abs(track.velocity(clock)) if entry.speed is None else entry.speed
    ego = _put(venue, venue.ego, route, along, speed, entry.left)
    ego.track, ego.clock, ego.travelled, ego.intent.speed = track, clock, max(entry.ahead, 0.0), entry.speed
    return ego


def starting_actors(
    venue: Venue, document: ScenarioDocument, ego: Agent, notes: list[str]
) -> tuple[list[Agent], list[str]]:
    """The agents, and the names of the recorded actors that are left out to make room."""
    care = _CAREFUL if document.traffic is TrafficMode.FOLLOW else None
    agents = {name: _recorded(player, care) for name, player in venue.players.items() if player.track}
    placed = {ego: "the ego"}
    for part, name in venue.cast.items():
        if (start := document.actors[part].start).placed:
            agents[name] = _placed(venue, part, start, ego, notes)
            agents[name].intent.care, placed[agents[name]] = care, part
        elif start.speed is not None:
            agent = agents[name]
            agent.velocity = start.speed * complex(agent.intent.line.tangent(agent.along))
            agent.intent.speed, agent.replaying = start.speed, False
    everyone = [ego, *(agent for agent in agents.values() if agent.present)]
    gaps, removed = Encounters([*placed], everyone).gaps, []
    for row, column in np.argwhere(gaps < _ELBOW_ROOM).tolist():
        one, other = [*placed][row], everyone[column]
        if other is ego or other.name in venue.cast.values():
            if gaps[row, column] < 0:
                raise InputError(f"{placed[one]} and {placed.get(other, other.name)} start inside each other")
        elif agents.pop(other.name, None):
            removed.append(other.name)
            notes.append(f"{other.name} is left out, as {placed[one]} starts where it was")
    return list(agents.values()), removed


def _recorded(player: Player, care: Follow | None) -> Agent:
    track = player.track
    assert track
    agent = Agent(
        player,
        track.pose(0.0),
        track.velocity(0.0),
        Intent(track.line, care=care),
        track,
        track.distance(0.0),
    )
    agent.replaying = agent.on_track = True
    agent.present = player.presence[0] <= 0 <= player.presence[1]
    return agent


def _placed(venue: Venue, part: str, start: Start, ego: Agent, notes: list[str]) -> Agent:
    player, road = venue.players[venue.cast[part]], venue.road
    along = ego.along + (_reach(ego, start.reached_in or 0.0) if start.ahead is None else start.ahead)
    lane = start.lane or Lane.OWN
    at_an_edge = lane in (Lane.LEFT_EDGE, Lane.RIGHT_EDGE)
    usual = (
        Facing.AGAINST
        if lane is Lane.ONCOMING
        else Facing.ACROSS
        if at_an_edge and not player.wheeled
        else Facing.ALONG
    )
    facing = start.facing or usual
    line = _lane(road, lane, along, player)
    station = line.locate(complex(road.route.at(along)))[0]
    if start.left:
        line = Line(line.at(line.stations, start.left))
        station = line.locate(complex(road.route.at(along)), station)[0]
    place = complex(line.at(station))
    left = road.route.locate(place, along)[1]
    if lane is not Lane.OWN and abs(left) < ego.player.half.imag + player.half.imag:
        notes.append(
            f"{part}: the road has no room for another lane, so it starts {abs(left):.1f} m to the side"
        )
    if facing is Facing.AGAINST:
        line, station = line.reversed(), line.length - station
    elif facing is Facing.ACROSS:
        line, station = (
            Line(place + np.array([0, -1j * math.copysign(1, left)]) * road.route.tangent(along)),
            0.0,
        )
    moving = player.track is not None and facing is not Facing.ACROSS and not at_an_edge
    speed = (
        start.speed
        if start.speed is not None
        else abs(player.track.velocities[0])
        if player.track and moving
        else 0.0
    )
    return _put(venue, player, line, station, speed)


def _reach(ego: Agent, seconds: float) -> float:
    """Metres from its middle to where its nose would be by then."""
    if ego.intent.speed is not None or ego.track is None:
        return ego.player.half.real + ego.speed * seconds
    return ego.player.half.real + ego.track.distance(ego.clock + seconds) - ego.track.distance(ego.clock)


def _lane(road: RoadMap, lane: Lane, along: float, player: Player) -> Line:
    """In the route's direction. If the map has no such lane, it is as far over as the road allows."""
    if lane is Lane.OWN:
        return road.route
    stations = along + np.arange(-40.0, 100.0)
    room = minimum_filter1d(road.room(stations), 5, axis=0)
    if lane in (Lane.LEFT_EDGE, Lane.RIGHT_EDGE):
        column, inside = int(lane is Lane.RIGHT_EDGE), player.half.imag + 0.1 if player.wheeled else -0.3
        return Line(road.route.at(stations, (1 - 2 * column) * (room[:, column] - inside)), smoothing=2.0)
    near = [each for each in road.lanes_beside(along) if _BESIDE[0] < abs(each[0]) < _BESIDE[1]]
    fitting = {
        Lane.LEFT: [each for each in near if each[0] > 0],
        Lane.RIGHT: [each for each in near if each[0] < 0],
        Lane.NEXT: sorted(near, key=lambda each: (not each[1], each[0] > 0)),
        Lane.ONCOMING: [each for each in road.lanes_beside(along) if not each[1]],
    }[lane]
    if fitting:
        return fitting[0][2] if fitting[0][1] else fitting[0][2].reversed()
    column = {Lane.LEFT: 0, Lane.RIGHT: 1}.get(lane, int(room[40, 1] > room[40, 0]))
    offsets = np.clip(room[:, column] - player.half.imag - 0.1, 0, LANE_WIDTH)
    return Line(road.route.at(stations, (1 - 2 * column) * offsets), smoothing=2.0)


def _put(venue: Venue, player: Player, line: Line, along: float, speed: float, left: float = 0.0) -> Agent:
    place, way, bend = (
        complex(line.at(along, left)),
        complex(line.tangent(along)),
        float(line.curvatures(along)),
    )
    pose = turned(rigid(translation=(*as_xy(place), 0)), cmath.phase(way))
    agent = Agent(player, pose, speed * way, Intent(line, speed), along=along)
    if player.wheeled:  # In a bend its middle moves a little to the inside of where it points.
        pose, agent.turning = turned(pose, bend * agent.chassis.rear_axle), speed * bend
    if (under := venue.ground.frames_under(pose[None], 0.4 * np.array(player.size[:2]))) is None:
        raise InputError(f"{player.actor.name} starts where the scene has no ground")
    pose[2, 3] = venue.ground.heights(pose[None, :2, 3])[0]
    agent.pose = (under[0] if player.wheeled else pose) @ player.scale
    agent.climb = speed * float(under[0, 2, 0])
    return agent
