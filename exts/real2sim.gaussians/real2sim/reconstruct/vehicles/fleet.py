"""All of a scene's vehicles, which are fitted part-way through training and completed after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from real2sim.assets.transforming import transformed
from real2sim.compute.threads import parallel_map, thread_count
from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.model import (
    PAVING_RULES,
    SHADOW_RULES,
    STATIC_PARTS,
    Fitted,
    Model,
    fixed_rules,
    shadow_times,
)
from real2sim.reconstruct.parts import HOME, Part
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.vehicles.clearing import ghosts, paved_over, paving
from real2sim.reconstruct.vehicles.coat import Coat
from real2sim.reconstruct.vehicles.completion import complete
from real2sim.reconstruct.vehicles.dressing import dress, fittings_of
from real2sim.reconstruct.vehicles.measuring import lay_out, measure, returns_on, standing
from real2sim.reconstruct.vehicles.sun import find_sun
from real2sim.reconstruct.vehicles.surroundings import Surroundings, survey
from real2sim.reconstruct.vehicles.tether import tether
from real2sim.reconstruct.vehicles.views import Look, looks_at, varied
from real2sim.scene.gaussians import Gaussians, Provenance, joined
from real2sim.scene.model import Actor, Vehicle
from real2sim.scene.poses import transform_points
from real2sim.scene.road import RoadPlanes
from real2sim.scene.shadows import LIFT, Sunlight, cast_shadow
from real2sim.scene.vehicles.bodywork import Bodywork, styles_of
from real2sim.scene.vehicles.mesh import body_mesh, outline_points
from real2sim.support.arrays import Array
from real2sim.support.progress import Progress, silent

_PHASE = "Fitting vehicles"
_BATCH = 4
"""Vehicles for each thread between reports of progress."""
_LOOKS = 10
_SMALLEST, _LARGEST = (1.8, 1.0, 0.9), (60.0, 4.5, 6.0)
"""Metres. A box outside these is no road vehicle, whatever its label."""
_SHADOW_MARGIN = 1.7
"""Metres in which a shadow can be learned beyond where it is expected."""
_PARKED_DISCS, _MOVING_DISCS = (40, 30), (64, 48)
"""Along and across a learned shadow. A parked vehicle's has paving under it, which is no finer."""
_SHADOW_LIFT = 0.045
"""Metres. Over the pressed road it can lie lower than a cast one, and so slides less with the view."""
_FAINTEST = 0.006
"""The opacity at which a shadow's disc is just drawn, and so can learn."""


@dataclass(frozen=True, eq=False)
class _Measured:
    actor: int
    body: Bodywork
    coat: Coat
    fittings: Gaussians
    ground: Surroundings


