"""Any file as a package with one actor, which can be picked, dragged, simulated and put in any scene."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from pxr import UsdGeom
from scipy.spatial.transform import Rotation

from real2sim.assets.boxes import UprightBox, fit_box, model_box
from real2sim.assets.sources import Kind, Source, identify
from real2sim.assets.splats import SOG_INDEX, SplatFile
from real2sim.assets.stills import actor_still, scene_still, world_from_solid
from real2sim.assets.transforming import USUAL_UP, mapped, transformed, up_axis, up_to_degree, upright_from
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.model import Actor, Mesh, Scene, Vehicle
from real2sim.scene.poses import Trajectory, rigid, transform_points
from real2sim.scene.vehicles.parts import Part
from real2sim.stage.actors import StageActor
from real2sim.stage.exporting import write_asset
from real2sim.stage.opening import USD_SUFFIXES
from real2sim.stage.read import SceneStage
from real2sim.stage.schema import authored
from real2sim.stage.space import world_mesh
from real2sim.stage.splats import MAX_DEGREE
from real2sim.stage.write import check_scene_output, write_scene
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.files import check_writable
from real2sim.support.names import shortlist

LABEL = "object"
SMALLEST_SIDE = 0.5
"""Metres. A camera that frames anything shorter comes close to the near plane, and physics has few cells."""

_SCALE_RANGE = (1e-9, 1e9)

_log = logging.getLogger(__name__)


def package_actor(
    source: Path | str,
    output: Path | str,
    *,
    actor: str | None = None,
    label: str | None = None,
    size: float | None = None,
    scale: float | None = None,
    up: str | None = None,
    time: float = 0.0,
    degree: int = MAX_DEGREE,
) -> Path:
    """Write one actor, standing on the origin with its materials, as the USD file `output`.

    `source` is a splat file, a mesh, such an asset, or a scene whose `actor` is taken as it is at `time`.
    `label` is its class. `size` is its longest side in metres, or else `scale` is metres per unit of the
    file; with neither, a tiny scan is enlarged by a power of ten. `up` is the file's up axis: by default the
    one that it states, or else -y.
    """
    output, up = Path(output), up_axis(up, source)
    check_sizing(size, scale, source)
    if output.suffix.lower() not in USD_SUFFIXES:
        raise InputError(f"{output}: an actor is written as USD ({', '.join(USD_SUFFIXES)})")
    check_writable(output)
    found = identify(source)
    with found.opened(size=size, up=up) as content:
        if isinstance(content, SceneStage) and (actor is not None or content.actors):
            if up not in (None, "z"):
                raise InputError(f"{source}: its actors are upright already, so they take no up axis")
            chosen = _only_actor(content) if actor is None else content.actor(actor)
            _write_staged(chosen, output, label, size, scale, time, degree)
            return output
        if actor is not None:
            raise InputError(f"{source}: has no actors, so none named {actor!r}")
        if isinstance(content, SceneStage):
            metres = UsdGeom.GetStageMetersPerUnit(content.stage)
            content, scale = scene_still(content, time), scale or (None if metres == 1 else metres)
    content = replace(content, gaussians=up_to_degree(content.gaussians, degree), up=up or content.up)
    _write_bare(found, content, output, label, size, scale)
    return output


def package_splats(
    source: Path | str, output: Path | str, *, up: str | None = None, scale: float | None = 1.0
) -> Path:
    """What an editor opens in place of `source`: another tool's drive as a scene, the rest as an actor."""
    output, up = Path(output), up_axis(up, source)
    check_sizing(None, scale, source)
    check_scene_output(output)
    found = identify(source)
    match content := found.load(up=up):
        case Scene():
            write_scene(content, output)
        case SplatFile():
            _write_bare(found, replace(content, up=up or content.up), output, None, None, scale)
        case _:
            raise InputError(f"{source}: is a scene already")
    return output


def check_sizing(size: float | None, scale: float | None, where: object) -> None:
    if size is not None and scale is not None:
        raise InputError(f"{where}: give a size or a scale, not both")
    for name, value in (("size", size), ("scale", scale)):
        if value is not None and not _SCALE_RANGE[0] <= value <= _SCALE_RANGE[1]:
            raise InputError(
                f"{where}: {name} {value:g} must be from {_SCALE_RANGE[0]:g} to {_SCALE_RANGE[1]:g}"
            )


