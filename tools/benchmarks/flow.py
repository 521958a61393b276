"""Optical flow against the truth of the built-in street.

python -m tools.benchmarks.flow SCENE LOG [--seed N] [--frames N]

LOG is the street's, with a global shutter, and SCENE is reconstructed from it. Flow runs from held-out frames
to the next, in every trained camera. The truth comes from the street's own depth, instances and motions.
"""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from scipy.spatial import KDTree

from real2sim.logs.read import read_log
from real2sim.render.interface import NEAR_PLANE
from real2sim.scene.cameras import View
from real2sim.scene.lenses import pixel_rays
from real2sim.scene.poses import transform_points
from real2sim.sensors.flow import Flow
from real2sim.sensors.suite import Sensors
from real2sim.support.arrays import Array
from real2sim.synthetic.actors import StreetActor
from real2sim.synthetic.record import FRAME_RATE, camera_view
from real2sim.synthetic.street import Street

_SKY_DEPTH = 1e7
_FINER = 3
"""Times the resolution at which occlusion is looked up."""
_HIDDEN = 0.98
"""A point is hidden by what lies at less than this share of its depth."""


def carried(actor: StreetActor, points: Array, start: float, end: float) -> Array:
    """Each point [N, 3] goes with the part that has the nearest vertex, so a walker's limbs swing."""
    before, after = (
        np.array([actor.world_from_body(time) @ part.body_from_part(time) for part in actor.parts])
        for time in (start, end)
    )
    distances = [
        KDTree(transform_points(pose, part.mesh.corners.reshape(-1, 3))).query(points)[0]
        for pose, part in zip(before, actor.parts, strict=True)
    ]
    motions = (after @ np.linalg.inv(before))[np.argmin(distances, axis=0)]
    return np.einsum("nij,nj->ni", motions[:, :3, :3], points) + motions[:, :3, 3]


def true_flow(street: Street, views: list[View], times: list[float]) -> tuple[Flow, Array]:
    """And [H, W] whether each pixel is of a moving actor."""
    lens, truth = views[0].lens, street.look(views[0], times[0])
    seen = pixel_rays(lens) * np.minimum(truth.depth, _SKY_DEPTH, dtype=float)[..., None]
    points, moving = transform_points(views[0].world_from_camera, seen), np.zeros(truth.depth.shape, bool)
    for instance, actor in enumerate(street.actors, 1):
        before, after = map(actor.world_from_body, times)
        if (pixels := truth.instances == instance).any() and not np.allclose(before, after):
            points[pixels], moving[pixels] = carried(actor, points[pixels], *times), True
    points = transform_points(np.linalg.inv(views[1].world_from_camera), points)
    positions, depths, size = lens.project(points), lens.depths(points), np.array([lens.width, lens.height])
    inside = ((positions >= 0) & (positions < size)).all(axis=-1) & (depths > NEAR_PLANE)
    x, y = (positions * _FINER).clip(0, size * _FINER - 1).astype(int).transpose(2, 0, 1)
    shown = street.look(replace(views[1], lens=lens.downscaled(1 / _FINER)), times[1]).depth[y, x]
    return Flow(positions - lens.pixel_centres(), inside & (shown > _HIDDEN * depths)), moving


def summary(errors: Array) -> dict[str, float]:
    figures = {"mean": errors.mean(), "median": np.median(errors), "share over 1 px": (errors > 1).mean()}
    return {name: round(float(figure), 3) for name, figure in figures.items()}


def main(scene: Path, log: Path, seed: int = 0, frames: int = 3) -> None:
    sensors, street = Sensors(scene), Street(seed)
    stage, rows = sensors.scene, defaultdict(list)
    numbers = [n for n in stage.held_out_frames or stage.frame_numbers if n + 1 in stage.frame_numbers]
    cameras = [camera for camera in read_log(log).cameras if camera.name in stage.trained_camera_names]
    for number in numbers[:: -(-len(numbers) // frames)]:
        times = [number / FRAME_RATE, (number + 1) / FRAME_RATE]
        moments = [sensors.at(stage.frame_times[stage.frame_numbers.index(n)]) for n in (number, number + 1)]
        for camera in cameras:
            first, second = (moment.picture(camera.name) for moment in moments)
            views = [camera_view(street, first.view.lens, camera.ego_from_camera, time) for time in times]
            (truth, moving), ours = true_flow(street, views, times), first.flow_to(second)
            images = {
                "error": np.linalg.norm(ours.vectors - truth.vectors, axis=-1),
                "length": np.linalg.norm(truth.vectors, axis=-1),
                "moving": moving,
                "visible": truth.visible,
                "called visible": ours.visible,
            }
            for name, image in images.items():
                rows[name].append(image[~first.mask])
    errors, lengths, moving, visible, called = map(np.concatenate, rows.values())
    report = {
        "all pixels": summary(errors),
        "visible pixels": summary(errors[visible]),
        "moving actors": summary(errors[moving]),
        "median length of the true flow": round(float(np.median(lengths)), 2),
        "visible agrees": round(float((visible == called).mean()), 3),
        "visible, of those called so": round(float(visible[called].mean()), 3),
        "called visible, of those that are": round(float(called[visible].mean()), 3),
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    typer.run(main)
