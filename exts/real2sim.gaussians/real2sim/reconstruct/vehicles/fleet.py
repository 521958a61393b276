"""All of a scene's vehicles, at the two moments when they are worked on: part-way through training, and after."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from real2sim.assets.transforming import transformed
from real2sim.compute.threads import parallel_map
from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.model import PAVING_RULES, SHADOW_RULES, STATIC_PARTS, Fitted, Model
from real2sim.reconstruct.parts import LOOSE, Part
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.vehicles.clearing import ghosts, paved_over, paving
from real2sim.reconstruct.vehicles.completion import complete
from real2sim.reconstruct.vehicles.dressing import dress, exposure, fittings_of
from real2sim.reconstruct.vehicles.measuring import lay_out, measure, returns_on, standing
from real2sim.reconstruct.vehicles.skin import COARSE, FINE, Skin
from real2sim.reconstruct.vehicles.surroundings import Surroundings, find_sun, survey
from real2sim.reconstruct.vehicles.tether import tether
from real2sim.reconstruct.vehicles.views import Look, Sighting, looks_at, sight, varied
from real2sim.render import table
from real2sim.render.tensors import rows_of
from real2sim.scene.gaussians import Gaussians, Provenance, joined
from real2sim.scene.poses import transform_points
from real2sim.scene.road import RoadPlanes
from real2sim.scene.shadows import Sunlight, cast_shadow
from real2sim.scene.vehicles.bodywork import STYLES_BY_LABEL, Bodywork
from real2sim.scene.vehicles.mesh import outline_points
from real2sim.support.arrays import Array

_LOOKS = 12

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Study:
    """What the photos show of one vehicle."""

    body: Bodywork
    skin: Skin
    sighting: Sighting
    exposed: Array
    ground: Surroundings


class Fleet:
    def __init__(self, model: Model, recording: Recording, evidence: list[Evidence]) -> None:
        self._model, self._recording, self._evidence = model, recording, evidence
        self._studies: dict[int, _Study] = {}

    def fit(self) -> None:
        """Give each vehicle a bodywork, move its frame to that, and start its Gaussians again on it."""
        model = self._model
        actors = [
            actor
            for actor, boxes in enumerate(self._recording.boxes)
            if boxes.track.label in STYLES_BY_LABEL and model.parts[STATIC_PARTS + actor].count
        ]
        road = RoadPlanes(model.road.vertices)
        measured = parallel_map(lambda actor: self._measure(actor, road), actors)
        bodies = [body for body, _ in measured]
        self._studies = dict(zip(actors, parallel_map(lambda k: self._study(actors[k], bodies[k]), range(len(actors))), strict=True))
        model.sun, shades = find_sun([study.ground for study in self._studies.values()])
        fitted = parallel_map(lambda k: self._start(actors[k], shades[k], measured[k][1]), range(len(actors)))
        model.vehicles = dict(zip(actors, fitted, strict=True))
        for index, part in enumerate(model.parts[:STATIC_PARTS]):
            kept = self._kept(rows_of(part.table[:, table.MEAN])[: part.count].cpu().numpy())
            model.parts[index] = part.gathered(torch.as_tensor(np.flatnonzero(kept), device=part.table.device))

    def completed(self, actor: int, part: Part) -> Gaussians:
        assert part.anchors is not None
        assert self._model.vehicles is not None
        tether(part)
        fitted = self._model.vehicles[actor]
        if actor not in self._studies:  # Training was resumed.
            self._studies[actor] = self._study(actor, fitted.body)
        study, anchors = self._studies[actor], rows_of(part.anchors)[: part.count].cpu().numpy()
        return complete(
            study.skin,
            study.sighting,
            study.exposed,
            self._sun(actor, fitted.shade),
            part.gaussians(),
            anchors[:, table.MEAN],
            anchors[:, LOOSE] > 0,
        )

    def cleared(self, static: Gaussians) -> Gaussians:
        """`static` without any vehicle's ghost or shadow, and with road where parked ones stand."""
        clouds = [static.select(self._kept(static.means))]
        for actor, fitted in (self._model.vehicles or {}).items():
            if fitted.paving.count:
                road = _moved(fitted.paving.gaussians(), self._model.motion.actor_trajectory(actor).world_from_body[0])
                clouds.append(replace(road, provenance=np.full(len(road), Provenance.INFERRED, np.uint8)))
        return joined(clouds)

    def _measure(self, actor: int, road: RoadPlanes) -> tuple[Bodywork, Gaussians]:
        """Its bodywork, and its fittings."""
        motion, track = self._model.motion, self._recording.boxes[actor].track
        returns = returns_on(self._recording, motion, actor)
        on_road = standing(motion.actor_trajectory(actor).world_from_body, road)
        fit = measure(track.label, track.size, returns, self._looks(actor), on_road)
        motion.reframe(actor, fit.box_from_body)
        _log.info("%s %s: %s", track.label, track.id, fit.body)

        skin = Skin.of(fit.body, COARSE)
        looks = varied(self._looks(actor), np.array(fit.body.size), _LOOKS // 2)
        body = lay_out(fit.body, skin.points, sight(fit.body, skin.points, skin.normals, looks))
        body_from_box = np.linalg.inv(fit.box_from_body)
        free = _moved(self._model.parts[STATIC_PARTS + actor].gaussians(), body_from_box)
        return body, fittings_of(body, free, transform_points(body_from_box, returns))

    def _start(self, actor: int, shade: float, fittings: Gaussians) -> Fitted:
        model, study, sun = self._model, self._studies[actor], self._sun(actor, shade)
        old, device = model.parts[STATIC_PARTS + actor], str(model.sky.device)
        seeds, anchors = dress(study.body, study.skin, study.sighting, study.exposed, sun, fittings)
        model.parts[STATIC_PARTS + actor] = Part.of(seeds, old.rules, device, anchors)
        road = paving(study.ground, sun).select(slice(None if model.motion.is_parked(actor) else 0))
        shadow = Part.of(cast_shadow(study.ground.hull, sun), SHADOW_RULES, device)
        return Fitted(study.body, shade, shadow, Part.of(road, PAVING_RULES, device))

    def _study(self, actor: int, body: Bodywork) -> _Study:
        every = self._looks(actor)
        looks = varied(every, np.array(body.size), _LOOKS)
        skin, coarse = Skin.of(body, FINE), Skin.of(body, COARSE)
        nearest = KDTree(coarse.points, balanced_tree=False).query(skin.points[: len(skin.points) // 2], eps=0.5)[1]
        nearest = np.concatenate([nearest, coarse.across(np.arange(len(coarse.points)))[nearest]])
        sighting = sight(body, coarse.points, coarse.normals, looks).at(nearest)
        poses = self._model.motion.actor_trajectory(actor).world_from_body
        ground = survey(outline_points(body), poses[len(poses) // 2], looks)
        return _Study(body, skin, sighting, exposure(coarse, every)[nearest], ground)

    def _looks(self, actor: int) -> list[Look]:
        return looks_at(self._recording, self._evidence, self._model.motion, actor)

    def _sun(self, actor: int, shade: float) -> Sunlight:
        sun = replace(self._model.sun, shade=shade)
        return sun.seen_from(self._studies[actor].ground.world_from_actor)

    def _kept(self, means: Array) -> Array:
        kept, motion = np.ones(len(means), bool), self._model.motion
        if self._model.vehicles and len(means):
            tree = KDTree(means, balanced_tree=False, compact_nodes=False)
            for actor, fitted in self._model.vehicles.items():
                poses = motion.actor_trajectory(actor).world_from_body
                kept[ghosts(means, tree, fitted.body, poses)] = False
                kept[paved_over(means, tree, fitted.paving.gaussians(), poses[0])] = False
        return kept


def _moved(gaussians: Gaussians, new_from_old: Array) -> Gaussians:
    return transformed(gaussians, Rotation.from_matrix(new_from_old[:3, :3]), new_from_old[:3, 3], 1.0)
