"""Shadows on the road, cast from where each actor stands now."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from pxr import Sdf, Tf, Usd

from real2sim.scene.gaussians import Gaussians, joined
from real2sim.scene.poses import transform_points
from real2sim.scene.road import RoadPlanes, ground_under
from real2sim.scene.shadows import MAX_SHADE, Sunlight, cast_outline, cast_shadow, faded
from real2sim.scene.snapshot import Placed
from real2sim.stage import schema
from real2sim.stage.contents import find_contents
from real2sim.stage.schema import authored, has_api
from real2sim.stage.space import is_drawn, world_from_prim, world_mesh
from real2sim.stage.splats import SplatReader
from real2sim.support.arrays import Array

_HULL_POINTS = 1500
_MAX_SPAN = 25.0
"""Metres. Anything longer is scenery."""
_SMALL = 2.0
"""Square metres of footprint below which a shadow has the actor's own outline, if it has points enough."""
_FINE_PIXEL = 2.5e-4
"""Radians. Such a shadow's discs are filtered below this: far away they would swell into a black bar."""
_TOUCHING, _SKIRT = 0.25, 0.3
"""Metres."""
_STEP = 1 / 32
"""Metres, or about radians, to which a body and the sun are rounded. A shadow is then seldom cast again, and
does not depend on what was drawn before."""


@dataclass(frozen=True, eq=False)
class _Cast:
    caster: Gaussians
    points: Array
    """Some of its centres."""
    recorded: Gaussians | None
    key: Array
    """The rest of what `discs` depend on."""
    discs: Gaussians
    pixel_angles: tuple[float, float]


class ShadowCaster:
    """It follows later changes to its stage."""

    def __init__(self, stage: Usd.Stage, scale: float = 1.0) -> None:
        """`scale` corrects the road, for a stage whose units are not those that USD assumes."""
        self.stage, self.scale = stage, scale
        self._casts: dict[tuple[Sdf.Path, int], _Cast] = {}
        self._readers: dict[Sdf.Path, SplatReader] = {}
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._on_change, stage)

    def shadow(self, prim: Usd.Prim, part: Placed, time_s: float, copy: int = 0) -> Placed | None:
        """That of `part`, which is the splat `prim` or an instance of it.

        It is the recorded one where the actor was recorded, and gives way to one that is cast on the road.
        """
        pose = part.world_from_local
        if not (has_api(prim, schema.SHADOW_API) and len(part.gaussians) and np.linalg.det(pose)):
            return None
        beside = prim.GetParent().GetChild(schema.SHADOW_PRIM)
        if beside and not (beside.IsActive() and is_drawn(beside, time_s)):
            return None
        # Its opacities change with time, which matters only while it shows.
        recorded = self._recorded(beside, time_s if part.as_recorded else 0.0)
        if recorded is not None and (part.as_recorded == 1 or self._lighting is None):
            return replace(part, gaussians=recorded, instance=0, shadow=True)
        if self._lighting is None:
            return None

        road, sun = self._lighting
        world_from_ground = ground_under(pose, road.at(pose[:2, 3]))
        ground_from_local = np.linalg.inv(world_from_ground) @ pose
        scale = 2.0 ** np.round(np.log2(np.abs(ground_from_local[:3, :3]).max()))
        ground_from_local = _rounded(ground_from_local, (scale, scale, scale, 1))
        if sun.shade:
            sun = replace(sun, shade=_within_range(authored(prim, "real2sim:sunShade", sun.shade)))
        sun = sun.seen_from(world_from_ground)
        sun, as_recorded = (
            replace(sun, direction=tuple(_rounded(sun.direction))),
            float(_rounded(part.as_recorded)),
        )
        key = np.append(ground_from_local, (*sun.direction, sun.shade, as_recorded))
        last = self._casts.get((prim.GetPath(), copy))
        if not (
            last
            and (last.caster, last.recorded) == (part.gaussians, recorded)
            and np.array_equal(key, last.key)
        ):
            points = last.points if last and last.caster is part.gaussians else _hull_points(part.gaussians)
            hull = transform_points(ground_from_local, points)
            if np.ptp(hull, axis=0).max() > _MAX_SPAN:
                return None
            small = (
                recorded is None
                and np.ptp(hull[:, :2], axis=0).prod() < _SMALL
                and len(hull) > _HULL_POINTS / 2
            )
            discs = cast_outline(hull, sun) if small else cast_shadow(_settled(hull), sun)
            angles = (0.0, _FINE_PIXEL) if small else (0.0, 0.0)
            if recorded is not None:
                steady = replace(recorded, colour_waves=None)
                discs = joined([faded(discs, 1 - as_recorded), faded(steady, as_recorded)])
            last = self._casts[prim.GetPath(), copy] = _Cast(
                part.gaussians, points, recorded, key, discs, angles
            )
        return Placed(last.discs, world_from_ground, shadow=True, pixel_angles=last.pixel_angles)

    def _recorded(self, beside: Usd.Prim, time_s: float) -> Gaussians | None:
        if not (beside and has_api(beside, schema.RECORDED_SHADOW_API)):
            return None
        if beside.GetPath() not in self._readers:
            self._readers[beside.GetPath()] = SplatReader(beside)
        return self._readers[beside.GetPath()].gaussians(time_s)

    @cached_property
    def _sources(self) -> tuple[list[Usd.Prim], list[Usd.Prim]]:
        """The roads, and the scenes that may have a sun."""
        found = find_contents(self.stage)
        return found.roads, found.scenes

    @cached_property
    def _lighting(self) -> tuple[RoadPlanes, Sunlight] | None:
        roads, scenes = self._sources
        vertices = self.scale * world_mesh(roads).vertices
        if not len(vertices := vertices[np.isfinite(vertices).all(axis=1)]):
            return None
        return RoadPlanes(vertices), next(filter(None, map(sun_of, scenes)), Sunlight())

    def _on_change(self, notice: Usd.Notice.ObjectsChanged, _: Usd.Stage) -> None:
        resynced = notice.GetResyncedPaths()
        changed = {path.GetPrimPath() for path in (*resynced, *notice.GetChangedInfoOnlyPaths())}
        roots = [path for path in resynced if not path.IsPropertyPath()]
        self._readers = {
            path: reader
            for path, reader in self._readers.items()
            if path not in changed and not any(map(path.HasPrefix, roots))
        }
        watched = [prim.GetPath() for prims in self.__dict__.get("_sources", ()) for prim in prims]
        if roots or any(path.HasPrefix(root) for path in watched for root in changed):
            self.__dict__.pop("_sources", None)
            self.__dict__.pop("_lighting", None)


