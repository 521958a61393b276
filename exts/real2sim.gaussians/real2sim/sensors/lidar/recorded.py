"""The rays that a log's LiDAR fired, with what came back along each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from real2sim.logs.model import DriveLog, LogLidar
from real2sim.logs.sweeps import own_frame_sweep
from real2sim.scene.beams import BeamRays
from real2sim.sensors.lidar.beam_finding import blind_arcs, find_beams, rings_of
from real2sim.support.arrays import Array

_SAMPLED_SWEEPS = 8
_OWN_VEHICLE = 2.0
"""Metres. Nearer returns are from the vehicle itself."""


@dataclass(frozen=True, eq=False)
class RecordedSweep:
    rays: BeamRays
    """Their delays count from the frame's time."""
    ranges: Array
    """[R] metres, and 0 where nothing came back."""
    intensities: Array


class RecordedLidar:
    def __init__(self, log: DriveLog, lidar: LogLidar, frames: Sequence[int]) -> None:
        """Only the sweeps of `frames` are ever read."""
        self._log, self._lidar = log, lidar
        self.frames = [frame for frame in frames if frame in lidar.sweeps]
        some = self.frames[:: max(1, -(-len(self.frames) // _SAMPLED_SWEEPS))]
        sweeps = [own_frame_sweep(log, lidar, frame) for frame in some]
        clouds = [points[np.linalg.norm(points[:, :3], axis=1) > _OWN_VEHICLE, :3] for points in sweeps]
        turn = lidar.turn_seconds or next((_turn_seconds(points) for points in sweeps if len(points)), 0.0)
        self.beams, self.has_rings = find_beams(clouds, turn)
        """Without rings, the rays that were dropped cannot be told."""
        if self.has_rings:
            self.beams = replace(self.beams, blind=blind_arcs(clouds, self.beams, lidar.ego_from_lidar))
        self.returns = max(map(len, clouds), default=0)
        """About, in one sweep."""

    def sweep(self, frame: int) -> RecordedSweep:
        """Its returns in the log's order, then the rays that were dropped."""
        points = own_frame_sweep(self._log, self._lidar, frame)
        points = points[np.linalg.norm(points[:, :3], axis=1) > 0.1]
        rings, azimuths = rings_of(points, self.beams), np.arctan2(points[:, 1], points[:, 0])
        origins = self.beams.origins(rings)
        ranges = np.linalg.norm(points[:, :3] - origins, axis=1)
        delays = points[:, 4] + (self._lidar.sweeps[frame].time - self._log.frame_times[frame])
        real = BeamRays(origins, (points[:, :3] - origins) / ranges[:, None], delays, rings)
        real, kept = real.select(ranges > _OWN_VEHICLE), ranges > _OWN_VEHICLE
        if not (self.has_rings and len(points)):
            return RecordedSweep(real, ranges[kept], points[kept, 3])
        gap_rings, gap_azimuths = self._gaps(rings, azimuths)
        lost, order = self.beams.rays_at(gap_rings, gap_azimuths), np.argsort(azimuths)
        nearest = order[np.searchsorted(azimuths[order], gap_azimuths).clip(max=len(order) - 1)]
        rays = BeamRays(
            np.concatenate([real.origins, lost.origins]),
            np.concatenate([real.directions, lost.directions]),
            np.concatenate([real.delays, delays[nearest]]),
            np.concatenate([real.rings, lost.rings]),
        )
        return RecordedSweep(rays, *np.pad([ranges[kept], points[kept, 3]], ((0, 0), (0, len(gap_rings)))))

    def _gaps(self, rings: Array, azimuths: Array) -> tuple[Array, Array]:
        """The rings and azimuths of the firings that would fit between the returns."""
        step, (first, last) = 2 * np.pi / self.beams.steps, np.radians(self.beams.azimuths)
        lap, width = 4 * np.pi, last - first
        turned = ((azimuths - first + step) % (2 * np.pi) - step).clip(0, width)
        ends = lap * np.arange(len(self.beams.elevations))[:, None] + (-step / 2, width + step / 2)
        places = np.sort(np.concatenate([lap * rings + turned, ends.ravel()]))
        spans = np.diff(places)
        # From the end of one ring to the start of the next, nothing is missing.
        counts = (np.rint(spans / step).astype(int) - 1).clip(min=0) * ~np.isin(places[:-1], ends[:, 1])
        gap = np.repeat(np.arange(len(spans)), counts)
        nth = np.arange(len(gap)) - (np.cumsum(counts) - counts)[gap] + 1
        missing = places[gap] + spans[gap] * nth / (counts[gap] + 1)
        return (missing // lap).astype(int), (missing % lap + first + np.pi) % (2 * np.pi) - np.pi


def _turn_seconds(points: Array) -> float:
    """From the points' own times."""
    azimuths = np.arctan2(points[:, 1], points[:, 0])
    order, lag = np.argsort(azimuths), max(1, len(points) // 16)
    turns, delays = (values[order[lag:]] - values[order[:-lag]] for values in (azimuths, points[:, 4]))
    rates = delays[turns > 0] / turns[turns > 0]
    return round(float(np.clip(2 * np.pi * np.median(rates), -1, 1)), 4) if len(rates) else 0.0
