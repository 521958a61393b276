"""An actor's path as the editors show it: a line, waypoints to drag, and steps by which to re-time it."""

import math
from dataclasses import dataclass

import numpy as np

from real2sim.stage.actors import StageActor
from real2sim.stage.changes import Bend, Vector
from real2sim.stage.motion import read_path
from real2sim.stage.paths import bend_shares, has_editable_path
from real2sim.stage.read import SceneStage
from real2sim.support.arrays import Array

RETIMINGS = {
    # Seconds of delay, and the multiple of its speed.
    "Earlier": (-0.25, 1.0),
    "Later": (0.25, 1.0),
    "Slower": (0.0, 1 / 1.1),
    "Faster": (0.0, 1.1),
}

WAYPOINT_RADIUS = 0.4
"""Metres, of the disc that marks one."""

_MOST_WAYPOINTS, _MOST_POINTS = 24, 200
_LEAST_GAP = 1.0
"""Metres between waypoints. The track of a parked car wanders less."""


@dataclass(frozen=True, eq=False)
class Route:
    actor: str
    times: Array
    line: Array
    """[N, 3] where it is at `times`."""
    waypoint_times: Array
    span: float
    """Seconds on each side of a waypoint that bend with it."""

    @classmethod
    def of(cls, scene: SceneStage, actor: StageActor, time_s: float) -> "Route | None":
        """None for one that goes nowhere, or that a velocity or a bake takes off its path."""
        if not has_editable_path(scene, actor) or actor.authored_velocity(time_s) is not None:
            return None
        path = read_path(actor)
        first, last = max(path.times[0], 0.0), path.times[-1]
        if last <= first:
            return None
        times = np.linspace(first, last, min(len(path.times) + 30, _MOST_POINTS))
        line = _along(times, path.times, path.world_from_body[:, :3, 3])
        step = math.ceil((last - first) / _MOST_WAYPOINTS)
        offered = np.linspace(first, last, max(round((last - first) / step), 1) + 1)
        places, kept = _along(offered, times, line), [0]
        for index, place in enumerate(places):
            if np.linalg.norm(place - places[kept[-1]]) >= _LEAST_GAP:
                kept.append(index)
        # Under the actor itself, a waypoint would be in the way of the handles that move it.
        away = np.linalg.norm(places[kept] - actor.world_from_body(time_s)[:3, 3], axis=1)
        shown = offered[kept][away > 0.6 * actor.size_in_world(time_s)[0]]
        return cls(actor.path, times, line, shown, 2.0 * step) if len(kept) > 1 else None

    @property
    def waypoints(self) -> Array:
        """[K, 3]."""
        return _along(self.waypoint_times, self.times, self.line)

    def bend(self, index: int, shift: Array) -> Bend:
        """The edit that moves a waypoint by a level `shift` in the world."""
        by = Vector(x=float(shift[0]), y=float(shift[1]))
        return Bend(self.actor, by, float(self.waypoint_times[index]), self.span)

    def bent_line(self, index: int, shift: Array) -> Array:
        """About what that edit makes of `line`."""
        shares = bend_shares(self.times, self.waypoint_times[index], self.span)
        return self.line + np.outer(shares, (shift[0], shift[1], 0.0))


def _along(times: Array, known_at: Array, places: Array) -> Array:
    return np.column_stack([np.interp(times, known_at, column) for column in places.T])
