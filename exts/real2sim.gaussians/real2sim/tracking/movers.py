"""The things that move: each is followed, gathered into one shape, and boxed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from real2sim.logs.model import Track
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.vehicles.bodywork import is_vehicle
from real2sim.support.arrays import Array
from real2sim.tracking.boxing import Box, extents, level_poses, moving_box, squaring_turn, turned
from real2sim.tracking.following import Sighting, align, follow, moving_groups, plainness
from real2sim.tracking.grouping import thinned
from real2sim.tracking.scans import Scan

_LEAST_SIGHTINGS = 4
_LEAST_TRAVEL, _LEAST_SPEED, _BRIEF_TRAVEL = 1.2, 0.9, 0.35
"""It must go the first metres; or if it is seen too briefly for that, at this speed and the last metres."""
_LEAST_FLEETING = 0.4
"""The share of its returns that were seen through, while it moves."""
_SQUARE, _SHARPER = 0.2, 0.8
"""Carried along with it, its returns cover at most this share of the squares that they do as they lie."""
_MOVING = 0.7
"""The m/s from which travel gives a heading."""
_HEADING_SECONDS = 0.35
_SLIP = np.radians(np.arange(-10, 10.1, 0.5))
"""How far a vehicle may point from the way that the followed point goes."""
_FINE = 0.15
_BODY_GAP, _LONGEST_UNSEEN = 1.2, 10.0
"""Metres between two parts of one vehicle, and by which it may be longer than what was followed."""
_MARGIN = 0.3


def find_movers(scans: Sequence[Scan]) -> list[Track]:
    """Without ids, and level in the steady world. The plainest go first, and claim their returns."""
    groups = [list(moving_groups(scan)) for scan in scans]
    seeds = [(index, rows) for index, each in enumerate(groups) for rows in each]
    seeds.sort(key=lambda seed: plainness(scans[seed[0]], seed[1]), reverse=True)
    tried = {scan: np.zeros(len(scan.points), bool) for scan in scans}
    tracks = []
    for index, rows in seeds:
        scan = scans[index]
        if (scan.free[rows] & ~tried[scan][rows]).mean() < 0.6:
            continue
        sightings = follow(scans, index, rows[scan.free[rows]], groups)
        for sighting in sightings:
            tried[sighting.scan][sighting.rows] = True
        if len(sightings) >= min(_LEAST_SIGHTINGS, max(2, len(scans))) and _really_moves(sightings):
            tracks.append(_boxed(sightings, scans))
    return tracks


class _Course:
    """The places of sightings, and the velocities and headings that follow from them."""

    def __init__(self, sightings: Sequence[Sighting]) -> None:
        self.sightings = sightings
        self.times = np.array([sighting.scan.time for sighting in sightings])
        self.places = np.array([sighting.place for sighting in sightings])
        ends = np.add.outer((-_HEADING_SECONDS, _HEADING_SECONDS), self.times).clip(*self.times[[0, -1]])
        before, after = np.interp(ends, self.times, self.places @ (1, 1j))
        travel = (after - before) / (ends[1] - ends[0])
        self.velocities, self.speeds = np.column_stack([travel.real, travel.imag]), np.abs(travel)
        self.moving = self.speeds >= min(max(_MOVING, 0.15 * self.speeds.max()), self.speeds.max())
        # A vehicle that reverses does not turn round, and goes forward for most of its way.
        angles = np.unwrap(np.angle(travel[self.moving]), period=np.pi)
        angles += np.pi * ((travel[self.moving] * np.exp(-1j * angles)).real.sum() < 0)
        self.headings = np.interp(self.times, self.times[self.moving], angles)

    def local(self, index: int, rows: Array | None = None) -> Array:
        """[N, 3] a sighting's points, or other rows of its scan, about its place and along its heading."""
        sighting = self.sightings[index]
        points = sighting.scan.steadied(sighting.rows if rows is None else rows, self.velocities[index])
        return turned(points - np.append(sighting.place, 0), -self.headings[index])

    def shape(self) -> Array:
        points = np.concatenate([self.local(index) for index in range(len(self.times))])
        return points[thinned(points, 0.05)]

    def eyes(self) -> Array:
        """[E, 2] where it was seen from, in the same frame."""
        offsets = np.array([sighting.scan.horizon.eye[:2] for sighting in self.sightings]) - self.places
        return np.array([turned(*pair) for pair in zip(offsets, -self.headings, strict=True)])


