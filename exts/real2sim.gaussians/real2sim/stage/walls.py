"""Walls: `Cube` prims with `PhysicsCollisionAPI`, which stop bodies and are drawn as plain boxes."""

import itertools
from functools import lru_cache

import numpy as np
from pxr import Sdf, Usd, UsdGeom, UsdPhysics

from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.scene.snapshot import Placed
from real2sim.stage.schema import authored
from real2sim.stage.space import set_transform, time_code, without_scale, world_from_prim
from real2sim.support.arrays import Array

_CONCRETE = (0.36, 0.35, 0.33)
"""Linear, as `displayColor` is."""
_SPACING = 0.04
"""Metres between the Gaussians that draw a face, up to `_MAX_ACROSS` of them along an edge."""
_MAX_ACROSS = 160
_FACE_SHADES = (0.88, 0.72, 1.08)


def define_wall(stage: Usd.Stage, path: Sdf.Path, world_from_wall: Array, size: Array) -> None:
    cube = UsdGeom.Cube.Define(stage, path)
    cube.CreateSizeAttr(1.0)
    cube.CreateExtentAttr([(-0.5, -0.5, -0.5), (0.5, 0.5, 0.5)])
    cube.CreateDisplayColorAttr([_CONCRETE])
    UsdPhysics.CollisionAPI.Apply(cube.GetPrim())
    parent_from_world = np.linalg.inv(world_from_prim(cube.GetPrim().GetParent(), 0.0))
    set_transform(cube.GetPrim(), parent_from_world @ world_from_wall @ np.diag([*size, 1.0]))


def is_wall(prim: Usd.Prim) -> bool:
    return prim.GetTypeName() == "Cube" and prim.HasAPI(UsdPhysics.CollisionAPI)


def drawn_box(prim: Usd.Prim, time_s: float, world_from_cube: Array) -> Placed:
    """Flat Gaussians over its faces, so that it sorts with the rest of the scene."""
    world_from_wall, half_extents = _box(prim, time_s, world_from_cube)
    colour = next(iter(authored(prim, "primvars:displayColor", ())), _CONCRETE)
    return Placed(_box_gaussians(tuple(half_extents.round(4)), tuple(colour)), world_from_wall)


def _box(prim: Usd.Prim, time_s: float, world_from_cube: Array) -> tuple[Array, Array]:
    edge = UsdGeom.Cube(prim).GetSizeAttr().Get(time_code(prim.GetStage(), time_s))
    world_from_wall = without_scale(world_from_cube)
    world_from_wall[:3, 0] *= np.sign(np.linalg.det(world_from_wall))
    return world_from_wall, np.linalg.norm(world_from_cube[:3, :3], axis=0) * abs(edge) / 2


@lru_cache(maxsize=64)
def _box_gaussians(half_extents: tuple[float, ...], linear_colour: tuple[float, ...]) -> Gaussians:
    half = np.array(half_extents)
    counts = np.clip(np.ceil(2 * half / _SPACING), 1, _MAX_ACROSS).astype(int)
    steps = 2 * half / counts
    means, scales, shades = [], [], []
    for axis, side in itertools.product(range(3), (-1, 1)):
        lines = [(np.arange(counts[k]) + 0.5) * steps[k] - half[k] for k in range(3)]
        lines[axis] = np.array([side * half[axis]])
        face = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 3)
        means.append(face)
        scales.append(np.tile(np.where(np.arange(3) == axis, 1e-3, 0.75 * steps), (len(face), 1)))
        shades.append(np.full(len(face), _FACE_SHADES[axis]))
    shade = np.concatenate(shades)
    grain = np.random.default_rng(0).normal(1.0, 0.04, len(shade))
    colours = np.clip(linear_colour, 0, 1) ** (1 / 2.2) * (shade * grain)[:, None]
    return Gaussians(
        np.concatenate(means, dtype=np.float32),
        np.concatenate(scales, dtype=np.float32),
        np.tile(np.array([1, 0, 0, 0], np.float32), (len(shade), 1)),
        np.ones(len(shade), np.float32),
        harmonics_from_colours(colours),
    )
