"""Collisions, as a bake notes them for each of its actors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pxr import Gf, Vt

from real2sim.stage.read import SceneStage, bake_layers
from real2sim.stage.schema import BAKE_KEY
from real2sim.support.errors import InputError


@dataclass(frozen=True)
class Collision:
    """One blow, as one actor felt it. Where two actors meet, each has its own."""

    actor: str
    time: float
    """Seconds, at the first touch."""
    duration: float
    """Seconds, up to 0.3. A longer contact goes on as another collision."""
    others: tuple[str, ...]
    """The names of the actors and the paths of the obstacles that it touched."""
    velocity_change: tuple[float, float, float]
    """m/s in the world: the greatest change of its cabin's velocity since just before."""

    @property
    def delta_v(self) -> float:
        """m/s."""
        return math.hypot(*self.velocity_change)


def collisions_to_usd(collisions: Sequence[Collision]) -> dict[str, object]:
    return {
        str(index): {
            "time": float(each.time),
            "duration": float(each.duration),
            "others": Vt.StringArray(each.others),
            "velocityChange": Gf.Vec3d(*each.velocity_change),
        }
        for index, each in enumerate(collisions)
    }


def read_collisions(scene: SceneStage) -> tuple[Collision, ...]:
    """Of the actors that are still there. A later bake replaces an actor's from its own start on."""
    names, found = {actor.path: actor.name for actor in scene.actors}, list[Collision]()
    for layer in reversed(bake_layers(scene.stage)):
        try:
            for path, note in layer.customLayerData[BAKE_KEY].get("actors", {}).items():
                if name := names.get(path):
                    found = [each for each in found if each.actor != name or each.time < note["start"]]
                    found += [_collision(name, values) for values in note.get("collisions", {}).values()]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{layer.identifier}: its notes of collisions are damaged") from None
    return tuple(sorted(found, key=lambda each: (each.time, each.actor)))


def _collision(actor: str, values: dict[str, Any]) -> Collision:
    x, y, z = map(float, values["velocityChange"])
    others = tuple(map(str, values["others"]))
    return Collision(actor, float(values["time"]), float(values["duration"]), others, (x, y, z))
