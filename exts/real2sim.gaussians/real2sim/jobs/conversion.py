"""Splat files, meshes and scenes into one another, by extension."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pxr import Usd, UsdGeom

from real2sim.assets.boxes import fit_box
from real2sim.assets.cutting import cut_actor, unit_box
from real2sim.assets.package import LABEL, check_sizing, package_actor
from real2sim.assets.sources import Kind, Source, identify
from real2sim.assets.splats import SplatFile
from real2sim.assets.splats.decoding import write_ply
from real2sim.assets.splats.spz import write_spz
from real2sim.assets.stills import actor_still, is_plain, scene_still, still_cameras
from real2sim.assets.transforming import USUAL_UP, mapped, up_axis, up_to_degree, upright_from
from real2sim.scene.poses import rigid
from real2sim.stage.exporting import copied_stage, cut_degree, plain_stage
from real2sim.stage.opening import USD_SUFFIXES, source_files
from real2sim.stage.read import SceneStage
from real2sim.stage.splats import MAX_DEGREE
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.files import atomic_output, check_writable

OUTPUT_SUFFIXES = (".ply", ".spz", *USD_SUFFIXES)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conversion:
    output: Path
    gaussians: int
    actors: tuple[str, ...]
    up: str | None
    """The up axis that the output states, if any."""


@dataclass(frozen=True)
class _Request:
    source: Source
    output: Path
    time: float | None
    actor: str | None
    label: str | None
    up: str | None
    to_up: str | None
    scale: float | None
    size: float | None
    degree: int
    cut: Sequence[float] | None

    @property
    def to_usd(self) -> bool:
        return self.output.suffix.lower() in USD_SUFFIXES

    @property
    def makes_actor(self) -> bool:
        """If it is written as USD."""
        named = any(option is not None for option in (self.actor, self.label, self.cut))
        return named or self.source.kind is Kind.MESH


def convert_file(
    source: Path | str,
    output: Path | str,
    *,
    time: float | None = None,
    actor: str | None = None,
    label: str | None = None,
    up: str | None = None,
    to_up: str | None = None,
    scale: float | None = None,
    size: float | None = None,
    degree: int = MAX_DEGREE,
    cut: Sequence[float] | None = None,
) -> Conversion:
    """Write a splat file, a mesh or a scene as PLY, SPZ or USD. Coordinates stay as they are stored.

    `time` takes a scene at one instant, in seconds, and `actor` one actor of it. `up` is the source's up
    axis, which is turned to `to_up`, by default z. `scale` multiplies lengths, or else `size` is the longest
    side. `degree` is the highest band of harmonics to keep.

    In USD, a mesh, an `actor`, and anything that is given a `label` become an actor asset. `cut` makes an
    actor, named `actor`, of what lies in a box: two corners, and any degrees of turn about the up axis.
    """
    output, up, to_up = Path(output), up_axis(up, source), up_axis(to_up, output)
    check_sizing(size, scale, source)
    if output.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(f"{output}: is not a format that can be written ({', '.join(OUTPUT_SUFFIXES)})")
    if degree not in range(MAX_DEGREE + 1):
        raise InputError(f"{output}: degree {degree} must be from 0 to {MAX_DEGREE}")
    if time is not None and not 0 <= time < math.inf:
        raise InputError(f"{source}: time {time:g} must be 0 s or later")
    check_writable(output)
    request = _Request(identify(source), output, time, actor, label, up, to_up, scale, size, degree, cut)
    _check(request)

    if request.to_usd and cut is None and request.makes_actor:
        package_actor(
            source,
            output,
            actor=actor,
            label=label,
            size=size,
            scale=scale,
            up=up,
            time=time or 0.0,
            degree=degree,
        )
        return _written(output, SceneStage.open(output).stage)
    taken = actor if cut is None else None
    with request.source.opened(size=size, up=up) as content:
        if isinstance(content, SplatFile):
            if taken is not None:
                raise InputError(f"{source}: has no actors, so none named {taken!r}")
            return _write_still(request, content)
        if taken is not None:
            return _write_still(request, SplatFile(actor_still(content.actor(taken), time or 0.0), "z", 0))
        if request.to_usd and time is None and not is_plain(content.stage):
            return _write_copy(request, content)
        return _write_still(request, scene_still(content, time or 0.0), content)


def _check(request: _Request) -> None:
    output, stage = request.output, request.source.stage
    if output.resolve() in {request.source.path.resolve(), *(source_files(stage) if stage else ())}:
        raise InputError(f"{output}: is the source, or part of it; choose another name for the output")
    if not request.to_usd and (request.cut is not None or request.label):
        raise InputError(f"{output}: only USD holds actors, so a cut or a label needs a name such as .usdz")
    if request.to_usd and request.to_up not in (None, "z") and (request.makes_actor or request.to_up != "y"):
        raise InputError(f"{output}: USD has y or z up, and what we make an actor of has z")


def _write_copy(request: _Request, scene: SceneStage) -> Conversion:
    if any((request.up, request.to_up, request.scale, request.size)):
        raise InputError(f"{scene.source}: is a whole scene, turned or scaled only as a still; give a time")
    with copied_stage(scene, request.output) as stage:
        cut_degree(stage, request.degree)
        if request.cut is not None:
            _cut(request, stage, unit_box(request.cut, UsdGeom.GetStageUpAxis(stage).lower(), scene.source))
        return _written(request.output, stage)


def _write_still(request: _Request, file: SplatFile, scene: SceneStage | None = None) -> Conversion:
    """If `file` is a still of `scene`, USD keeps that one's unit and cameras."""
    output, old_up = request.output, request.up or file.up or USUAL_UP
    new_up = request.to_up or ("z" if request.up or request.cut is not None else None)
    turn = upright_from(new_up).inv() * upright_from(old_up) if new_up else None
    scale = request.scale or 1.0
    if request.size and request.source.kind is not Kind.MESH:
        scale = request.size / float(fit_box(file.gaussians, upright_from(old_up)).size.max())
    new_from_old = rigid(turn).round(12) @ np.diag([scale, scale, scale, 1])
    gaussians, up = mapped(up_to_degree(file.gaussians, request.degree), new_from_old), new_up or file.up
    # SPZ and USD always state an up axis, whatever the coordinates are.
    stated = {".ply": up, ".spz": "y"}.get(output.suffix.lower(), "y" if up == "y" else "z")
    if stated not in (None, up):
        _log.warning(
            "%s: says that %s is up, but the splats keep %s; to turn them, add --to-up %s",
            *(output, stated, f"{up} up" if up else f"their own, usually {USUAL_UP}", stated),
        )

    if request.to_usd:
        keeps_unit = not (request.scale or request.size)
        metres = UsdGeom.GetStageMetersPerUnit(scene.stage) if scene and keeps_unit else 1.0
        cameras = still_cameras(scene, request.time or 0.0, new_from_old) if scene else []
        with plain_stage(gaussians, cameras, output, up=stated or "z", metres=metres) as stage:
            if request.cut is not None:
                unit_from_old = unit_box(request.cut, old_up, request.source.path)
                _cut(request, stage, unit_from_old @ np.linalg.inv(new_from_old))
                return _written(output, stage)
    else:
        with atomic_output(output) as partial, partial.open("wb") as stream:
            if output.suffix.lower() == ".ply":
                write_ply(gaussians, up, stream)
            else:
                write_spz(gaussians, stream, output)
    return Conversion(output, len(gaussians), (), stated)


def _cut(request: _Request, stage: Usd.Stage, unit_from_stage: Array) -> None:
    name = request.actor or request.label or LABEL
    cut_actor(stage, unit_from_stage, request.label, name, request.source.path)


def _written(output: Path, stage: Usd.Stage) -> Conversion:
    scene = SceneStage(stage)
    names = tuple(actor.name for actor in scene.actors)
    return Conversion(output, scene.gaussian_count(), names, UsdGeom.GetStageUpAxis(stage).lower())
