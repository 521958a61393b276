"""From where rays stop to the points that a LiDAR reports: drops, weather and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from real2sim.scene.beams import BeamRays, Beams
from real2sim.scene.ground import Ground
from real2sim.scene.poses import along_path
from real2sim.scene.snapshot import Placed
from real2sim.sensors.lidar.casting import DROP_POWER, DROP_RANGE, Caster, Hits
from real2sim.support.arrays import Array

_DOUBT = 0.25, 0.75
"""A ray whose chance of a drop is below the first always returns, and above the second never does."""
_RATED_INTENSITY = 0.1
"""A LiDAR's range is stated for a target this dark."""
_CLUTTER, _CLUTTER_INTENSITY = 0.3, 0.02
"""Metres of air whose extinction is the chance that it returns a ray itself, and how brightly."""
_CLUTTER_RANGE = 2.0
"""Their mean distance, in metres, beyond the least range."""
_WET_RETURN = 0.4
"""Of what a dry road sends back."""
_WET_GRAZING = 0.03, 0.15
"""The sines of the angles between which water turns a ray away, always and never."""
_ON_THE_GROUND = 0.1


@dataclass(frozen=True, eq=False)
class Sweep:
    """The N returns of one turn of a LiDAR, ring by ring. The sensor's frame has x forward and z up."""

    points: Array
    """[N, 3] float32 metres, each in the sensor's frame at its own time, as a real one reports them."""
    intensities: Array
    """[N] float32, from 0 to 1."""
    rings: Array
    """[N] uint16 indices into the beam table."""
    delays: Array
    """[N] float32 seconds after the sweep's time."""
    instances: Array
    """[N] uint16: the actor's number, as in instance images, or 0."""
    world_from_lidar: Array
    """[4, 4] at the sweep's time."""
    _path: Array
    _span: float

    def steady_points(self) -> Array:
        """[N, 3] float32 `points` in the sensor's frame at the sweep's time: its own motion is taken out."""
        travel = np.linalg.inv(self.world_from_lidar) @ self._path
        return along_path(travel, self._span, self.points, self.delays).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Firing:
    """R rays, and what each of them met."""

    beams: Beams
    rays: BeamRays
    path: Array
    """[K, 4, 4] `world_from_lidar` at `PATH_SHARES`."""
    hits: Hits
    instances: Array
    """[R]."""

    def without(self, lost: Array) -> "Firing":
        """As if the rays `lost` [R] had met nothing."""
        return replace(self, hits=replace(self.hits, ranges=self.hits.ranges * ~lost))

    def on_wet_ground(self, ground: Ground, wetness: float) -> "Firing":
        """Water mirrors most of a beam away, and all of one that grazes it."""
        pose, hits = self.path[len(self.path) // 2], self.hits
        headings = self.rays.directions @ pose[:3, :3].T
        rows = np.flatnonzero((hits.ranges > 0) & (self.instances == 0) & (headings[:, 2] < 0))
        points = pose[:3, 3] + headings[rows] * hits.ranges[rows, None]
        points[:, 2] += self.rays.origins[rows, 2]
        rows = rows[np.abs(points[:, 2] - ground.heights(points[:, :2])) < _ON_THE_GROUND]
        intensities, odds = hits.intensities.copy(), hits.odds.copy()
        intensities[rows] *= 1 - (1 - _WET_RETURN) * wetness
        lost = wetness * np.interp(-headings[rows, 2], _WET_GRAZING, (0.9, 0))
        odds[rows] += lost / (1 - lost) * (DROP_RANGE / hits.ranges[rows]) ** DROP_POWER
        return replace(self, hits=replace(hits, intensities=intensities, odds=odds))

    def reported(self, extinction: float, random: np.random.Generator) -> tuple[Sweep, Array]:
        """Its sweep, and the rays [N] that returned."""
        ranges, intensities, (near, far) = self.hits.ranges, self.hits.intensities, self.beams.reach
        luck, instances = random.random(len(ranges), np.float32), self.instances
        odds = self.hits.odds * (ranges / np.float32(DROP_RANGE)) ** DROP_POWER
        returned = (ranges > 0) & (odds < (1 + odds) * (_DOUBT[0] + (_DOUBT[1] - _DOUBT[0]) * luck))
        if extinction:
            through = np.exp(np.float32(-2 * extinction) * ranges)
            power = through * np.maximum(intensities / _RATED_INTENSITY, 1) * (1 + luck)
            returned &= power * far**2 > ranges**2
            drops = (near + random.exponential(_CLUTTER_RANGE, len(ranges))).astype(np.float32)
            clutter = random.random(len(ranges)) < _CLUTTER * extinction
            clutter &= drops < np.where(ranges > 0, ranges, far)
            ranges, instances = np.where(clutter, drops, ranges), np.where(clutter, 0, instances)
            intensities = np.where(clutter, np.float32(_CLUTTER_INTENSITY), intensities * through)
            returned |= clutter
        rows = np.flatnonzero(returned)
        fired, ranges = self.rays.packed.take(rows, axis=0), ranges[rows]
        if self.beams.noise:
            ranges = ranges + self.beams.noise * random.standard_normal(len(rows), np.float32)
        sweep = Sweep(
            fired[:, :3] + fired[:, 3:6] * ranges[:, None],
            intensities[rows],
            self.rays.rings[rows].astype(np.uint16),
            fired[:, 6].copy(),
            instances[rows].astype(np.uint16),
            self.path[len(self.path) // 2],
            self.path,
            self.rays.span,
        )
        return sweep, rows


def fired(caster: Caster, parts: Sequence[Placed], path: Array, beams: Beams, rays: BeamRays) -> Firing:
    hits = caster.cast(parts, path, rays, beams.reach)
    instances = np.array([*(part.instance for part in parts), 0], np.uint16)[hits.parts] * (hits.ranges > 0)
    return Firing(beams, rays, path, hits, instances)