def boxed_actor(
    gaussians: Gaussians, turn: Rotation, box: UprightBox, label: str | None, name: str, scale: float = 1.0
) -> Actor:
    """On the origin. The body's axes follow the box, and the handle turns it back to the file's heading."""
    own = transformed(gaussians, box.heading.inv() * turn, -box.foot, scale)
    length, width, height = (box.size * scale).tolist()
    standing = Trajectory(np.zeros(1), rigid(box.heading)[None])
    return Actor(_class_of(label) or LABEL, name, (length, width, height), standing, own)


def _class_of(label: str | None) -> str:
    return "_".join((label or "").lower().split())


def _write_bare(
    source: Source, file: SplatFile, output: Path, label: str | None, size: float | None, scale: float | None
) -> None:
    turn, is_mesh = upright_from(file.up or USUAL_UP), source.kind is Kind.MESH
    box = (model_box if is_mesh else fit_box)(file.gaussians, turn)
    if is_mesh:  # It has its size already.
        scale = scale or 1.0
    elif size:
        scale = size / float(box.size.max())
    name = source.path.absolute().parent.name if source.path.name.lower() == SOG_INDEX else source.path.stem
    scale = scale or _enlargement(source.path, float(box.size.max()))
    write_asset(boxed_actor(file.gaussians, turn, box, label, name, scale), name, output)


def _enlargement(source: Path, longest_side: float) -> float:
    if longest_side >= SMALLEST_SIDE:
        return 1.0
    scale = min(10.0 ** math.ceil(math.log10(SMALLEST_SIDE / longest_side)), _SCALE_RANGE[1])
    _log.warning(
        "%s: is only %.2g units long, so it is enlarged %g times, to %.2g m",
        source,
        longest_side,
        scale,
        longest_side * scale,
    )
    return scale


def _only_actor(scene: SceneStage) -> StageActor:
    if len(scene.actors) > 1 or scene.background():
        names = shortlist([actor.name for actor in scene.actors])
        raise InputError(f"{scene.source}: is a whole scene; name the actor to take (it has: {names})")
    return scene.actors[0]


def _write_staged(
    actor: StageActor,
    output: Path,
    label: str | None,
    size: float | None,
    scale: float | None,
    time_s: float,
    degree: int,
) -> None:
    gaussians = up_to_degree(actor_still(actor, time_s), degree)
    sides = np.array(actor.size_in_world(time_s))
    if not sides.all():  # Another tool's actor may have no box.
        sides = model_box(gaussians, Rotation.identity()).size
    scale = size / sides.max() if size else scale or 1.0
    asset_from_solid = np.diag([scale, scale, scale, 1.0])
    length, width, height = (sides * scale).tolist()
    asset = Actor(
        _class_of(label) or actor.label or LABEL,
        authored(actor.prim, "real2sim:trackId", actor.name),
        (length, width, height),
        Trajectory(np.zeros(1), rigid()[None]),
        mapped(gaussians, asset_from_solid),
        _vehicle(actor, asset_from_solid @ np.linalg.inv(world_from_solid(actor, time_s)), time_s),
    )
    # A new class brings its own material, in place of the old one's.
    material = actor.material() if asset.label == actor.label else None
    write_asset(asset, actor.prim.GetName(), output, material, actor.splats[0].placed(time_s).pixel_angles)


def _vehicle(actor: StageActor, asset_from_world: Array, time_s: float) -> Vehicle | None:
    if (body := actor.bodywork()) is None:
        return None
    proxy = actor.body.GetChild("Proxy")
    mesh, linear = world_mesh([proxy], time_s), (asset_from_world @ actor.world_from_body(time_s))[:3, :3]
    triangles = mesh.triangles if np.linalg.det(linear) > 0 else mesh.triangles[:, ::-1]
    subsets = {subset.GetName().upper(): subset for subset in proxy.GetChildren()}
    parts = {
        part: np.array(authored(subset, "indices", ()), int)
        for part in Part
        if (subset := subsets.get(part.name.replace("_", "")))
    }
    resized = body.resized(*np.linalg.norm(linear, axis=0) * body.size)
    return Vehicle(resized, Mesh(transform_points(asset_from_world, mesh.vertices), triangles), parts, 0.0)
