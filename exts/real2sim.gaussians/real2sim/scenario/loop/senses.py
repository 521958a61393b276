"""An instant of a run, for the sensors: the venue's stage, with the actors where the run has them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.loop.episode import Episode
from real2sim.scenario.venue.players import Player
from real2sim.scenario.venue.tracks import STANDING
from real2sim.scene.cameras import READOUT_SHARES, View
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.poses import rigid
from real2sim.scene.snapshot import Placed, Snapshot
from real2sim.scene.weather import CLEAR
from real2sim.sensors.lidar.casting import PATH_SHARES
from real2sim.sensors.mounts import CameraMount
from real2sim.sensors.suite import Moment
from real2sim.stage.space import Placings
from real2sim.support.arrays import Array

if TYPE_CHECKING:
    from real2sim.sensors.weather.conditions import Conditions

_BRAKE_LAMPS = 1.0, 2.5
"""m/s², from a brake lamp's first light to its full."""


@dataclass(frozen=True, eq=False)
class _Posed:
    player: Player
    pose: Array
    twist: Array
    shapes: tuple[Gaussians, ...]
    braking: float | None
    """None for one whose lamps are off."""
    replaying: bool


class LoopMoment(Moment):
    """It keeps what it needs, so it may be read after the episode has gone on."""

    def __init__(self, episode: Episode) -> None:
        super().__init__(episode.venue.sensors, episode.time)
        self._venue, self._seed, self.weather = episode.venue, episode.seed, episode.venue.weather
        dented = {
            r.participant.actor.name: r.shape_at(episode.run.world.ticks) for r in episode.run.recordings
        }
        self._actors = [
            _Posed(
                agent.player,
                agent.pose,
                agent.twist,
                (shape.gaussians,)
                if (shape := dented.get(agent.name))
                else agent.player.shapes(agent.shape_time),
                _braking(agent, agent is episode.ego),
                agent.replaying,
            )
            for agent in (episode.ego, *episode.others)
            if agent.present
        ]
        self.world_from_ego, self._twist = episode.ego.pose, episode.ego.twist

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot((*self._outside.parts, *self._drawn(self._actors[0])), self._outside.sky)

    def seen_by(self, view: View) -> Snapshot:
        inside = self._parts_of(self._actors[0])[0].carries(view.world_from_camera[:3, 3])
        return self._outside if inside else self.snapshot

    @cached_property
    def _conditions(self) -> "Conditions | None":
        if self.weather == CLEAR:
            return None
        from real2sim.sensors.weather.outdoors import Driving

        braking = {
            each.player.actor.instance: each.braking for each in self._actors if each.braking is not None
        }
        found = self.tools.outdoors.conditions(self.time, Driving(self.world_from_ego, self._twist, braking))
        return found and replace(found, seed=self._seed)

    @cached_property
    def _outside(self) -> Snapshot:
        """All but the ego. What replays is drawn alike in every run."""
        venue, parts = self._venue, list(self._venue.backdrop.parts)
        for each in self._actors[1:]:
            drawn = partial(self._drawn, each)
            parts += venue.kept((each.player, self.time), drawn) if each.replaying else drawn()
        return Snapshot(tuple(parts), venue.backdrop.sky)

    @cached_property
    def _placings(self) -> Placings:
        return Placings(self._venue.scene.stage, self.time)

    def _mounted(self, camera: str, size: tuple[int, int] | None) -> tuple[CameraMount, View]:
        mount, view = self._venue.kept((camera, size, self.time), partial(super()._mounted, camera, size))
        pose = self.world_from_ego @ self._venue.staged_from_world @ view.world_from_camera
        seconds = view.lens.readout_seconds
        travel = np.linalg.inv(pose) @ self._moved(pose, seconds * READOUT_SHARES) if seconds else None
        return mount, replace(view, world_from_camera=pose, travel=travel)

    def _solids(self) -> Snapshot:
        actors = (part for each in self._actors[1:] for part in self._parts_of(each) if len(part.gaussians))
        return Snapshot((*self._venue.unseen, *self._venue.backdrop.parts, *actors))

    def _path(self, lidar: str, span: float) -> Array:
        return self._moved(self.world_from_ego @ self._venue.body_from_lidar[lidar], span * PATH_SHARES)

    def _moved(self, pose: Array, delays: Array) -> Array:
        """[K, 4, 4] of something on the ego, if that keeps its velocity and its spin."""
        spin, velocity = self._twist[(2, 0, 1), (1, 2, 0)], (self._twist @ pose)[:3, 3]
        poses = rigid(Rotation.from_rotvec(np.outer(delays, spin))) @ pose
        poses[:, :3, 3] = pose[:3, 3] + np.outer(delays, velocity)
        return poses

    def _drawn(self, each: _Posed) -> list[Placed]:
        """With its light, and its shadow."""
        parts = []
        for reader, solid in zip(each.player.actor.splats, self._parts_of(each), strict=True):
            parts.append(part := reader.lit(solid, self._placings))
            if shadow := self._venue.scene.shadows.shadow(reader.prim, part, self.time):
                parts.append(replace(shadow, twist=each.twist, cabin=part.cabin))
        return [part for part in parts if len(part.gaussians)]

    def _parts_of(self, each: _Posed) -> list[Placed]:
        player = each.player
        cabin = player.box if player is self._venue.ego else None
        return [
            Placed(shape, each.pose @ mount, player.actor.instance, twist=each.twist, cabin=cabin)
            for shape, mount in zip(each.shapes, player.mounts, strict=True)
        ]


def _braking(agent: Agent, is_ego: bool) -> float | None:
    if not (is_ego or agent.intent.speed or agent.intent.braking or (agent.track and not agent.track.parked)):
        return None
    if agent.speed < STANDING or agent.hit:
        return 1.0
    return 0.0 if agent.replaying else float(np.interp(-agent.command.acceleration, _BRAKE_LAMPS, (0, 1)))