def _really_moves(sightings: Sequence[Sighting]) -> bool:
    """The edge of a shadow slides along a wall, but is never seen through. Foliage is, but goes nowhere."""
    course = _Course(sightings)
    travel = np.linalg.norm(np.ptp(course.places, axis=0))
    if travel < np.clip(_LEAST_SPEED * np.ptp(course.times), _BRIEF_TRAVEL, _LEAST_TRAVEL):
        return False
    fleeting = np.array([sighting.scan.fleeting[sighting.rows].mean() for sighting in sightings])
    if course.speeds.max() < _MOVING or fleeting[course.moving].mean() < _LEAST_FLEETING:
        return False
    moving = np.flatnonzero(course.moving).tolist()
    as_seen = np.concatenate([sightings[index].scan.points[sightings[index].rows] for index in moving])
    carried = np.concatenate([course.local(index) for index in moving])
    return _footprint(carried) < _SHARPER * _footprint(as_seen)


def _footprint(points: Array) -> int:
    """The squares that they cover, on a slanted lattice, since a side along its lines would count twice."""
    return len(thinned(turned(points * (1, 1, 0), 0.5), _SQUARE))


def _boxed(sightings: Sequence[Sighting], scans: Sequence[Scan]) -> Track:
    course = _registered(_Course(sightings))
    box = _measured(course)
    if is_vehicle(box.label):
        course = _registered(_with_the_rest(course))
        course.headings += squaring_turn(course.shape()[:, :2], _SLIP)
        box = _measured(course)
    poses = level_poses(course.places, course.headings) @ rigid(translation=(*box.centre, 0))
    track = Track("", box.label, box.size, Trajectory(course.times, poses))
    _claim(track, course, scans)
    return track


def _measured(course: _Course) -> Box:
    return moving_box(course.shape(), course.eyes(), float(np.quantile(course.speeds, 0.8)))


def _registered(course: _Course) -> _Course:
    """Each sighting laid on all that were laid before, from the fullest outward, so that nothing drifts."""
    sightings = list(course.sightings)
    best = int(np.argmax([len(sighting.rows) for sighting in sightings]))
    shape = course.local(best)
    for indices in (range(best + 1, len(sightings)), range(best - 1, -1, -1)):
        shift = np.zeros(2)
        for index in indices:
            points = course.local(index)
            shift = align(points, shape, shift, _FINE)
            shape = np.concatenate([shape, points + np.append(shift, 0)])
            shape = shape[thinned(shape, 0.07)]
            place = course.places[index] - turned(shift, course.headings[index])
            sightings[index] = replace(sightings[index], place=place)
    return _Course(sightings)


def _with_the_rest(course: _Course) -> _Course:
    """A vehicle's roof or far end may be a group of its own. They lie in line with it, where nothing else
    can be that close."""
    low, high = extents(course.shape())
    reach, lanes = np.abs([low, high])[:, :2].max() + _LONGEST_UNSEEN, []
    for index, sighting in enumerate(course.sightings):
        rows = sighting.scan.free_within(sighting.place - reach, sighting.place + reach)
        x, y, z = course.local(index, rows).T
        lane = (y > low[1] - 0.1) & (y < high[1] + 0.1) & (z < high[2] + _MARGIN)
        lanes.append((rows[lane], x[lane]))
    # Only what keeps its place along the vehicle is part of it.
    steps, seen = np.unique(np.concatenate([np.unique(x // 0.3) for _, x in lanes]), return_counts=True)
    steady = np.sort([low[0], high[0], *(0.3 * steps[seen > 0.25 * len(lanes)] + 0.15)])
    parts = np.split(steady, 1 + np.flatnonzero(np.diff(steady) > _BODY_GAP))
    body = np.concatenate([part for part in parts if part[-1] >= low[0] and part[0] <= high[0]])
    return _Course(
        [
            replace(each, rows=np.union1d(each.rows, rows[(x > body[0] - 0.15) & (x < body[-1] + 0.15)]))
            for each, (rows, x) in zip(course.sightings, lanes, strict=True)
        ]
    )


def _claim(track: Track, course: _Course, scans: Sequence[Scan]) -> None:
    for sighting in course.sightings:
        sighting.scan.free[sighting.rows] = False
    half = np.array(track.size[:2]) / 2 + _MARGIN
    during = [scan for scan in scans if course.times[0] <= scan.time <= course.times[-1]]
    for scan, pose in zip(during, track.trajectory.at([scan.time for scan in during]), strict=True):
        velocity = course.velocities[np.searchsorted(course.times, scan.time)]
        rows = scan.free_within(pose[:2, 3] - half.sum() - 2, pose[:2, 3] + half.sum() + 2)
        points = scan.steadied(rows, velocity)
        inside = (np.abs((points[:, :2] - pose[:2, 3]) @ pose[:2, :2]) < half).all(axis=1)
        scan.free[rows[inside & (points[:, 2] < track.size[2] + _MARGIN)]] = False
