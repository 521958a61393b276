"""Works a body's controls: along its path until it is hit, and then on the brakes."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from real2sim.physics.body import Body
from real2sim.physics.dynamics.wheels import ROLLING_RESISTANCE, UNDERSTEER
from real2sim.physics.traffic import GLANCE
from real2sim.scene.poses import Trajectory
from real2sim.support.arrays import Array

REACTION_TIME = 0.3
"""Seconds from a vehicle's first collision until its brakes lock."""
PARKED_SPEED = 0.25
"""m/s. A vehicle that is slower, and is going nowhere, has its brakes on."""
LOCKED = 100.0
"""m/s² of braking: more than any road gives."""

_SMOOTHING = 0.2
"""Seconds before and after an instant over which a path's velocity and acceleration are measured."""
_STIFFNESS, _DAMPING = 4.0, 4.0
"""m/s² for each metre, and each m/s, by which it is off its path."""
_MOST_THROTTLE, _MOST_BRAKE, _MOST_CORNERING, _MOST_STEERING = 5.0, 7.0, 7.0, 0.65
_FIELDS = ("steering", "throttle", "brake")


class _Mark(NamedTuple):
    """Where a path has the centre of mass at one glance. Level vectors are complex."""

    place: complex
    velocity: complex
    acceleration: complex
    height: float
    heading: complex


class Driver:
    """Without a path, or past its end, it coasts straight on."""

    def __init__(
        self, body: Body, path: Trajectory | None, solid_from_body: Array, start: float, hit_time: float
    ) -> None:
        self.hit_time = hit_time
        self._body, self._start = body, start
        feet = body.structure.feet
        self._wheelbase = 0.0 if feet is None else float(feet[0, 0] - feet[2, 0])
        self._plan = [] if path is None else _plan(path, solid_from_body, body.form.centre, start)
        self._parked = False

    def drive(self, time_s: float, row: Array, gravity: float) -> None:
        """`row` is its `Body` in the solver, to read and to change."""
        (px, py, pz), (qx, qy, qz, qw), (vx, vy, _), _ = (part.tolist() for part in row["pose"].item())
        position, velocity, step = complex(px, py), complex(vx, vy), round((time_s - self._start) / GLANCE)
        planned = self.hit_time > time_s and step < len(self._plan) - 1
        heading = complex(1 - 2 * (qy * qy + qz * qz), 2 * (qx * qy + qw * qz))
        if row["guided"]:
            self._guide(row, self._plan[step + 1] if planned else None, position, pz, heading)
        if not self._wheelbase:
            return
        self._parked = not planned and (self._parked or abs(velocity) < PARKED_SPEED)
        controls = 0.0, 0.0, LOCKED * (self._parked or time_s >= self.hit_time + REACTION_TIME - 1e-6)
        if planned:
            resistance = gravity * (
                ROLLING_RESISTANCE * math.copysign(1, (velocity / (heading or 1)).real)
                + 2 * (qx * qz - qw * qy)
            )
            controls = self._pursue(step, position, velocity, heading / (abs(heading) or 1) or 1, resistance)
        for name, value in zip(_FIELDS, controls, strict=True):
            row[name] = value
        if controls[1]:
            row["still"] = 0.0

    def _guide(
        self, row: Array, goal: _Mark | None, position: complex, height: float, heading: complex
    ) -> None:
        """Carry one that has no wheels to its `goal` by the next glance, or else straight on."""
        turning, frame = 0.0, row["frame"]
        if goal:
            gap, turning = goal.place - position, cmath.phase(goal.heading * heading.conjugate()) / GLANCE
            row["pose"]["velocity"] = np.divide((gap.real, gap.imag, goal.height - height), GLANCE)
        elif np.linalg.norm(row["pose"]["velocity"]) < PARKED_SPEED:
            row["pose"]["velocity"] = 0.0
        row["angular_momentum"] = frame @ np.linalg.solve(row["inverse_inertia"], turning * frame[2])

    def _pursue(
        self, step: int, position: complex, velocity: complex, heading: complex, resistance: float
    ) -> tuple[float, float, float]:
        place, wanted, acceleration, *_ = self._plan[step]
        if abs(wanted) < PARKED_SPEED and abs(velocity) < 4 * PARKED_SPEED:
            return 0.0, 0.0, _MOST_BRAKE
        demand = (acceleration + _STIFFNESS * (place - position) + _DAMPING * (wanted - velocity)) / heading
        speed, push = (velocity / heading).real, demand.real + resistance
        sideways = min(max(demand.imag, -_MOST_CORNERING), _MOST_CORNERING)
        steering = sideways * (self._wheelbase / max(speed * speed, 9.0) + UNDERSTEER)
        steering = min(max(steering, -_MOST_STEERING), _MOST_STEERING)
        if push * speed < 0 and abs(speed) > PARKED_SPEED:
            return steering, 0.0, min(abs(push), _MOST_BRAKE)
        return steering, min(max(push, -_MOST_THROTTLE), _MOST_THROTTLE), 0.0


def _plan(path: Trajectory, solid_from_body: Array, centre: Array, start: float) -> list[_Mark]:
    if len(path.times) < 2:
        return []
    axes = path.world_from_body[:, :3, :3] @ np.linalg.inv(solid_from_body)
    places = path.world_from_body[:, :3, 3] + axes @ centre
    level = places[:, 0] + 1j * places[:, 1]
    times = start + GLANCE * np.arange(max(math.floor((path.times[-1] - start) / GLANCE) + 1, 0))
    before, after = (np.clip(times + shift, *path.times[[0, -1]]) for shift in (-_SMOOTHING, _SMOOTHING))

    def rate(values: Array, known_at: Array) -> Array:
        change = np.interp(after, known_at, values) - np.interp(before, known_at, values)
        return change / np.maximum(after - before, 1e-6)

    velocities = rate(level, path.times)
    accelerations = rate(velocities, times) if len(times) else velocities
    columns = (
        np.interp(times, path.times, level),
        velocities,
        accelerations,
        np.interp(times, path.times, places[:, 2]),
        np.interp(times, path.times, axes[:, 0, 0] + 1j * axes[:, 1, 0]),
    )
    return list(map(_Mark, *(column.tolist() for column in columns)))
