"""From a recording to one vehicle's bodywork: its shape, and then where its windows and wheels are."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.reconstruct.motion import Motion
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.vehicles.outlines import outline_rays
from real2sim.reconstruct.vehicles.skin import Skin
from real2sim.reconstruct.vehicles.views import Look, sight
from real2sim.scene.model import Mesh
from real2sim.scene.poses import rigid, transform_points
from real2sim.scene.road import RoadPlanes, ground_under
from real2sim.scene.vehicles.bodywork import Bodywork, Style, styles_of
from real2sim.scene.vehicles.fitting import Clues, Fit, fit_bodywork, likely_shapes
from real2sim.scene.vehicles.mesh import body_mesh
from real2sim.scene.vehicles.parts import Part, part_shares
from real2sim.support.arrays import Array

_BOX_MARGIN = 0.3
_ABOVE_ROAD = 0.22
_MAX_FLOAT, _MAX_TILT = 0.4, 0.12
"""Metres and radians between a box and the road, past which it is the road that is wrong."""
_VOXEL = 0.07
_MOST_RETURNS, _FEW_RETURNS = 800, 350
_OUTLINES = 3
_RIVAL_COST = 6.0
"""Shapes whose fit to the returns is this near the best are tried on the outlines too."""
_LAYOUT_STEP = 0.08
_SQUARE = 0.45
_LAYOUT_GAIN, _GLAZING_GAIN = 0.04, 0.12
"""The share of the colours' variance that a change must explain, or the usual layout stands."""


def returns_on(recording: Recording, motion: Motion, actor: int) -> Array:
    """[N, 3] every sweep's points in and around an actor's box, in its frame."""
    boxes, ego = recording.boxes[actor], motion.ego_trajectory().world_from_body
    reach = np.multiply(boxes.track.size, (0.5, 0.5, 1)) + _BOX_MARGIN
    clouds = [np.zeros((0, 3))]
    for frame, pose in zip(boxes.frames, motion.actor_trajectory(actor).world_from_body, strict=True):
        actor_from_ego, sweep = np.linalg.inv(pose) @ ego[frame], recording.sweeps[frame]
        along = sweep @ actor_from_ego[0, :3].astype(np.float32) + np.float32(actor_from_ego[0, 3])
        local = transform_points(actor_from_ego, sweep[np.abs(along) < reach[0]])
        clouds.append(local[(np.abs(local) < reach).all(axis=1)])
    return np.concatenate(clouds)


def measure(
    label: str, size: tuple[float, float, float], returns: Array, looks: list[Look], actor_from_box: Array
) -> Fit:
    """The best of the label's styles, in the actor's frame, as are `returns` and `looks` (best first)."""
    box_from_actor = np.linalg.inv(actor_from_box)
    raised = transform_points(box_from_actor, returns)
    raised = raised[raised[:, 2] > _ABOVE_ROAD]
    kept = raised[np.unique(np.floor(raised / _VOXEL) @ (1e8, 1e4, 1), return_index=True)[1]]
    clues = Clues(size, kept[:: 1 + len(kept) // _MOST_RETURNS], np.zeros((0, 2, 3)))
    few = replace(clues, returns=clues.returns[:: 1 + len(clues.returns) // _FEW_RETURNS])
    fits = [fit_bodywork(few, usual, rough=True) for usual in likely_shapes(styles_of(label), few)]
    fits.sort(key=lambda fit: fit.cost)

    mesh = body_mesh(fits[0].body, 0.2)[0]
    expected = Mesh(transform_points(actor_from_box @ fits[0].box_from_body, mesh.vertices), mesh.triangles)
    rays = [clues.rays]
    for look in looks[:_OUTLINES]:
        directions = (
            outline_rays(look, expected, transform_points(actor_from_box, kept)) @ actor_from_box[:3, :3]
        )
        rays.append(
            np.stack(np.broadcast_arrays(transform_points(box_from_actor, look.eye), directions), axis=1)
        )
    clues = replace(clues, rays=np.concatenate(rays))
    rivals = [fit.usual for fit in fits[:3] if fit.cost < fits[0].cost + _RIVAL_COST]
    best = min((fit_bodywork(clues, usual) for usual in rivals), key=lambda fit: fit.cost)
    return replace(best, box_from_body=actor_from_box @ best.box_from_body)


def standing(world_from_actors: Array, road: RoadPlanes) -> Array:
    """[4, 4] what takes an actor's frame down onto the road, in the median over its poses [T, 4, 4]."""
    poses = world_from_actors[:: 1 + len(world_from_actors) // 12]
    steps = np.array([np.linalg.inv(pose) @ ground_under(pose, road.at(pose[:2, 3])) for pose in poses])
    tilt = np.median(Rotation.from_matrix(steps[:, :3, :3]).as_rotvec(), axis=0)
    drop = np.median(steps[:, 2, 3])
    if abs(drop) > _MAX_FLOAT or np.linalg.norm(tilt) > _MAX_TILT:
        return np.eye(4)
    return rigid(Rotation.from_rotvec(tilt), (0, 0, drop))


def lay_out(body: Bodywork, looks: list[Look]) -> Bodywork:
    """Move its side windows, pillars and wheels to where its sides were seen to be dark."""
    skin = Skin.of(body, _LAYOUT_STEP)
    sides = skin.normals[:, 1] * np.sign(skin.points[:, 1]) > 0.8
    sighting = sight(body, skin.points[sides], skin.normals[sides], looks)
    rows = np.flatnonzero(sighting.weights > 0.003)
    if len(rows) < 50:
        return body
    points, colours, weights = (
        skin.points[sides][rows],
        sighting.colours[rows],
        np.sqrt(sighting.weights[rows]),
    )

    def unexplained(trial: Bodywork, shown: Array) -> float:
        """What is left of the colours' variance when each material has one colour."""
        shares = part_shares(trial, points[shown], 0.05)
        dark = shares[:, [Part.TYRES, Part.UNDERSIDE, Part.RIMS, Part.TRIM]].sum(axis=1)
        design = np.column_stack([np.ones_like(dark), dark, shares[:, Part.GLASS]]) * weights[shown, None]
        left = points[shown, 1:2] > 0  # The two sides are lit differently.
        design, wanted = np.hstack([design * left, design * ~left]), colours[shown] * weights[shown, None]
        return float(np.square(wanted - design @ np.linalg.lstsq(design, wanted)[0]).sum()) + 1e-9

    # At a slant, a small error across the vehicle looks like a large one along it.
    x, high, square = points[:, 0], points[:, 2] > body.belt - 0.2, np.abs(sighting.toward[rows, 1]) > _SQUARE
    low, steps = square & (points[:, 2] < 2.3 * body.wheel_radius), np.linspace(-1, 1, 11)
    choices = {
        "glazing": (high, np.array([0.36, 0.7, 1.0] if body.style is Style.VAN else [1.0])),
        "sill": (high, body.sill + 0.1 * steps[3::2]),
        "doors": (high & square, body.doors * (1 + 0.2 * steps)),
        "front_overhang": (low & (x > 0), body.front_overhang * (1 + 0.2 * steps)),
        "rear_overhang": (low & (x < 0), body.rear_overhang * (1 + 0.3 * steps)),
    }
    for name, (shown, values) in choices.items():
        if np.count_nonzero(shown) >= 30:
            trials = [body, *(replace(body, **{name: float(value)}) for value in values)]  # type: ignore[arg-type]
            costs = np.array([unexplained(trial, shown) for trial in trials])
            costs[0] *= 1 - (_GLAZING_GAIN if name == "glazing" else _LAYOUT_GAIN)
            body = trials[costs.argmin()]
    return body
