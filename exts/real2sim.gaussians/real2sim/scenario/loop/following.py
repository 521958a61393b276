"""How an actor speeds up and slows down: the Intelligent Driver Model, in its form IDM+."""

import math
from collections.abc import Sequence

import numpy as np

from real2sim.scenario.format import Follow
from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.loop.steering import CORNERING, reaching, speed_for_bends

_ACCELERATION, _COMFORTABLE = 2.0, 2.5
"""m/s²."""
_STANDSTILL = {True: 2.0, False: 0.7}
"""Metres left at a stop: by a vehicle, and by anyone else."""
_CLEAR = 0.2
"""Metres beside its way within which something is in it."""
_WALKERS = 3.5
"""m/s² with which people start and stop."""
_PREVIEW = 0.3


def wanted_speed(agent: Agent, grip: float) -> float:
    """On a free road. `grip` is the m/s² that tyres hold."""
    intent = agent.intent
    if intent.speeds is not None:
        speed = float(np.interp(agent.along + max(_PREVIEW * agent.speed, 0.5), *intent.speeds))
    elif intent.speed is not None:
        speed = intent.speed
    else:
        speed = abs(agent.track.velocity(agent.clock + _PREVIEW)) if agent.track else 0.0
    speed = min(
        speed, math.sqrt(2 * _COMFORTABLE * max(intent.stop - agent.along - _PREVIEW * agent.speed, 0.0))
    )
    if agent.physical and agent.player.wheeled and speed:
        return min(speed, speed_for_bends(intent.line, agent.along, agent.speed, 1.3 * CORNERING * grip))
    return speed


def free_acceleration(agent: Agent, grip: float) -> float:
    intent, wanted = agent.intent, wanted_speed(agent, grip)
    if intent.braking and agent.speed > wanted + 0.2:
        return -min(intent.braking, grip)
    most = _ACCELERATION if agent.player.wheeled else _WALKERS
    return min(max(reaching(wanted, agent.speed), -2 * most), most)


def keeping_distance(agent: Agent, care: Follow, others: Sequence[Agent]) -> float:
    """The most m/s² that those of `others` allow which are in its way."""
    speed, half, line = max(agent.speed, 0.0), agent.player.half, agent.intent.line
    standstill, place = _STANDSTILL[agent.player.wheeled], agent.place
    sight, least = 8 + 3 * speed + speed**2 / _COMFORTABLE, math.inf
    for other in others:
        if other is agent or (distance := abs(other.place - place)) > sight + abs(other.player.half):
            continue
        along, left = line.locate(other.place, agent.along + distance)
        way = complex(line.tangent(along))
        length, width = other.reach(way)
        if along <= agent.along or abs(left) > half.imag + width + _CLEAR * agent.player.wheeled:
            continue
        gap, closing = (
            max(along - agent.along - half.real - length, 0.01),
            speed - (other.velocity / way).real,
        )
        urge = speed * care.headway + speed * closing / (2 * math.sqrt(_ACCELERATION * _COMFORTABLE))
        least = min(least, _ACCELERATION * (1 - ((standstill + max(urge, 0.0)) / gap) ** 2))
    return max(least, -care.deceleration)
