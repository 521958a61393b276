"""An actor's recorded way, by time and by distance, carried on past the end of its track."""

import cmath
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.ground import NOWHERE, Ground
from real2sim.scene.lines import Line, as_xy, in_plan, lengths_along
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.roadmap import RoadMap
from real2sim.support.arrays import Array

STANDING = 0.3
"""m/s."""

_LEAST_TRIP, _WALKING = 2.0, 0.6
"""Metres by which the box of something parked wanders at most, and m/s on average."""
_SMOOTHING = 0.25
"""Seconds before and after an instant over which a speed is measured."""
_CARRIED, _FOR_EVER = np.arange(1.0, 41.0), 1e4
"""Metres past its end for which a track is laid on the ground, and seconds that it then goes straight."""
_ON_A_LANE = 2.0
_SLACK = 0.5


@dataclass(frozen=True, eq=False)
class Track:
    """T poses. Its own `clock` is the scene's, until something holds it up."""

    times: Array
    poses: Array
    """[T, 4, 4], with any scale."""
    span: tuple[float, float]
    """The first and the last time at which it was recorded."""

    @classmethod
    def of(cls, path: Trajectory) -> "Track":
        return cls(path.times, path.world_from_body, (float(path.times[0]), float(path.times[-1])))

    @cached_property
    def places(self) -> Array:
        return in_plan(self.poses[:, :3, 3])

    @cached_property
    def parked(self) -> bool:
        trip = np.abs(self.places - self.places[0]).max()
        return bool(trip <= min(_LEAST_TRIP, max(_WALKING * (self.span[1] - self.span[0]), 0.1)))

    @cached_property
    def still(self) -> bool:
        return bool(np.ptp(self.poses, axis=0).max() < 1e-6)

    @cached_property
    def velocities(self) -> Array:
        """[T] complex."""
        if self.parked:
            return np.zeros(len(self.times), complex)
        before, after = (
            np.clip(self.times + step, *self.times[[0, -1]]) for step in (-_SMOOTHING, _SMOOTHING)
        )
        return (np.interp(after, self.times, self.places) - np.interp(before, self.times, self.places)) / (
            after - before
        )

    @cached_property
    def line(self) -> Line:
        """Where it goes. One that is parked would go straight ahead."""
        if self.parked:
            return Line(self.places[0] + np.array([0, 1]) * cmath.exp(1j * self._parts[0][0]))
        return Line(self.places[self._milestones[self.times[self._milestones] < _FOR_EVER]], smoothing=1.0)

    @cached_property
    def distances(self) -> Array:
        """[T] metres along `line`. They never fall."""
        if self.parked:
            return np.zeros(len(self.times))
        rows = self._milestones
        before = rows[np.searchsorted(rows, np.arange(len(self.times)), "right") - 1]
        passed = np.interp(before, rows, lengths_along(self.places[rows]))
        return np.maximum.accumulate(passed + np.abs(self.places - self.places[before]))

    def velocity(self, clock: float) -> complex:
        return complex(np.interp(clock, self.times, self.velocities))

    def distance(self, clock: float) -> float:
        return float(np.interp(clock, self.times, self.distances))

    def clock_at(self, distance: float) -> float:
        """The last time at which it had gone no further."""
        return float(np.interp(distance, self.distances, self.times))

    def next_clock(self, clock: float, seconds: float, distance: float) -> float:
        """It keeps to the place that has been reached, but waits there for as long as the recording did."""
        behind, ahead = self.clock_at(distance - _SLACK), self.clock_at(distance + _SLACK)
        return min(max(clock + seconds, behind if distance > _SLACK else clock), max(ahead, clock))

    def pose(self, clock: float) -> Array:
        if self.still:
            return self.poses[0]
        row = min(max(int(self.times.searchsorted(clock)), 1), len(self.times) - 1)
        share = min(max((clock - self.times[row - 1]) / (self.times[row] - self.times[row - 1]), 0.0), 1.0)
        heading, rest = (each[row - 1] + share * (each[row] - each[row - 1]) for each in self._parts)
        return turned(rest, heading)

    def carried_on(self, road: RoadMap, ground: Ground) -> "Track":
        """At its last speed, along a lane if it is on one. One that had stopped stays."""
        if (speed := abs(velocity := self.velocities[-1])) < STANDING:
            return self
        places = _way_on(road, self.places[-1], velocity / speed)
        yaws = np.angle(np.gradient(np.append(self.places[-1], places))[1:] / velocity)
        poses = rigid(Rotation.from_euler("z", yaws[:, None])) @ self.poses[-1]
        poses[:, :2, 3], poses[:, 2, 3] = as_xy(places), self.poses[-1, 2, 3]
        heights = ground.heights(as_xy(np.append(self.places[-1], places)))
        if heights.min() > NOWHERE / 2:
            poses[:, 2, 3] += heights[1:] - heights[0]
        far = poses[-1].copy()
        far[:3, 3] += (poses[-1] - poses[-2])[:3, 3] * speed * _FOR_EVER
        times = self.times[-1] + _CARRIED / speed
        return Track(
            np.concatenate([self.times, times, times[-1:] + _FOR_EVER]),
            np.concatenate([self.poses, poses, [far]]),
            self.span,
        )

    @cached_property
    def _milestones(self) -> Array:
        """Rows a metre or more apart, so that the jitter of a box that stands adds no distance."""
        rows, places = [0], self.places.tolist()
        for row, place in enumerate(places):
            if abs(place - places[rows[-1]]) >= 1:
                rows.append(row)
        last = len(places) - 1 if len(rows) > 1 else int(np.abs(self.places - places[0]).argmax())
        return np.array([*rows[: max(len(rows) - 1, 1)], last] if self.times[-1] < _FOR_EVER else rows)

    @cached_property
    def _parts(self) -> tuple[Array, Array]:
        """Headings [T], and the poses [T, 4, 4] less those. Each can be interpolated on its own."""
        headings, rest = np.unwrap(np.angle(in_plan(self.poses[:, :3, 0]))), self.poses.copy()
        rest[:, :3, :3] = Rotation.from_euler("z", -headings[:, None]).as_matrix() @ rest[:, :3, :3]
        return headings, rest


def turned(pose: Array, radians: float) -> Array:
    """About the vertical through its own origin."""
    result, turn = pose.copy(), (pose[0, :3] + 1j * pose[1, :3]) * cmath.exp(1j * radians)
    result[0, :3], result[1, :3] = turn.real, turn.imag
    return result


def _way_on(road: RoadMap, place: complex, direction: complex) -> Array:
    """Its places at each of `_CARRIED`."""
    found = []
    for lane in (road.route, *road.lanes):
        along, left = lane.locate(place)
        if (
            0 <= along <= lane.length
            and abs(left) < _ON_A_LANE
            and (lane.tangent(along) / direction).real > 0.9
        ):
            found.append((abs(left), lane.at(along + _CARRIED, left)))
    return min(found, key=lambda each: each[0])[1] if found else place + direction * _CARRIED
