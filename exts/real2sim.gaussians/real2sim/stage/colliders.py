"""Prims with `PhysicsCollisionAPI`, as the triangles that stop bodies."""

from collections.abc import Iterator

import numpy as np
from pxr import Usd, UsdPhysics
from scipy.spatial import ConvexHull, QhullError

from real2sim.scene.model import BOX_CORNERS, Collider, Mesh
from real2sim.scene.poses import transform_points
from real2sim.stage.materials import surface_friction
from real2sim.stage.schema import ACTOR_API, authored, has_api
from real2sim.stage.space import time_code, world_from_prim, world_mesh
from real2sim.support.arrays import Array

FRICTION = 0.3
"""Of an obstacle without a physics material."""

_SHAPES = ("Cube", "Sphere", "Cylinder", "Capsule", "Cone", "Plane", "Mesh")
_AROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_LATITUDES = np.linspace(-np.pi / 2, np.pi / 2, 12)
_PLANE_REACH = 500.0
"""In its own units. USD's is endless."""


def is_collider(prim: Usd.Prim) -> bool:
    return prim.GetTypeName().removesuffix("_1") in _SHAPES and prim.HasAPI(UsdPhysics.CollisionAPI)


def unsupported_physics(stage: Usd.Stage) -> Iterator[str]:
    """A remark on each prim that will not do what its physics schemas ask for."""
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        if prim.HasAPI(UsdPhysics.CollisionAPI) and not is_collider(prim):
            yield f"{prim.GetPath()} stops nothing: a collider is one of {', '.join(_SHAPES)}"
        elif (
            prim.HasAPI(UsdPhysics.RigidBodyAPI)
            and not has_api(prim, ACTOR_API)
            and authored(prim, "physics:rigidBodyEnabled", True)
            and not authored(prim, "physics:kinematicEnabled", False)
        ):
            yield f"{prim.GetPath()} will not give way: only actors are simulated as bodies"


def read_collider(prim: Usd.Prim, time_s: float) -> Collider:
    """A mesh collides as it is, unless its approximation is `convexHull`."""
    path, friction = str(prim.GetPath()), surface_friction(prim, FRICTION)
    if prim.GetTypeName() == "Mesh":
        mesh = world_mesh([prim], time_s)
        if authored(prim, "physics:approximation") != UsdPhysics.Tokens.convexHull:
            return Collider(path, mesh, friction, closed=False)
        points = mesh.vertices
    else:
        points = transform_points(world_from_prim(prim, time_s), _corners(prim, time_s))
    try:
        hull = ConvexHull(points - points.mean(axis=0))
    except (QhullError, ValueError):  # It is flat, or scaled to nothing.
        fan = np.array([(0, k, k + 1) for k in range(1, len(points) - 1)], int).reshape(-1, 3)
        return Collider(path, Mesh(points, fan), friction, closed=False)
    a, b, c = points[hull.simplices.T]
    outward = np.einsum("ij,ij->i", np.cross(b - a, c - a), hull.equations[:, :3]) > 0
    triangles = np.where(outward[:, None], hull.simplices, hull.simplices[:, ::-1])
    return Collider(path, Mesh(points, triangles), friction, closed=True)


def _corners(prim: Usd.Prim, time_s: float) -> Array:
    """[N, 3] points in its own frame, whose hull it is."""

    def value(*names: str) -> float:
        attribute = next(filter(None, map(prim.GetAttribute, names)))
        return float(np.nan_to_num(attribute.Get(time_code(prim.GetStage(), time_s)), posinf=0, neginf=0))

    kind = prim.GetTypeName().removesuffix("_1")
    if kind == "Cube":
        return (BOX_CORNERS - (0, 0, 0.5)) * value("size")
    if kind == "Plane":
        points = _PLANE_REACH * np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    else:
        low, high = value("radius", "radiusBottom"), 0.0 if kind == "Cone" else value("radius", "radiusTop")
        ends = _LATITUDES if kind in ("Sphere", "Capsule") else np.array([-1e-9, 1e-9])
        radii = np.where(ends < 0, low, high)
        along = radii * np.sin(ends) + np.sign(ends) * (0.0 if kind == "Sphere" else value("height") / 2)
        ring = np.outer(radii * np.cos(ends), np.exp(1j * _AROUND)).ravel()
        points = np.column_stack([ring.real, ring.imag, np.repeat(along, len(_AROUND))])
    return np.roll(points, {"X": 1, "Y": 2}.get(authored(prim, "axis", "Z"), 0), axis=1)