class Fleet:
    def __init__(self, model: Model, recording: Recording, evidence: Sequence[Evidence]) -> None:
        self._model, self._recording, self._evidence = model, recording, evidence

    @property
    def actors(self) -> list[int]:
        """Those that have a bodywork, or will get one."""
        if self._model.vehicles is not None:
            return list(self._model.vehicles)
        return [
            actor
            for actor, boxes in enumerate(self._recording.boxes)
            if self._recording.selection.bodywork
            and styles_of(boxes.track.label)
            and np.array_equal(boxes.track.size, np.clip(boxes.track.size, _SMALLEST, _LARGEST))
            and self._model.parts[STATIC_PARTS + actor].count
        ]

    def fit(self, progress: Progress = silent) -> None:
        """Give each vehicle a bodywork, move its frame to that, and start its Gaussians again on it."""
        model, road = self._model, RoadPlanes(self._model.road.vertices)
        if not self.actors:
            model.vehicles = {}
            return
        progress(_PHASE, 0.0)
        looks = looks_at(self._recording, self._evidence, model.motion, self.actors)
        measured: list[_Measured] = []
        actors, batch = list(looks), _BATCH * thread_count()
        for start in range(0, len(actors), batch):
            measured += parallel_map(
                lambda a: self._measure(a, looks[a], road), actors[start : start + batch]
            )
            progress(_PHASE, 0.9 * len(measured) / len(actors))
        model.sun, shades = find_sun([each.coat for each in measured], [each.ground for each in measured])
        fitted = parallel_map(lambda pair: self._start(*pair), zip(measured, shades, strict=True))
        model.vehicles = dict(zip(looks, fitted, strict=True))
        for index, part in enumerate(model.parts[:STATIC_PARTS]):
            kept = self._kept(part.means())
            model.parts[index] = part.gathered(
                torch.as_tensor(np.flatnonzero(kept), device=part.table.device)
            )
        progress(_PHASE, 1.0)

    def completed(self, actor: int, part: Part) -> Actor:
        model = self._model
        assert part.anchors is not None and model.vehicles is not None
        tether(part)
        fitted, homes = model.vehicles[actor], part.column(part.anchors, HOME).long().cpu().numpy()
        sun = self._sun(fitted.shade, self._middle_pose(actor))
        whole = complete(fitted.coat, sun, part.gaussians(), homes, fitted.fixed.gaussians())
        times = shadow_times(self._recording, model.motion, actor).tolist()
        shadows = dict(zip(times, map(_learned, fitted.shadows), strict=True))
        track, path = self._recording.boxes[actor].track, model.motion.actor_trajectory(actor)
        vehicle = Vehicle(fitted.body, *body_mesh(fitted.body), fitted.shade)
        return Actor(track.label, track.id, fitted.body.size, path, whole, vehicle, shadows)

    def cleared(self, static: Gaussians) -> Gaussians:
        """`static` without any vehicle's ghost or shadow, and with road where parked ones stand."""
        clouds = [static.select(self._kept(static.means))]
        for actor, fitted in (self._model.vehicles or {}).items():
            if fitted.paving.count:
                road = _moved(fitted.paving.gaussians(), self._middle_pose(actor))
                clouds.append(replace(road, provenance=np.full(len(road), Provenance.INFERRED, np.uint8)))
        return joined(clouds)

    def _measure(self, actor: int, looks: list[Look], road: RoadPlanes) -> _Measured:
        motion, track = self._model.motion, self._recording.boxes[actor].track
        returns = returns_on(self._recording, motion, actor)
        on_road = standing(motion.actor_trajectory(actor).world_from_body, road)
        best = varied(looks, np.array(track.size), _LOOKS)
        fit = measure(track.label, track.size, returns, best, on_road)
        motion.reframe(actor, fit.box_from_body)
        looks, best = ([look.reframed(fit.box_from_body) for look in each] for each in (looks, best))
        body, body_from_box = lay_out(fit.body, best), np.linalg.inv(fit.box_from_body)
        free = _moved(self._model.parts[STATIC_PARTS + actor].gaussians(), body_from_box)
        return _Measured(
            actor,
            body,
            Coat.of(body, looks, best),
            fittings_of(body, free, transform_points(body_from_box, returns)),
            survey(outline_points(body), self._middle_pose(actor), best),
        )

    def _start(self, measured: _Measured, shade: float) -> Fitted:
        model, actor, ground = self._model, measured.actor, measured.ground
        sun, device = self._sun(shade, ground.world_from_actor), str(model.sky.device)
        free, anchors, fixed = dress(measured.body, measured.coat, measured.fittings)
        rules = model.parts[STATIC_PARTS + actor].rules
        model.parts[STATIC_PARTS + actor] = Part.of(free, rules, device, anchors)
        poses = model.motion.actor_trajectory(actor).at(shadow_times(self._recording, model.motion, actor))
        suns = [self._sun(shade, pose) for pose in poses]
        discs = _PARKED_DISCS if model.motion.is_parked(actor) else _MOVING_DISCS
        shadows = [cast_shadow(ground.hull, each, suns, _SHADOW_MARGIN, discs) for each in suns]
        lowered = shadows[0].means * np.array([1, 1, _SHADOW_LIFT / LIFT], np.float32)
        faint = [
            replace(each, means=lowered, opacities=each.opacities.clip(min=_FAINTEST)) for each in shadows
        ]
        road = paving(ground, sun).select(slice(None if model.motion.is_parked(actor) else 0))
        return Fitted(
            body=measured.body,
            coat=measured.coat,
            fixed=Part.of(fixed, fixed_rules(rules), device),
            shade=shade,
            shadows=[Part.of(each, SHADOW_RULES, device) for each in faint],
            paving=Part.of(road, PAVING_RULES, device),
        )

    def _middle_pose(self, actor: int) -> Array:
        poses = self._model.motion.actor_trajectory(actor).world_from_body
        return poses[len(poses) // 2]

    def _sun(self, shade: float, world_from_actor: Array) -> Sunlight:
        return replace(self._model.sun, shade=shade).seen_from(world_from_actor)

    def _kept(self, means: Array) -> Array:
        """[N] whether static Gaussians at `means` [N, 3] are clear of every vehicle and its paving."""
        kept, motion = np.ones(len(means), bool), self._model.motion
        if self._model.vehicles and len(means):
            tree = KDTree(means, balanced_tree=False, compact_nodes=False)
            for actor, fitted in self._model.vehicles.items():
                poses = motion.actor_trajectory(actor).world_from_body
                kept[ghosts(means, tree, fitted.body, poses)] = False
                kept[paved_over(means, tree, fitted.paving.gaussians(), poses[0])] = False
        return kept


def _learned(shadow: Part) -> Gaussians:
    """Without the discs that stayed as faint as they began."""
    discs = shadow.gaussians()
    return replace(discs, opacities=discs.opacities * (discs.opacities > 1.5 * _FAINTEST))


def _moved(gaussians: Gaussians, new_from_old: Array) -> Gaussians:
    return transformed(gaussians, Rotation.from_matrix(new_from_old[:3, :3]), new_from_old[:3, 3], 1.0)
