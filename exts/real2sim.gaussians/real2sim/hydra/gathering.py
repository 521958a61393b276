"""Hydra's prims as a snapshot and a view. Hydra says what stands where, and `real2sim.stage` reads it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from pxr import Usd, UsdGeom

from real2sim.hydra.request import Item, Request
from real2sim.scene.cameras import Exposure, View
from real2sim.scene.snapshot import Placed, Sky, Snapshot
from real2sim.stage.cameras import read_view, view_from_matrices
from real2sim.stage.contents import MAX_INSTANCE
from real2sim.stage.read import check_format
from real2sim.stage.schema import RECORDED_SHADOW_API, SPLAT_TYPE, has_api
from real2sim.stage.shadows import ShadowCaster
from real2sim.stage.sky import DOME_TYPES, SkyReader
from real2sim.stage.space import lineage, source_name, world_from_stage
from real2sim.stage.splats import SplatReader
from real2sim.stage.walls import drawn_box, is_wall
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Gathered:
    snapshot: Snapshot
    """Its parts, other than shadows, have the instance numbers 1, 2, 3 and so on."""
    view: View
    ids: Array
    """[parts + 1, 2] the prim id and instance id for each of those numbers, and -1 for 0."""
    metres_per_unit: float


class Gatherer:
    """Keeps each prim's reader, with what it has loaded, for as long as Hydra has the prim."""

    def __init__(self) -> None:
        self._splats: dict[str, tuple[SplatReader, int]] = {}
        self._skies: dict[str, SkyReader] = {}
        self._shadows: ShadowCaster | None = None

    def gather(self, request: Request, problems: set[str]) -> Gathered:
        """A prim that cannot be read is left out, with a line in `problems`. Worse raises `InputError`."""
        paths = {item.path for item in request.items}
        self._splats = {path: kept for path, kept in self._splats.items() if path in paths}
        self._skies = {path: kept for path, kept in self._skies.items() if path in paths}
        stage = _stage_with_splats(request)
        units = _unit_correction(stage)
        if self._shadows is None or (self._shadows.stage, self._shadows.scale) != (stage, units[0, 0]):
            self._shadows = ShadowCaster(stage, units[0, 0])
        to_world = world_from_stage(stage) @ units
        if (count := sum(len(item.placements) for item in request.items)) > MAX_INSTANCE:
            raise InputError(
                f"{source_name(stage)}: has {count:,} instances, and the limit is {MAX_INSTANCE:,}"
            )
        parts: list[Placed] = []
        ids = [(-1, -1)]
        sky = None
        for item in request.items:
            try:
                for index, world_from_prim in _placements(item, to_world):
                    if item.source.prim.GetTypeName() in DOME_TYPES:
                        sky = sky or self._sky(item, world_from_prim)
                    elif (part := self._part(item, world_from_prim, units)) and len(part.gaussians):
                        parts.append(replace(part, instance=len(ids)))
                        ids.append((item.prim_id, index))
                        parts += filter(
                            None, [self._shadows.shadow(item.source.prim, part, item.source.time_s, index)]
                        )
            except InputError as error:
                problems.add(str(error))
        view = _view(request, stage, units)
        return Gathered(
            Snapshot(tuple(parts), sky), view, np.array(ids, np.int32), float(np.linalg.norm(to_world[0]))
        )

    def _part(self, item: Item, world_from_prim: Array, units: Array) -> Placed | None:
        prim, time_s = item.source.prim, item.source.time_s
        if prim.GetTypeName() != SPLAT_TYPE:
            return drawn_box(prim, time_s, world_from_prim) if is_wall(prim) else None
        if has_api(prim, RECORDED_SHADOW_API):  # It is drawn with the splats that cast it.
            return None
        for above in lineage(prim):
            check_format(above)
        reader, revision = self._splats.get(item.path) or (SplatReader(prim), None)
        reader.prim = prim
        if revision != item.revision:
            reader.forget()
            self._splats[item.path] = reader, item.revision
        return replace(
            reader.placed(time_s, np.linalg.inv(units) @ world_from_prim), world_from_local=world_from_prim
        )

    def _sky(self, item: Item, world_from_dome: Array) -> Sky | None:
        reader = self._skies.setdefault(item.path, SkyReader(item.source.prim))
        reader.prim = item.source.prim
        return reader.placed(world_from_dome)


def _stage_with_splats(request: Request) -> Usd.Stage:
    prims = [source.prim for source in (*(item.source for item in request.items), request.camera) if source]
    if not prims:
        raise InputError(
            f"no {SPLAT_TYPE} reached the renderer: the stage has none, or the host reads it without "
            "scene indices, or it found this plugin only after it had begun to draw"
        )
    for prim in prims:
        positions = filter(None, map(prim.GetAttribute, ("positions", "positionsh")))
        if prim.GetTypeName() == SPLAT_TYPE and any(twin.HasAuthoredValue() for twin in positions):
            return prim.GetStage()
    raise InputError(f"{source_name(prims[0].GetStage())}: has no {SPLAT_TYPE} with positions")


def _unit_correction(stage: Usd.Stage) -> Array:
    """[4, 4]. As for `open_stage`, a layer that states no units means those of the scene under it."""
    roots = (layer.pseudoRoot for layer in stage.GetLayerStack())
    assumed = UsdGeom.GetStageMetersPerUnit(stage)
    stated = next((root.GetInfo("metersPerUnit") for root in roots if root.HasInfo("metersPerUnit")), assumed)
    if not (stated > 0 and stage.GetTimeCodesPerSecond() > 0):
        raise InputError(f"{source_name(stage)}: its metersPerUnit and timeCodesPerSecond must be above 0")
    return np.diag([stated / assumed] * 3 + [1.0])


def _placements(item: Item, to_world: Array) -> Iterator[tuple[int, Array]]:
    """Each instance's id and transform, less those with a scale of zero: a common way to hide something."""
    for index, placement in enumerate(item.placements):
        if not np.isfinite(stage_from_prim := np.array(placement).T).all():
            prim = item.source.prim
            raise InputError(
                f"{source_name(prim.GetStage())}: the transform of {prim.GetPath()} is not finite"
            )
        if np.linalg.det(stage_from_prim):
            yield index, to_world @ stage_from_prim


def _view(request: Request, stage: Usd.Stage, units: Array) -> View:
    """Hydra's matrices, since the host fits the lens to its window, and the camera's own exposure."""
    camera, size = request.camera, request.window[2:]
    exposure = read_view(camera.prim, camera.time_s, size).exposure if camera else Exposure()
    stage_from_camera, projection = np.array(request.stage_from_camera).T, np.array(request.projection).T
    if not (np.isfinite([stage_from_camera, projection]).all() and np.linalg.det(stage_from_camera) > 0):
        raise InputError(f"{source_name(stage)}: the camera is mirrored or flat, or has no clipping range")
    return replace(view_from_matrices(stage, units @ stage_from_camera, projection, size), exposure=exposure)
