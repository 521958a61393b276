"""Actors as boxes in the world, and in a picture."""

from dataclasses import dataclass

import numpy as np
from pxr import Usd

from real2sim.render.interface import NEAR_PLANE
from real2sim.scene.cameras import View
from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.poses import split_pose, transform_points
from real2sim.stage.actors import StageActor
from real2sim.stage.schema import DENTS_API, authored, has_api
from real2sim.stage.space import twist_of
from real2sim.support.arrays import Array

_STRAYS = 0.005
"""The share of an actor's Gaussians that may lie beyond each face of its box."""
_LATTICE = (np.indices((12, 8, 8)).reshape(3, -1).T + 0.5) / (12, 8, 8) - (0.5, 0.5, 0)
_LEAST_SIDE = 0.01

Bounds = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Box:
    """An actor at one instant."""

    actor: str
    instance: int
    """Its number in instance images and sweeps. It is the same in every frame, so it identifies the track."""
    label: str
    world_from_box: Array
    """[4, 4] rigid, with x forward, z up, and its origin in the middle of the box's bottom."""
    size: tuple[float, float, float]
    """Length, width and height in metres. A face moves with the side of the actor that is crushed."""
    velocity: Array
    """[3] m/s in the world, of the box's centre."""
    spin: Array
    """[3] radians a second, about the world's axes."""

    def corners(self) -> Array:
        """[8, 3] in the world. The bits of an index stand for front (4), left (2) and top (1)."""
        return transform_points(self.world_from_box, BOX_CORNERS * self.size)


@dataclass(frozen=True, eq=False)
class ImageBox:
    """An actor in one picture. Bounds are left, top, right and bottom, where the last two are past it."""

    box: Box
    visible: Bounds | None
    """Of its pixels in the instance image, or None if it is wholly hidden."""
    full: Bounds
    """Of those that it would have if nothing stood in front of it."""
    pixels: int
    """How many are visible."""
    occlusion: float
    """The share of its pixels that is hidden."""
    truncation: float
    """The share of its box that is outside the picture."""


def box_of(actor: StageActor, time_s: float) -> Box | None:
    """None while it is not there."""
    pose = actor.world_from_body(time_s)
    if not (actor.visible(time_s) and np.linalg.det(pose)):
        return None
    bounds = BOX_CORNERS[[0, -1]] * actor.size + _crush(actor, time_s)
    if not all(actor.size):
        bounds = _bounds(actor.splats[0].gaussians(time_s).means)
    world_from_box, solid_from_body = split_pose(pose)
    corners = np.where(BOX_CORNERS > 0, bounds[1], bounds[0]) @ solid_from_body.T
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre = transform_points(world_from_box, (low + high) / 2)
    world_from_box[:3, 3] = centre - world_from_box[:3, 2] * (high - low)[2] / 2
    length, width, height = (high - low).clip(min=_LEAST_SIDE).tolist()
    twist = twist_of(actor.body, time_s)
    spin = (twist - twist.T)[(2, 0, 1), (1, 2, 0)] / 2
    velocity = transform_points(twist, centre)
    return Box(
        actor.name, actor.instance, actor.label, world_from_box, (length, width, height), velocity, spin
    )


def share_in_view(box: Box, view: View) -> float:
    lens = view.lens
    points = transform_points(np.linalg.inv(view.world_from_camera) @ box.world_from_box, _LATTICE * box.size)
    positions = lens.project(points[lens.depths(points) > NEAR_PLANE])
    return int(((positions >= 0) & (positions <= (lens.width, lens.height))).all(axis=1).sum()) / len(points)


def _crush(actor: StageActor, time_s: float) -> Array | float:
    """[2, 3] how far each face has moved since a simulation began to deform it."""
    if not has_api(actor.body, DENTS_API) or len(actor.splats) != 1:
        return 0.0
    reader = actor.splats[0]
    whole = np.array(authored(reader.prim, "positions", (), Usd.TimeCode.EarliestTime())).reshape(-1, 3)
    return _bounds(reader.gaussians(time_s).means) - _bounds(whole) if len(whole) else 0.0


def _bounds(points: Array) -> Array:
    return np.quantile(points, (_STRAYS, 1 - _STRAYS), axis=0) if len(points) else np.zeros((2, 3))