def sun_of(scene: Usd.Prim) -> Sunlight | None:
    direction = world_from_prim(scene, 0.0)[:3, :3] @ authored(scene, "real2sim:sunDirection", (0, 0, 0))
    if not 0 < (length := np.linalg.norm(direction)) < np.inf:
        return None
    x, y, z = (direction / length).tolist()
    return Sunlight((x, y, z), _within_range(authored(scene, "real2sim:sunShade", 0)))


def _rounded(values: ArrayLike, unit: ArrayLike = 1.0) -> Array:
    step = np.multiply(_STEP, unit)
    return np.round(np.divide(values, step)) * step


def _hull_points(gaussians: Gaussians) -> Array:
    """Some of the centres, less the stray ones that a captured object has."""
    points = gaussians.means[:: 1 + len(gaussians) // _HULL_POINTS]
    return points.clip(*np.quantile(points, (0.004, 0.996), axis=0))


def _settled(hull: Array) -> Array:
    """With a skirt on the ground, if it stands there.

    Seen at a slant, discs that float above the road seem to begin well behind the near wheels.
    """
    if hull[:, 2].min() > _TOUCHING:
        return hull
    middle = hull[:, :2].mean(axis=0)
    reach = np.abs(hull[:, :2] - middle).max(axis=0).clip(min=1.0)
    skirt = middle + (hull[:, :2] - middle) * (1 + _SKIRT / reach)
    return np.concatenate([hull, np.pad(skirt, ((0, 0), (0, 1)))])


def _within_range(shade: float) -> float:
    return min(shade, MAX_SHADE) if shade > 0 else 0.0
