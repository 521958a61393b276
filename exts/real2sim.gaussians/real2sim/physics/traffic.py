"""The actors that still follow their recorded paths, and which of them are about to be hit."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from real2sim.scene.model import BOX_CORNERS, Collider
from real2sim.scene.vehicles.bodywork import is_vehicle
from real2sim.stage.actors import StageActor
from real2sim.stage.motion import has_another_path, was_moved
from real2sim.stage.read import SceneStage
from real2sim.stage.space import world_from_prim
from real2sim.support.arrays import Array

GLANCE = 0.05
"""Seconds between two looks at the recorded paths."""

_LABEL_NOISE = 0.25
"""Metres by which two recorded boxes may overlap when nothing touched."""
_FORESIGHT = 20
"""Glances ahead within which two paths must overlap by more than that to count as a collision."""
_NEARLY = 0.1
"""Metres. A body may overhang its box by about this."""
_TOUCHING = 0.06
"""Metres between a body and a replayed actor at which that actor is taken over too."""
_EGO_SIZE = 1.0
"""Metres around a camera that its own vehicle fills."""
_NOWHERE = np.zeros(3)
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


@dataclass(frozen=True, eq=False)
class OrientedBox:
    centre: Array
    """[3] metres."""
    half_edges: Array
    """[3, 3] whose columns run from the centre to three faces."""

    @classmethod
    def placed(cls, world_from_local: Array, corners: Array) -> "OrientedBox":
        """The box with the lowest and highest `corners` [2, 3] in some frame."""
        linear = world_from_local[:3, :3]
        return cls(
            linear @ corners.mean(axis=0) + world_from_local[:3, 3], linear * (corners[1] - corners[0]) / 2
        )

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.half_edges))

    def overlap(self, other: "OrientedBox", travel: Array = _NOWHERE) -> float:
        """Metres that would part the two along the normal of a face. It is negative if they are apart.

        This one counts as everywhere on its way, as it moves by `travel` [3].
        """
        edges = np.hstack([self.half_edges, other.half_edges])
        normals = (edges / np.maximum(np.linalg.norm(edges, axis=0), 1e-12)).T
        reaches = np.abs(normals @ edges).sum(axis=1) + np.abs(normals @ travel) / 2
        return float((reaches - np.abs(normals @ (self.centre + travel / 2 - other.centre))).min())

    def holds_any(self, points: Array, margin: float) -> bool:
        """Whether any of `points` [N, 3] is inside, or within `margin` metres."""
        halves = np.linalg.norm(self.half_edges, axis=0)
        return bool(
            (np.abs((points - self.centre) @ (self.half_edges / halves)) < halves + margin).all(1).any()
        )


def label_box(actor: StageActor) -> Array:
    """[2, 3] the lowest and highest corner of its labelled box, in its own frame."""
    return BOX_CORNERS[[0, -1]] * actor.size


def driven_footprints(scene: SceneStage) -> Array:
    """[K, 4, 2] the corners of places where an actor, or the rig, was recorded."""
    times, footprints = scene.frame_times[:: 1 + len(scene.frame_times) // 1000], [np.zeros((0, 4, 2))]
    for actor in scene.actors:
        if not (was_moved(actor) or has_another_path(actor)):
            keyed = actor.motion_times()
            poses = np.array(
                [actor.world_from_body(time_s) for time_s in (keyed[::2] if len(keyed) else [0.0])]
            )
            corners = _SQUARE * (np.array(actor.size[:2]) / 2 + 2 * _NEARLY)
            footprints.append(corners @ poses[:, :2, :2].mT + poses[:, None, :2, 3])
    for camera in scene.camera_names[:1] if len(scene.frame_numbers) > 1 else ():
        places = np.array([world_from_prim(scene.camera_prim(camera), time_s)[:2, 3] for time_s in times])
        footprints.append(places[:, None] + _EGO_SIZE * _SQUARE)
    return np.concatenate(footprints)


class Traffic:
    """Boxes at every `GLANCE` from `start`. They cost no more than reading their poses."""

    def __init__(self, actors: Iterable[StageActor], start: float, edited: Collection[str]) -> None:
        """Only the paths of the `edited` can lead into scenery."""
        self.actors = {actor.name: actor for actor in actors}
        """Remove one from here when physics takes it over."""
        self._start, self._edited = start, edited
        self._collider_boxes: dict[Collider, OrientedBox] = {}
        self._boxes: dict[int, dict[str, OrientedBox | None]] = {}
        self._overlapped_at_first: dict[tuple[str, str], bool] = {}

    def replace(self, actors: Iterable[StageActor]) -> None:
        """For paths that are decided as they go: forget what was foreseen of the earlier ones."""
        self.actors, self._boxes = {actor.name: actor for actor in actors}, {}

    def box(self, name: str, glance: int) -> OrientedBox | None:
        """None while it does not exist."""
        boxes = self._boxes.setdefault(glance, {})
        if name not in boxes:
            actor, time_s = self.actors[name], self._start + glance * GLANCE
            box = OrientedBox.placed(actor.world_from_body(time_s), label_box(actor))
            boxes[name] = box if np.linalg.det(box.half_edges) and actor.visible(time_s) else None
        return boxes[name]

    def near(self, bounds: Array, glance: int) -> list[tuple[int, StageActor]]:
        """Those that may come within each world-aligned box of `bounds` [B, 2, 3] before the next glance."""
        names, centres, reaches = self._spheres(glance)
        gaps = np.abs(centres - np.clip(centres, bounds[:, :1], bounds[:, 1:])).max(axis=2, initial=0.0)
        return [(index, self.actors[names[row]]) for index, row in np.argwhere(gaps < reaches).tolist()]

    def is_in_the_way(
        self, actor: StageActor, box: OrientedBox, velocity: Array, whirl: float, now: float
    ) -> bool:
        """Whether a `box` will reach it soon after the glance `now`. Its corners also move at `whirl` m/s."""
        if actor.name not in self.actors or not (here := self.box(actor.name, int(now))):
            return False
        step = (self.box(actor.name, int(now) + 1) or here).centre - here.centre
        here, glances = OrientedBox(here.centre + step * (now % 1), here.half_edges), 1.2 - now % 1
        return box.overlap(here, (velocity * GLANCE - step) * glances) > -_TOUCHING - whirl * GLANCE * glances

    def about_to_collide(
        self, colliders: Sequence[Collider], scenery: Callable[[Array], Array], glance: int
    ) -> list[StageActor]:
        """Those whose paths lead into a collider or into each other within two glances.

        So do edited paths that lead into the `scenery`, which gives its points in a world-aligned box.
        """
        self._boxes.pop(glance - 2, None)
        if not self.actors:
            return []
        names, centres, reaches = self._spheres(glance)
        self._collider_boxes = {
            c: self._collider_boxes.get(c) or _box_around(c) for c in colliders if len(c.mesh.triangles)
        }
        doomed = set()
        for name, centre, reach in zip(names, centres, reaches, strict=True):
            coming = self._coming(name, glance)
            for solid in self._collider_boxes.values():
                if np.linalg.norm(solid.centre - centre) < solid.radius + reach:
                    doomed |= {name for box in coming if box.overlap(solid) > 1e-3}
            if name in self._edited and not np.allclose(coming[0].centre, coming[-1].centre, atol=0.01):
                points = scenery(centre + np.outer((-1, 1), (reach,) * 3))
                doomed |= {name for box in coming if box.holds_any(points, 0.0)}
        close = np.linalg.norm(centres[:, None] - centres, axis=-1) < reaches[:, None] + reaches
        for first, second in np.argwhere(np.triu(close, 1)):
            if self._will_collide(names[first], names[second], glance):
                doomed |= {names[first], names[second]}
        return [actor for name, actor in self.actors.items() if name in doomed]

    def merged(self) -> list[tuple[str, str]]:
        """The pairs that an edit has put inside each other at the start."""
        boxes = {name: box for name in self.actors if (box := self.box(name, 0))}
        edited = [name for name in boxes if name in self._edited]
        return [
            (name, other)
            for name in edited
            for other, box in boxes.items()
            if (other not in self._edited or other > name)
            and np.linalg.norm(box.centre - boxes[name].centre) < box.radius + boxes[name].radius
            and box.overlap(boxes[name]) > 2 * _LABEL_NOISE
        ]

    def _coming(self, name: str, glance: int) -> list[OrientedBox]:
        return [box for ahead in range(3) if (box := self.box(name, glance + ahead))]

    def _spheres(self, glance: int) -> tuple[list[str], Array, Array]:
        """The names, centres [N, 3] and radii [N] of spheres around each actor's next two glances."""
        paths = {name: boxes for name in self.actors if (boxes := self._coming(name, glance))}
        centres = np.array([(boxes[0].centre + boxes[-1].centre) / 2 for boxes in paths.values()]).reshape(
            -1, 3
        )
        firsts = np.array([boxes[0].centre for boxes in paths.values()]).reshape(-1, 3)
        radii = np.array([boxes[0].radius for boxes in paths.values()])
        return list(paths), centres, radii + np.linalg.norm(centres - firsts, axis=1) + 2 * _NEARLY

    def _will_collide(self, first: str, second: str, glance: int) -> bool:
        """Real logs have boxes that overlap: people who walk together, and objects labelled twice."""

        def overlap(ahead: int) -> float:
            boxes = self.box(first, glance + ahead), self.box(second, glance + ahead)
            return boxes[0].overlap(boxes[1]) if boxes[0] and boxes[1] else -np.inf

        if (
            not (is_vehicle(self.actors[first].label) or is_vehicle(self.actors[second].label))
            or overlap(0) == -np.inf
        ):
            return False
        if self._overlapped_at_first.setdefault((first, second), overlap(0) > _LABEL_NOISE):
            return False
        soon = max(overlap(1), overlap(2)) > -_NEARLY
        return soon and any(overlap(ahead) > _LABEL_NOISE for ahead in range(_FORESIGHT))


def _box_around(collider: Collider) -> OrientedBox:
    """Along the axes of its first triangle, which for a cube are its own."""
    a, b, c = collider.mesh.vertices[collider.mesh.triangles[0]]
    shortest = min(b - a, c - b, a - c, key=lambda edge: float(edge @ edge))
    axes = np.linalg.qr(np.column_stack([shortest, np.cross(b - a, c - a), b - a]))[0]
    along = collider.mesh.vertices @ axes
    low, high = along.min(axis=0), along.max(axis=0)
    return OrientedBox(axes @ (low + high) / 2, axes * np.maximum(high - low, 1e-6) / 2)
