"""Works a body's controls: along its path until it is hit, and then on the brakes."""

import cmath
import math
from collections.abc import Iterable, Sequence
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
MOST_THROTTLE, MOST_STEERING = 5.0, 0.65
"""m/s², and radians of the front wheels."""

_SMOOTHING = 0.2
"""Seconds before and after an instant over which a path's velocity and acceleration are measured."""
_STIFFNESS, _DAMPING = 4.0, 4.0
"""m/s² for each metre, and each m/s, by which it is off its path."""
_MOST_BRAKE, _MOST_CORNERING = 7.0, 7.0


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
        self._start = start
        feet = body.structure.feet
        self._wheelbase = 0.0 if feet is None else float(feet[0, 0] - feet[2, 0])
        self._plan = [] if path is None else _plan(path, solid_from_body, body.form.centre, start)
        self._parked = False

    def controls(
        self, time_s: float, place: list[float], turn: list[float], motion: list[float], gravity: float
    ) -> tuple[float, float, float]:
        """Steering, throttle and brake."""
        velocity, step = complex(motion[0], motion[1]), self._step(time_s)
        self._parked = step is None and (self._parked or abs(velocity) < PARKED_SPEED)
        if step is None or not self._wheelbase:
            return 0.0, 0.0, LOCKED * (self._parked or time_s >= self.hit_time + REACTION_TIME - 1e-6)
        resistance = gravity * resisted(turn, (velocity / (heading := _heading(turn))).real)
        return self._pursue(step, complex(place[0], place[1]), velocity, heading, resistance)

    def _step(self, time_s: float) -> int | None:
        """Its place in its plan, while it follows that."""
        step = round((time_s - self._start) / GLANCE)
        return step if self.hit_time > time_s and step < len(self._plan) - 1 else None

    def guide(self, time_s: float, row: Array) -> None:
        """Carry one that has no wheels to where its path is at the next glance, or else straight on."""
        turning, frame = 0.0, row["frame"]
        if (step := self._step(time_s)) is not None:
            goal, (x, y, z) = self._plan[step + 1], row["pose"]["position"]
            gap, turning = (
                goal.place - complex(x, y),
                cmath.phase(goal.heading / _heading(row["pose"]["turn"])) / GLANCE,
            )
            row["pose"]["velocity"] = np.divide((gap.real, gap.imag, goal.height - z), GLANCE)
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
        steering = min(max(steering, -MOST_STEERING), MOST_STEERING)
        if push * speed < 0 and abs(speed) > PARKED_SPEED:
            return steering, 0.0, min(abs(push), _MOST_BRAKE)
        return steering, min(max(push, -MOST_THROTTLE), MOST_THROTTLE), 0.0


def drive(drivers: Sequence[Driver], time_s: float, rows: Array, gravity: float) -> None:
    """Set the controls of their bodies, whose `rows` in the solver are in the same order."""
    poses = (rows["pose"][name].tolist() for name in ("position", "turn", "velocity"))
    controls = [
        driver.controls(time_s, place, turn, motion, gravity)
        for driver, place, turn, motion in zip(drivers, *poses, strict=True)
    ]
    rows["steering"], rows["throttle"], rows["brake"] = zip(*controls, strict=True)
    rows["still"][rows["throttle"] != 0] = 0.0
    for index in np.flatnonzero(rows["guided"]).tolist():
        drivers[index].guide(time_s, rows[index])


def resisted(turn: Iterable[float], speed: float) -> float:
    """The share of its weight with which the slope and its tyres hold back a vehicle of that quaternion."""
    x, y, z, w = turn
    return math.copysign(ROLLING_RESISTANCE, speed) + 2 * (x * z - w * y)


def _heading(turn: Iterable[float]) -> complex:
    """The level unit vector along the x of a quaternion."""
    x, y, z, w = turn
    return cmath.exp(1j * math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z)))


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
