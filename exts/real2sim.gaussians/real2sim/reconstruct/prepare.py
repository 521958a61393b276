"""From a recording to the model that training starts with."""

import logging

import numpy as np

from real2sim.reconstruct.bundle import adjust_bundle
from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.features import track_features
from real2sim.reconstruct.model import Model, begin, rules_of
from real2sim.reconstruct.motion import Motion
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.seeds import sow
from real2sim.reconstruct.sky import paint_sky
from real2sim.scene.poses import transform_points
from real2sim.scene.road import fit_road
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress

PHASE = "Preparing"

_log = logging.getLogger(__name__)


def prepare(
    recording: Recording,
    evidence: list[Evidence],
    *,
    degree: int,
    budget: int | None,
    device: str,
    seed: int,
    progress: Progress,
) -> Model:
    features = track_features(recording, evidence)
    progress(PHASE, 0.5)
    adjustment = adjust_bundle(recording, features)
    _log.info("Reprojection error fell from %.2f to %.2f px", adjustment.error_before, adjustment.error_after)
    motion = Motion(recording, adjustment.ego)
    progress(PHASE, 0.6)

    ego = motion.adjusted_ego
    points = np.concatenate(
        [transform_points(ego[frame], sweep[::3]) for frame, sweep in recording.sweeps.items()]
    )
    road = fit_road(points, ego[:, :3, 3], seed)
    seeds = sow(recording, evidence, motion, road, seed)
    if not any(map(len, (seeds.background, seeds.road, *seeds.actors))):
        raise InputError(f"{recording.log.path}: the selected images show only sky, and no LiDAR return")
    progress(PHASE, 0.9)
    sky = paint_sky(recording, evidence, motion)
    return begin(seeds, rules_of(recording, motion, degree), sky, motion, road.mesh(points), budget, device)
