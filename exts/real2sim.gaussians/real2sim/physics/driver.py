"""Works a body's controls: along its path until it is hit, and then on the brakes."""

import math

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


class Driver:
    """Without a path, or past its end, it coasts straight on."""

    def __init__(
        self, body: Body, path: Trajectory | None, solid_from_body: Array, start: float, hit_time: float
    ) -> None:
        self.hit_time = hit_time
        self._body, self._start = body, start
        feet = body.structure.feet
        self._wheelbase = 0.0 if feet is None else float(feet[0, 0] - feet[2, 0])
        self._plan = (
            [] if path is None else _plan(path, np.linalg.solve(solid_from_body, body.form.centre), start)
        )
        self._parked = False

    def drive(self, time_s: float, row: Array, gravity: float) -> None:
        """`row` is its `Body` in the solver, to read and to change."""
        (px, py, pz), (qx, qy, qz, qw), (vx, vy, _), _ = (part.tolist() for part in row["pose"].item())
        position, velocity, step = complex(px, py), complex(vx, vy), round((time_s - self._start) / GLANCE)
        planned = self.hit_time > time_s and step < len(self._plan) - 1
        if row["guided"] and planned:
            gap = self._plan[step + 1][0] - position
            row["pose"]["velocity"] = np.divide((gap.real, gap.imag, self._plan[step + 1][3] - pz), GLANCE)
        elif row["guided"] and abs(velocity) < PARKED_SPEED:
            row["pose"]["velocity"] = 0.0
        if not self._wheelbase:
            return
        self._parked = not planned and (self._parked or abs(velocity) < PARKED_SPEED)
        controls = 0.0, 0.0, LOCKED * (self._parked or time_s >= self.hit_time + REACTION_TIME - 1e-6)
        if planned:
            heading = complex(1 - 2 * (qy * qy + qz * qz), 2 * (qx * qy + qw * qz))
            resistance = gravity * (
                ROLLING_RESISTANCE * math.copysign(1, (velocity / (heading or 1)).real)
                + 2 * (qx * qz - qw * qy)
            )
            controls = self._pursue(step, position, velocity, heading / (abs(heading) or 1) or 1, resistance)
        for name, value in zip(_FIELDS, controls, strict=True):
            row[name] = value
        if controls[1]:
            row["still"] = 0.0

    def _pursue(
        self, step: int, position: complex, velocity: complex, heading: complex, resistance: float
    ) -> tuple[float, float, float]:
        place, wanted, acceleration, _ = self._plan[step]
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


def _plan(path: Trajectory, centre: Array, start: float) -> list[tuple[complex, complex, complex, float]]:
    """The place of the `centre` of mass at each glance, with its velocity, acceleration and height."""
    if len(path.times) < 2:
        return []
    places = path.world_from_body[:, :3] @ np.append(centre, 1.0)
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
    )
    return list(zip(*(column.tolist() for column in columns), strict=True))
