"""An actor in one run: where it is, and what it means to do."""

import cmath
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from real2sim.physics.traffic import GLANCE
from real2sim.scenario.format import Follow
from real2sim.scenario.loop.steering import Chassis, Command, unit
from real2sim.scenario.venue.players import Player
from real2sim.scenario.venue.tracks import STANDING, Track, turned
from real2sim.scene.ground import NOWHERE, Ground
from real2sim.scene.lines import Line
from real2sim.support.arrays import Array

_COASTING = Command(0.0, 0.0)
_TURNING = 5.0
"""Radians a second, of someone who walks."""
_ASTRAY = 0.7
"""Metres from where it was recorded at that time, past which others take notice of it."""


@dataclass
class Skid:
    began: float
    spin: float
    """Radians a second, to the left."""
    grip: float


@dataclass
class Intent:
    """What its behaviours have decided."""

    line: Line
    speed: float | None = None
    """m/s. None is as recorded."""
    care: Follow | None = None
    """How it keeps its distance. None is not at all."""
    braking: float = 0.0
    """m/s² with which it slows to `speed`, or 0 for at its ease."""
    speeds: tuple[Array, Array] | None = None
    """In place of `speed`: metres along `line`, and the m/s there."""
    stop: float = math.inf
    """Metres along `line` at which it stands."""
    skid: Skid | None = None


@dataclass(eq=False)
class Agent:
    """It moves by its track, or along its line. Once physics has taken it over, it steers for that line."""

    player: Player
    pose: Array
    velocity: complex
    intent: Intent
    track: Track | None = None
    """The one whose speeds it keeps to."""
    along: float = 0.0
    """Metres along the line of its intent."""
    clock: float = 0.0
    """Its track's."""
    replaying: bool = False
    """Whether it is where it was recorded at this time."""
    on_track: bool = False
    """Whether its line is its track's."""
    present: bool = True
    turning: float = 0.0
    """Radians a second."""
    climb: float = 0.0
    spin: Array | None = None
    """[3] as physics has it."""
    travelled: float = 0.0
    command: Command = _COASTING
    physical: bool = False
    hit: bool = False
    history: list[tuple[Array | None, float]] = field(default_factory=list)
    """At each glance: its pose, or None while it is not there, and its `shape_time`."""

    @cached_property
    def name(self) -> str:
        return self.player.actor.name

    @cached_property
    def chassis(self) -> Chassis:
        body, length = self.player.bodywork, self.player.size[0]
        return Chassis(
            *(
                np.multiply(body.axles, length / body.length).tolist()
                if body
                else (0.3 * length, -0.3 * length)
            )
        )

    @property
    def place(self) -> complex:
        return complex(self.pose[0, 3], self.pose[1, 3])

    @property
    def heading(self) -> complex:
        return unit(complex(self.pose[0, 0], self.pose[1, 0]))

    @property
    def speed(self) -> float:
        """m/s. What physics moves may roll backward."""
        return (
            (self.velocity / self.heading).real
            if self.physical and self.player.wheeled
            else abs(self.velocity)
        )

    @property
    def twist(self) -> Array:
        """See `Placed.twist`."""
        x, y, z = (0.0, 0.0, self.turning) if self.spin is None else self.spin.tolist()
        twist = np.array([[0, -z, y, 0], [z, 0, -x, 0], [-y, x, 0, 0], [0, 0, 0, 0]], float)
        twist[:3, 3] = (self.velocity.real, self.velocity.imag, self.climb) - twist[:3, :3] @ self.pose[:3, 3]
        return twist

    @property
    def shape_time(self) -> float:
        """Which of its keyed shapes it has."""
        player = self.player
        if not len(player.shape_times):
            return 0.0
        if self.physical and self.history:
            return self.history[-1][1]
        as_recorded = self.on_track and self.track and self.clock <= self.track.span[1]
        if as_recorded or not player.gait:
            return player.shape_time(self.clock)
        return player.shape_time(player.gait.time(self.travelled, self.speed > STANDING))

    def reach(self, way: complex) -> tuple[float, float]:
        """Metres from its middle to the ends of its box, along a direction and across it."""
        turn, half = self.heading / way, self.player.half
        cosine, sine = abs(turn.real), abs(turn.imag)
        return cosine * half.real + sine * half.imag, sine * half.real + cosine * half.imag

    def is_astray(self, time_s: float) -> bool:
        """Whether it is anywhere but where the recording had it."""
        if self.replaying or not self.track:
            return not self.replaying
        recorded = complex(np.interp(time_s, self.track.times, self.track.places))
        return time_s > self.track.span[1] or abs(self.place - recorded) > _ASTRAY

    def take(self, line: Line) -> None:
        """Go along another line, from where it is."""
        self.intent.line, self.along = line, line.locate(self.place, 0.0)[0]
        self.intent.speeds, self.intent.stop = None, math.inf
        self.replaying = self.on_track = False

    def advance(self, ground: Ground) -> None:
        """By one glance, without physics."""
        track, before = self.track, self.pose
        if self.replaying and track:
            self.clock += GLANCE
            if track.still:
                return
            self.along, self.pose, self.velocity = (
                track.distance(self.clock),
                track.pose(self.clock),
                track.velocity(self.clock),
            )
        else:
            speed = max(self.speed + self.command.acceleration * GLANCE, 0.0)
            self.along += (self.speed + speed) / 2 * GLANCE
            self.velocity = speed * complex(self.intent.line.tangent(self.along))
            if self.on_track and track and not track.parked:
                self.pose = track.pose(track.clock_at(self.along))
            else:
                self._walk(ground, speed)
        self.turning = cmath.phase(self.heading / complex(before[0, 0], before[1, 0])) / GLANCE
        self.climb = (self.pose[2, 3] - before[2, 3]) / GLANCE
        self._moved(before)

    def carried(self, pose: Array, velocity: Array, spin: Array) -> None:
        """To where physics has it after a glance. `velocity` [3] is its origin's."""
        before, self.pose, self.spin = self.pose, pose, spin
        self.velocity, self.climb, self.turning = (
            complex(velocity[0], velocity[1]),
            float(velocity[2]),
            float(spin[2]),
        )
        self.along = self.intent.line.locate(self.place, self.along)[0]
        self._moved(before)

    def _moved(self, before: Array) -> None:
        self.travelled += abs(self.place - complex(before[0, 3], before[1, 3]))
        if self.track and not self.replaying:
            self.clock = self.track.next_clock(
                self.clock, GLANCE, self.along if self.on_track else self.travelled
            )

    def _walk(self, ground: Ground, speed: float) -> None:
        turn = cmath.phase(complex(self.intent.line.tangent(self.along)) / self.heading) * (speed > 0)
        old, new = self.place, complex(self.intent.line.at(self.along))
        self.pose = turned(self.pose, min(max(turn, -_TURNING * GLANCE), _TURNING * GLANCE))
        self.pose[:2, 3] = new.real, new.imag
        heights = ground.heights(np.array([(old.real, old.imag), (new.real, new.imag)]))
        self.pose[2, 3] += (heights[1] - heights[0]) * (heights.min() > NOWHERE / 2)
