"""A box out of a scene's background, as an actor that stands where it was."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pxr import Usd
from scipy.spatial.transform import Rotation

from real2sim.assets.boxes import fit_box
from real2sim.assets.package import boxed_actor
from real2sim.assets.transforming import mapped, upright_from
from real2sim.scene.cameras import Exposure
from real2sim.scene.gaussians import joined
from real2sim.scene.lenses import Lens
from real2sim.scene.model import Actor
from real2sim.scene.poses import Trajectory, looking_at, rigid, transform_points
from real2sim.scene.rigs import RigCamera
from real2sim.stage.exporting import add_actor, add_camera
from real2sim.stage.layers import editable_prim
from real2sim.stage.read import SceneStage
from real2sim.stage.space import world_from_prim, world_from_stage
from real2sim.stage.splats import define_splats
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_LENS = Lens(1280, 720, 1000.0, 1000.0, 640.0, 360.0)
_GLANCE = Rotation.from_euler("ZY", (-140, 20), degrees=True)
"""The camera looks at the actor from ahead, from its left and from above."""
_DISTANCE = 1.6
"""In diagonals of the actor's box."""


def unit_box(numbers: Sequence[float], up: str, where: object) -> Array:
    """[4, 4] to the cube from -1 to 1, from two opposite corners and any degrees of turn about `up`."""
    if len(numbers) not in (6, 7) or not np.isfinite(numbers).all():
        raise InputError(f"{where}: a box is two corners and, if it is turned, degrees: six or seven numbers")
    first, second = np.reshape(numbers[:6], (2, 3))
    if (first == second).any():
        raise InputError(f"{where}: the box is flat: its corners must differ along x, y and z")
    axis = upright_from(up).inv().apply((0, 0, 1))
    turn = Rotation.from_rotvec(axis * sum(numbers[6:]), degrees=True)
    return np.linalg.inv(rigid(turn, (first + second) / 2) @ np.diag([*(second - first) / 2, 1]))


def cut_actor(stage: Usd.Stage, unit_from_stage: Array, label: str | None, name: str, where: object) -> None:
    """Change `stage`, which has one layer. One without a camera gains one that looks at the actor."""
    scene = SceneStage(stage)
    unit_from_world = unit_from_stage @ np.linalg.inv(world_from_stage(stage))
    pieces, pixel_angles = [], (0.0, 0.0)
    for path, part in scene.background_by_prim().items():
        places = transform_points(unit_from_world @ part.world_from_local, part.gaussians.means)
        inside: Array = np.abs(places).max(axis=1) <= 1
        if not inside.any():
            continue
        pieces.append(mapped(part.gaussians.select(inside), part.world_from_local))
        prim, pixel_angles = editable_prim(stage, path), part.pixel_angles
        if inside.all():
            prim.SetActive(False)
        else:
            define_splats(stage, path, part.gaussians.select(~inside), pixel_angles)
    if not pieces:
        raise InputError(
            f"{where}: the box holds none of its background's Gaussians; inspect gives its bounds"
        )
    gaussians = joined(pieces)
    box = fit_box(gaussians, Rotation.identity())
    actor = boxed_actor(gaussians, Rotation.identity(), box, label, name)
    standing = Trajectory(np.zeros(1), rigid(box.heading, box.heading.apply(box.foot))[None])
    add_actor(scene, actor := replace(actor, trajectory=standing), name, pixel_angles)
    if not scene.camera_names:
        _look_at(scene.actors[-1].prim.GetParent().GetParent(), actor)


def _look_at(home: Usd.Prim, actor: Actor) -> None:
    distance = _DISTANCE * float(np.linalg.norm(actor.size))
    body_from_camera = looking_at((0, 0, actor.size[2] / 2), _GLANCE, distance)
    home_from_world = np.linalg.inv(world_from_prim(home, 0.0))
    pose = home_from_world @ actor.trajectory.world_from_body[0] @ body_from_camera
    add_camera(home, RigCamera("camera", _LENS, pose, (Exposure(),), trained=False))
