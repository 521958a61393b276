"""The shape of a deformed actor, and the attributes that hold it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pxr import Gf, Sdf, Usd, Vt

from real2sim.scene.gaussians import Gaussians
from real2sim.stage.actors import StageActor
from real2sim.stage.schema import ATTRIBUTE_TYPES, authored
from real2sim.stage.space import source_name, time_code
from real2sim.stage.splats import DEGREE, HARMONICS, extent, vectors
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

_DENTS, _LATTICE = "real2sim:dents", "real2sim:dentLattice"
_TYPES = Sdf.ValueTypeNames


@dataclass(frozen=True, eq=False)
class Shape:
    """An actor at one time, in its body's frame."""

    time: float
    gaussians: Gaussians
    proxy_points: Array
    dents: Array
    """[X, Y, Z, 3] metres by which the middle of each cell of its solid's box has moved."""


class Value(NamedTuple):
    prim: Usd.Prim
    name: str
    kind: Sdf.ValueTypeName
    value: Any


def read_shape(actor: StageActor, time_s: float) -> Shape:
    """Whatever a bake has done to it by then."""
    when, proxy = time_code(actor.stage, time_s), _proxy_prim(actor)
    points = np.array(authored(proxy, "points", (), when) if proxy else (), np.float32).reshape(-1, 3)
    return Shape(time_s, actor.gaussians(time_s), points, read_dents(actor, time_s))


def read_dents(actor: StageActor, time_s: float) -> Array:
    """As `Shape.dents`."""
    when = time_code(actor.stage, time_s)
    dents = np.array(authored(actor.body, _DENTS, (), when), np.float32)
    if not dents.any():
        return np.zeros((1, 1, 1, 3), np.float32)
    lattice = tuple(authored(actor.body, _LATTICE, (0, 0, 0), when))
    if min(lattice) < 1 or len(dents) != np.prod(lattice, dtype=float) or not np.abs(dents).max() < 1e4:
        raise InputError(f"{source_name(actor.stage)}: the dents of {actor.name} do not fit their lattice")
    return dents.reshape(*lattice, 3)


def shape_values(actor: StageActor, shape: Shape) -> list[Value]:
    splats, gaussians = actor.splats[0].prim, shape.gaussians
    turns = Vt.QuatfArray.FromNumpy(np.roll(gaussians.rotations, -1, axis=1))
    values = [
        Value(splats, "positions", _TYPES.Point3fArray, vectors(gaussians.means)),
        Value(splats, "scales", _TYPES.Float3Array, vectors(gaussians.scales)),
        Value(splats, "orientations", _TYPES.QuatfArray, turns),
        Value(splats, "extent", _TYPES.Float3Array, vectors(extent(gaussians))),
        Value(actor.body, _DENTS, ATTRIBUTE_TYPES[_DENTS], vectors(shape.dents)),
        Value(actor.body, _LATTICE, ATTRIBUTE_TYPES[_LATTICE], Gf.Vec3i(*shape.dents.shape[:3])),
    ]
    if authored(splats, DEGREE, 3) == gaussians.degree:
        values.append(Value(splats, HARMONICS, _TYPES.Float3Array, vectors(gaussians.harmonics)))
    if proxy := _proxy_prim(actor):
        rows = np.ascontiguousarray(shape.proxy_points.T)
        values.append(Value(proxy, "points", _TYPES.Point3fArray, vectors(shape.proxy_points)))
        values.append(
            Value(proxy, "extent", _TYPES.Float3Array, vectors(np.stack([rows.min(1), rows.max(1)])))
        )
    return values


def _proxy_prim(actor: StageActor) -> Usd.Prim | None:
    proxy = actor.body.GetChild("Proxy")
    usable = proxy and proxy.IsActive() and authored(proxy, "points") and not authored(proxy, "xformOpOrder")
    return proxy if usable else None
