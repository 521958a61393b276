"""Optical flow, from a picture's depth and the known motion of its camera and of what it shows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from real2sim.compute.native import Library, Structs
from real2sim.compute.threads import thread_count
from real2sim.render.cpu import library
from real2sim.render.cpu.forward import _optics
from real2sim.render.shot import DRIFT_TERMS, readout_drift
from real2sim.scene.cameras import View
from real2sim.scene.lenses import pixel_rays
from real2sim.scene.poses import transform_points
from real2sim.scene.snapshot import Placed, Snapshot
from real2sim.sensors.normals import ray_planes
from real2sim.support.arrays import Array

_SKY, _FIRST_ACTOR = 1, 2
"""Among the movers, of which the background is the first."""
_SAME_SURFACE = {"SAME_METRES": 0.3, "SAME_SHARE": 0.05}
"""Metres, and a share of its depth, by which a point may lie off what a picture shows, and be that."""
_BEND_CELL, _BEND_SLACK = 0.025, 0.25
"""Metres within which points share a nearest Gaussian, and the share by which a nearer one may be missed."""
_LIBRARY = Library(
    "flow",
    [
        *(Path(library.__file__).with_name("native") / name for name in ("layout.h", "optics.h")),
        Path(__file__).with_name("native") / "flow.h",
    ],
    {**library.CONSTANTS, **_SAME_SURFACE, "SKY": _SKY, "SKY_DEPTH": 1e9},
)


@dataclass(frozen=True, eq=False)
class Flow:
    vectors: Array
    """[H, W, 2] float32 pixels to the right and down, to where a pixel's surface is in the other one."""
    visible: Array
    """[H, W] bool: whether it shows there. If not, it is hidden, gone or outside that picture."""


@dataclass(frozen=True, eq=False)
class Sight:
    """A scene, and what a camera sees of it."""

    snapshot: Snapshot
    view: View
    depth: Array
    """[H, W] as `Frame.depth`. A pixel nearer than the near plane hides all that is behind it."""
    instance: Array


def flow_between(source: Sight, target: Sight) -> Flow:
    """An actor that is gone from `target` has the flow that it would have had if it stood still."""
    lens, before, after = source.view.lens, _actors(source.snapshot), _actors(target.snapshot)
    instances = [instance for instance in before if instance in after]
    olds, news = ([actors[instance] for instance in instances] for actors in (before, after))
    # The last mover stands for all the actors that are gone.
    mover_of = np.zeros(2**16, np.uint16)
    mover_of[list(before)] = _FIRST_ACTOR + len(instances)
    mover_of[instances] = _FIRST_ACTOR + np.arange(len(instances))
    motions = np.tile(np.eye(4), (_FIRST_ACTOR + len(instances) + 1, 1, 1))
    for motion, old, new in zip(motions[_FIRST_ACTOR:], olds, news, strict=False):
        motion[:] = new.world_from_local @ np.linalg.inv(old.world_from_local)

    movers, parts = (np.zeros(len(motions), _LIBRARY.element(name)) for name in ("Mover", "Part"))
    there_from_world = np.linalg.inv(target.view.world_from_camera)
    movers["there_from_here"] = (there_from_world @ motions @ source.view.world_from_camera)[:, :3]
    movers["drift"], parts["drift"] = _drifts(source.view, olds), _drifts(target.view, news)
    movers["lasts"][:-1] = True

    bends = None
    for old, new, drift in zip(olds, news, movers["drift"][_FIRST_ACTOR:], strict=False):
        if _deforms(old, new) and (pixels := (source.instance == old.instance) & (source.depth > 0)).any():
            bends = np.zeros((lens.height, lens.width, 3), np.float32) if bends is None else bends
            shifts = _shifts(_surface(source, pixels, drift), old, new)
            bends[pixels] = shifts @ (there_from_world @ new.world_from_local)[:3, :3].T

    shape, rays = (lens.height, lens.width), ray_planes(lens)
    vectors, visible = np.empty((*shape, 2), np.float32), np.empty(shape, np.uint8)
    other, carry = Structs(_LIBRARY, "Raster"), Structs(_LIBRARY, "Carry")
    other.set(**_optics(target.view.lens), **_labels(target))
    carry.set(**_labels(source), rays=rays, ray_pitch=rays.shape[2], width=lens.width, height=lens.height)
    if lens.readout_seconds:
        carry.set(rolls=True, share_per_pixel=np.divide(lens.readout, shape[::-1]) / lens.readout_seconds)
    carry.set(mover_of=mover_of, movers=movers, parts=parts, bends=bends, other=other.array)
    carry.set(vectors=vectors, visible=visible)
    _LIBRARY.run("carry_row", carry, lens.height, thread_count())
    return Flow(vectors, visible.view(bool))


def _actors(snapshot: Snapshot) -> dict[int, Placed]:
    """The largest part of each."""
    parts = sorted(snapshot.without_shadows().parts, key=lambda part: len(part.gaussians))
    return {part.instance: part for part in parts if part.instance}


def _labels(sight: Sight) -> dict[str, Array]:
    shape = sight.view.lens.height, sight.view.lens.width
    if not sight.depth.shape == sight.instance.shape == shape:
        raise ValueError(f"depth {sight.depth.shape} and instances {sight.instance.shape} must be {shape}")
    return {
        "depth": np.ascontiguousarray(sight.depth, np.float32),
        "instance": np.ascontiguousarray(sight.instance, np.uint16),
    }


def _drifts(view: View, actors: list[Placed]) -> Array:
    """The `readout_drift` of each mover. The sky has none, as it is drawn at the middle of the readout."""
    twists = np.zeros((_FIRST_ACTOR + len(actors) + 1, 4, 4))
    if not view.lens.readout_seconds:
        return np.zeros((len(twists), DRIFT_TERMS, 3, 4))
    for twist, actor in zip(twists[_FIRST_ACTOR:], actors, strict=False):
        twist[:] = 0 if actor.twist is None else actor.twist
    pose = view.world_from_camera
    drifts = readout_drift(view.lens, view.travel, np.linalg.inv(pose) @ twists @ pose)
    assert drifts is not None
    drifts[_SKY] = 0
    return drifts


def _deforms(old: Placed, new: Placed) -> bool:
    start, end = old.gaussians, new.gaussians
    return start is not end and len(start) == len(end) and not np.array_equal(start.means, end.means)


def _surface(sight: Sight, pixels: Array, drift: Array) -> Array:
    """[N, 3] where an actor's `pixels` [H, W] were in the world, at the middle of the readout."""
    lens = sight.view.lens
    points = pixel_rays(lens)[pixels] * sight.depth[pixels, None]
    if lens.readout_seconds:
        shares = lens.delays(np.argwhere(pixels)[:, ::-1] + 0.5) / lens.readout_seconds
        points = points - shares[:, None] * (points @ drift[0, :, :3].T + drift[0, :, 3])
    return transform_points(sight.view.world_from_camera, points)


def _shifts(points: Array, old: Placed, new: Placed) -> Array:
    """[N, 3] in an actor's own frame, as it changes shape. Each point goes with the nearest Gaussian."""
    start, end = old.gaussians.means, new.gaussians.means
    local = transform_points(np.linalg.inv(old.world_from_local), points)
    cells = np.floor(local / _BEND_CELL).astype(np.int64) @ (1, 2**20, 2**40)
    _, firsts, cell_of = np.unique(cells, return_index=True, return_inverse=True)
    nearest = KDTree(start, balanced_tree=False).query(local[firsts], eps=_BEND_SLACK)[1]
    return (end[nearest] - start[nearest])[cell_of]
