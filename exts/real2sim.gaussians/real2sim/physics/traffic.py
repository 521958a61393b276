"""The actors that still follow their recorded paths, and which of them are about to be hit."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from real2sim.scene.model import BOX_CORNERS
from real2sim.scene.vehicles.bodywork import styles_of
from real2sim.stage.actors import StageActor
from real2sim.stage.walls import Wall
from real2sim.support.arrays import Array

GLANCE = 0.05
"""Seconds between two looks at the recorded paths."""

_LABEL_NOISE = 0.25
"""Metres by which two recorded boxes may overlap when nothing touched."""
_FORESIGHT = 20
"""Glances ahead within which two paths must overlap by more than that to count as a collision."""
_NEARLY = 0.1
"""Metres. A body may overhang its box by about this."""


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

    def overlap(self, other: "OrientedBox") -> float:
        """Metres that would part the two along the normal of a face. It is negative if they are apart."""
        edges = np.hstack([self.half_edges, other.half_edges])
        normals = (edges / np.maximum(np.linalg.norm(edges, axis=0), 1e-12)).T
        return float(
            (np.abs(normals @ edges).sum(axis=1) - np.abs(normals @ (self.centre - other.centre))).min()
        )

    def holds_any(self, points: Array, margin: float) -> bool:
        """Whether any of `points` [N, 3] is inside, or within `margin` metres."""
        halves = np.linalg.norm(self.half_edges, axis=0)
        return bool(
            (np.abs((points - self.centre) @ (self.half_edges / halves)) < halves + margin).all(1).any()
        )


def is_vehicle(label: str) -> bool:
    """Whether a class, such as `van` or `box_truck`, has four wheels or more."""
    return bool(styles_of(label)) or "trailer" in label


def label_box(actor: StageActor) -> Array:
    """[2, 3] the lowest and highest corner of its labelled box, in its own frame."""
    return BOX_CORNERS[[0, -1]] * actor.size


class Traffic:
    """Boxes at every `GLANCE` from `start`. They cost no more than reading their poses."""

    def __init__(self, actors: Iterable[StageActor], start: float) -> None:
        self.actors = {actor.name: actor for actor in actors}
        """Remove one from here when physics takes it over."""
        self._start = start
        self._boxes: dict[int, dict[str, OrientedBox | None]] = {}
        self._overlapped_at_first: dict[tuple[str, str], bool] = {}

    def box(self, name: str, glance: int) -> OrientedBox | None:
        """None while it does not exist."""
        boxes = self._boxes.setdefault(glance, {})
        if name not in boxes:
            actor, time_s = self.actors[name], self._start + glance * GLANCE
            box = OrientedBox.placed(actor.world_from_body(time_s), label_box(actor))
            boxes[name] = box if np.linalg.det(box.half_edges) and actor.visible(time_s) else None
        return boxes[name]

    def near(self, bounds: Array, glance: int) -> list[StageActor]:
        """Those that may come within a world-aligned box, `bounds` [2, 3], before the next glance."""
        return [
            self.actors[name]
            for name, centre, reach in zip(*self._spheres(glance), strict=True)
            if (np.abs(centre - np.clip(centre, *bounds)) < reach).all()
        ]

    def about_to_collide(self, walls: Sequence[Wall], glance: int) -> list[StageActor]:
        """Those whose paths lead into a wall or into each other within two glances."""
        self._boxes.pop(glance - 2, None)
        names, centres, reaches = self._spheres(glance)
        doomed = set()
        for wall, name in itertools.product(walls, names):
            solid = OrientedBox.placed(wall.world_from_wall, np.outer((-1, 1), wall.half_extents))
            if any(box.overlap(solid) > 0 for box in self._coming(name, glance)):
                doomed.add(name)
        close = np.linalg.norm(centres[:, None] - centres, axis=-1) < reaches[:, None] + reaches
        for first, second in np.argwhere(np.triu(close, 1)):
            if self._will_collide(names[first], names[second], glance):
                doomed |= {names[first], names[second]}
        return [actor for name, actor in self.actors.items() if name in doomed]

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
