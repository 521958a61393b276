"""LiDARs as transforms that carry their beams."""

from pxr import Gf, Sdf, Usd, UsdGeom

from real2sim.scene.beams import Beams
from real2sim.scene.rigs import RigLidar
from real2sim.stage.schema import LIDAR_API, apply_api, authored
from real2sim.stage.space import set_transform, source_name
from real2sim.support.errors import InputError

_ATTRIBUTES = {
    "elevations": ("real2sim:elevations", list),
    "heights": ("real2sim:beamHeights", list),
    "steps": ("real2sim:steps", int),
    "azimuths": ("real2sim:azimuths", Gf.Vec2d),
    "turn_seconds": ("real2sim:turnSeconds", float),
    "reach": ("real2sim:range", Gf.Vec2d),
    "noise": ("real2sim:noise", float),
    "blind": ("real2sim:blindArcs", list),
}


def define_lidar(stage: Usd.Stage, path: Sdf.Path, lidar: RigLidar) -> None:
    prim = UsdGeom.Xform.Define(stage, path).GetPrim()
    set_transform(prim, lidar.ego_from_lidar)
    values = {name: kind(getattr(lidar.beams, field)) for field, (name, kind) in _ATTRIBUTES.items()}
    apply_api(prim, LIDAR_API, {"real2sim:sensorName": lidar.name} | values)


def read_beams(prim: Usd.Prim) -> Beams:
    """What the prim does not state is as in `Beams()`."""
    stated = {}
    try:
        for field, (name, kind) in _ATTRIBUTES.items():
            if (value := authored(prim, name)) is not None:
                stated[field] = kind(value) if kind in (int, float) else tuple(map(_plain, value))
        return Beams(**{field: value for field, value in stated.items() if value != ()})  # type: ignore[arg-type]
    except (ValueError, TypeError) as error:
        raise InputError(f"{source_name(prim.GetStage())}: LiDAR {prim.GetPath()}: {error}") from None


def _plain(value: float | Gf.Vec3d) -> float | tuple[float, ...]:
    return tuple(value) if isinstance(value, Gf.Vec3d) else float(value)
