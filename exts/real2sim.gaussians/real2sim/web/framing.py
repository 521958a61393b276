"""Where a camera that orbits should stand."""

import math
from dataclasses import dataclass, field

import numpy as np

from real2sim.scene.cameras import View
from real2sim.scene.poses import transform_points
from real2sim.stage.actors import StageActor
from real2sim.stage.read import SceneStage
from real2sim.stage.space import world_from_prim
from real2sim.support.arrays import Array

FIELD_OF_VIEW = math.radians(45)
"""From top to bottom."""
_RISE, _AHEAD = 0.9, 14.0
"""Metres: how far above a recorded camera the eye is, and how far ahead of it the pivot is."""
_LEAST_DIP, _MORE_ROAD = math.radians(5), math.radians(13)
_SAMPLES = 20_000
_LEAST_RIG = 2.2
"""Metres, which hold the vehicle too."""


@dataclass(frozen=True, eq=False)
class Orbit:
    eye: Array
    pivot: Array
    field_of_view: float = FIELD_OF_VIEW
    up: Array = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))


def overview(scene: SceneStage, time_s: float) -> Orbit:
    """Just above the recorded path, since a scene is sharp only near it. With no camera, all the splats."""
    if cameras := scene.trained_camera_names or scene.camera_names:
        return _over(scene.view(cameras[0], time_s))
    points = [
        transform_points(part.world_from_local, part.gaussians.means[:: len(part.gaussians) // _SAMPLES + 1])
        for part in scene.snapshot(time_s).without_shadows().parts
    ]
    # Captures are surrounded by strays, which the percentiles leave out.
    low, high = np.percentile(np.concatenate(points or [np.zeros((1, 3))]), (3, 97), axis=0)
    return _around((low + high) / 2, 0.65 * float(np.linalg.norm(high - low)), np.array([0.8, -0.45, 0.4]))


def close_up(actor: StageActor, time_s: float, eye: Array) -> Orbit:
    """The actor, from the side on which `eye` is."""
    world_from_body = actor.world_from_body(time_s)
    centre = transform_points(world_from_body, np.array([0, 0, actor.size[2] / 2]))
    diagonal = float(np.linalg.norm(world_from_body[:3, :3] @ actor.size))
    return _around(centre, 0.7 * diagonal, eye - centre)


def behind_the_rig(scene: SceneStage, time_s: float) -> Orbit:
    """From low over its left shoulder, so as to stay near the recorded path."""
    places = np.array([world_from_prim(prim, time_s)[:3, 3] for prim in scene.sensor_prims])
    centre = (places.min(axis=0) + places.max(axis=0)) / 2
    radius = max(float(np.linalg.norm(places - centre, axis=1).max()), _LEAST_RIG) + 0.6
    return _around(centre, radius, scene.world_from_ego(time_s)[:3, :3] @ (-0.85, 0.35, 0.38))


def _over(recorded: View) -> Orbit:
    """Its top edge is no higher than the recorded one, above which nothing was seen."""
    lens, (_, down, forward, eye) = recorded.lens, recorded.world_from_camera[:3].T
    above, below = math.atan(lens.cy / lens.fy), math.atan((lens.height - lens.cy) / lens.fy)
    field_of_view = min(FIELD_OF_VIEW, above + below + _MORE_ROAD)
    dip = max(_LEAST_DIP, field_of_view / 2 - above + _RISE / (2 * _AHEAD))
    eye = eye + np.array([0, 0, _RISE])
    return Orbit(eye, eye + _AHEAD * (forward + math.tan(dip) * down), field_of_view)


def _around(centre: Array, radius: float, toward_eye: Array) -> Orbit:
    distance = max(radius / math.sin(FIELD_OF_VIEW / 2), 1.0)
    return Orbit(centre + distance * toward_eye / max(float(np.linalg.norm(toward_eye)), 1e-9), centre)
