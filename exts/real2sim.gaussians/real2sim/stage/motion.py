"""An actor's path, as time samples on its `Body`."""

import numpy as np
from pxr import Usd, UsdGeom
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import Trajectory
from real2sim.stage.actors import StageActor
from real2sim.stage.space import lineage, time_code, world_from_prim


def read_path(actor: StageActor) -> Trajectory:
    """Its pose at each key, with any scale that it has."""
    times = times if len(times := actor.motion_times()) else np.zeros(1)
    return Trajectory(times, np.array([actor.world_from_body(time_s) for time_s in times]))


def was_moved(actor: StageActor) -> bool:
    """Whether any layer overrides the place that the actor's own file gave it."""
    return _is_overridden(actor.prim)


def has_another_path(actor: StageActor) -> bool:
    """Whether an edit or a bake overrides the motion that its own file gave it."""
    return actor.body != actor.prim and _is_overridden(actor.body)


def write_motion(stage: Usd.Stage, source: Usd.Prim, path: Trajectory) -> None:
    """Replace the keys of `source`, a prim of `stage` or of one under it, to follow the world `path`."""
    parent = source.GetParent()
    moves = any(UsdGeom.Xformable(prim).GetTimeSamples() for prim in lineage(parent))
    parents = np.array([world_from_prim(parent, time_s) for time_s in (path.times if moves else [0.0])])
    parent_from_body = np.linalg.solve(parents, path.world_from_body)

    xformable = UsdGeom.Xformable(stage.GetPrimAtPath(source.GetPath()))
    xformable.ClearXformOpOrder()
    linear = parent_from_body[:, :3, :3]
    if np.allclose(linear.mT @ linear, np.eye(3), atol=1e-5) and (np.linalg.det(linear) > 0).all():
        turns = Rotation.from_matrix(linear).as_quat(scalar_first=True)
        turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(axis=1) < 0, -1, 1))[:, None]
        columns = {
            UsdGeom.XformOp.TypeTranslate: parent_from_body[:, :3, 3],
            UsdGeom.XformOp.TypeOrient: turns,
        }
    else:
        # A rigid turn under an unevenly scaled handle is a shear, which only a matrix holds.
        columns = {UsdGeom.XformOp.TypeTransform: parent_from_body.mT.reshape(-1, 16)}
    codes = (path.times * time_code(stage, 1.0)).tolist()
    for kind, rows in columns.items():
        existing = source.GetAttribute(f"xformOp:{UsdGeom.XformOp.GetOpTypeToken(kind)}")
        precision = UsdGeom.XformOp(existing).GetPrecision() if existing else UsdGeom.XformOp.PrecisionDouble
        operation = xformable.AddXformOp(kind, precision)
        value_type = operation.GetTypeName().type.pythonClass
        set_samples(
            operation.GetAttr(), {c: value_type(*row) for c, row in zip(codes, rows.tolist(), strict=True)}
        )


def set_samples(attribute: Usd.Attribute, samples: dict[float, object]) -> None:
    """By time code, in place of those in the edit target."""
    attribute.Clear()
    for code, value in samples.items():
        attribute.Set(value, code)


def _is_overridden(prim: Usd.Prim) -> bool:
    operations = UsdGeom.Xformable(prim).GetOrderedXformOps()
    return any(len(op.GetAttr().GetPropertyStack(Usd.TimeCode.Default())) > 1 for op in operations)
