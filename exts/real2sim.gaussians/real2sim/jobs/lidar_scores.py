"""A scene's sweeps against its log's, along the rays that were really fired."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from real2sim.compute.threads import thread_count
from real2sim.logs.model import DriveLog, LogLidar
from real2sim.sensors.lidar.recorded import RecordedLidar
from real2sim.sensors.suite import Sensors
from real2sim.support.progress import Progress, tracked

_NEAR = 0.5


@dataclass(frozen=True)
class LidarScores:
    """Over all the scored sweeps of one LiDAR."""

    returns: int
    range_error: float
    """Metres, the median over the real returns. A ray that meets nothing is off by its whole range."""
    within_half_a_metre: float
    """The share of the real returns."""
    chamfer: float | None
    """Metres: the mean distance to the nearest point of the other sweep, averaged over both ways."""
    intensity_error: float | None
    """The root mean square, on the rays that both return. Intensities run from 0 to 1."""
    drop_accuracy: float | None
    """The share of all rays that both drop or both return. None if the log's beams cannot be told."""
    dropped: float | None
    """The share of the rays that the real one dropped: never dropping any would miss by this much."""


def score_lidar(
    sensors: Sensors, log: DriveLog, lidar: LogLidar, frames: Sequence[int], progress: Progress
) -> LidarScores | None:
    """None if it has no returns in those frames."""
    recorded, scene = RecordedLidar(log, lidar, frames), sensors.scene
    errors, chamfers, shades, agreed, fired = [np.zeros(0)], [], [np.zeros(0)], 0, 0
    for frame in tracked(recorded.frames, "Scoring the LiDAR", progress):
        real, moment = recorded.sweep(frame), sensors.at(scene.frame_times[scene.frame_numbers.index(frame)])
        firing, came_back = moment.fire(lidar.name, real.rays), real.ranges > 0
        sweep, rows = firing.without(firing.beams.is_blind(real.rays)).reported(
            moment.weather.extinction, moment.random(lidar.name)
        )
        errors.append(np.abs(firing.hits.ranges - real.ranges)[came_back])
        shades.append((sweep.intensities - real.intensities[rows])[came_back[rows]])
        fired += len(came_back)
        agreed += len(shades[-1]) + int((~came_back).sum()) - int((~came_back[rows]).sum())
        points = (real.rays.origins + real.rays.directions * real.ranges[:, None])[came_back]
        if len(points) and len(rows):
            pairs = (points, sweep.points), (sweep.points, points)
            chamfers += [
                KDTree(a, balanced_tree=False).query(b, workers=thread_count())[0].mean() for a, b in pairs
            ]
    error, shade = np.concatenate(errors), np.concatenate(shades)
    if not len(error):
        return None
    return LidarScores(
        len(error),
        float(np.median(error)),
        float(np.mean(error <= _NEAR)),
        float(np.mean(chamfers)) if chamfers else None,
        float(np.sqrt(np.mean(shade**2))) if len(shade) else None,
        agreed / fired if recorded.has_rings else None,
        1 - len(error) / fired if recorded.has_rings else None,
    )
