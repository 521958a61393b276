"""Which of a scene's actors, or which new one, plays each part in a scenario."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from real2sim.scenario.format import ActorEntry, LoseControl
from real2sim.scenario.venue.mapping import Survey
from real2sim.scene.lines import in_plan
from real2sim.scene.vehicles.bodywork import Style, is_vehicle
from real2sim.sensors.kinds import kind_of
from real2sim.stage.read import SceneStage
from real2sim.support.errors import InputError, unknown_name

WALKER = "pedestrian"
STOCK = {"car": Style.HATCHBACK, **{style.value: style for style in Style}, WALKER: None}
"""What may follow `new`."""

_IN_LANE, _BESIDE, _NEARBY = 1.8, 5.5, 20.0
"""Metres to the side of the route."""
_ON_TWO_WHEELS = "cyclist", "motorcyclist", "bicycle", "motorcycle"
"""nuScenes has one box for a cycle and its rider, and names it after the cycle."""


@dataclass(frozen=True)
class Sighting:
    """An actor as the run begins, or when it first appears."""

    label: str
    ahead: float
    left: float
    agreement: float
    """The cosine between its heading and the route's."""
    parked: bool
    late: bool

    @property
    def with_the_ego(self) -> bool:
        return is_vehicle(self.label) and self.agreement > 0.7


ROLES: dict[str, Callable[[Sighting], bool]] = {
    "lead vehicle": lambda s: s.with_the_ego and s.ahead > 0 and abs(s.left) < _IN_LANE,
    "following vehicle": lambda s: s.with_the_ego and s.ahead < 0 and abs(s.left) < _IN_LANE,
    "vehicle beside": lambda s: s.with_the_ego and not s.parked and _IN_LANE <= abs(s.left) < _BESIDE,
    "oncoming vehicle": lambda s: is_vehicle(s.label) and not s.parked and s.agreement < -0.7 and s.ahead > 0,
    "parked vehicle": lambda s: is_vehicle(s.label) and s.parked and s.ahead > 0,
    "pedestrian": lambda s: kind_of(s.label).own == "pedestrian",
    "cyclist": lambda s: kind_of(s.label).own in _ON_TWO_WHEELS,
}


def cast_of(
    scene: SceneStage, survey: Survey, actors: Mapping[str, ActorEntry], where: str
) -> dict[str, str]:
    """For each of `actors`: the name of one in the scene, or `new` and a key of `STOCK`."""
    sightings = {}
    for actor in scene.actors:
        track = survey.tracks[actor.name]
        along, left = survey.route.locate(track.places[0])
        heading = in_plan(track.poses[0, :3, 0]) / survey.route.tangent(along)
        agreement, late = (
            math.cos(math.atan2(heading.imag, heading.real)),
            track.span[0] > 0.5 and not track.parked,
        )
        sightings[actor.name] = Sighting(
            actor.label, along - survey.start, left, agreement, track.parked, late
        )
    wishes = {name: entry.who or [name] for name, entry in actors.items()}
    # A role never takes an actor that another part asks for by name.
    taken = {wish for each in wishes.values() for wish in each[:1] if wish in sightings}
    cast: dict[str, str] = {}
    for name, entry in actors.items():
        here = f"{where}: actors.{name}"
        found = [_choice(wish, sightings, taken, set(cast.values())) for wish in wishes[name]]
        for wish, choice in zip(wishes[name], found, strict=True):
            # One scene's names may be among several wishes, and are then passed over on others.
            if (
                choice is None
                and _role(wish) not in ROLES
                and (len(found) == 1 or not any(found) or " " in wish)
            ):
                known = [*sightings, *ROLES, *(f"new {kind}" for kind in STOCK)]
                if wish in sightings:
                    raise InputError(f"{here}: {wish} already plays another part")
                raise InputError(f"{here}: {unknown_name('actor or role', wish, known, scene.source)}")
        if not (choice := next(filter(None, found), None)):
            raise InputError(f"{here}: {scene.source} has no {' and no '.join(map(_role, wishes[name]))}")
        if choice not in sightings and not entry.start.placed:
            raise InputError(f"{here}: a {choice} needs start.ahead or start.reached_in")
        wheeled = is_vehicle(sightings[choice].label) if choice in sightings else WALKER not in choice
        if not wheeled and any(isinstance(step.named[1], LoseControl) for step in entry.do):
            raise InputError(f"{here}: {choice} is no vehicle, so it cannot lose control")
        cast[name] = choice
        taken.add(choice)
    return cast


def _role(wish: str) -> str:
    return (
        " ".join(wish.lower().replace("_", " ").replace("-", " ").split())
        .removeprefix("the ")
        .removeprefix("a ")
    )


def _choice(wish: str, sightings: Mapping[str, Sighting], taken: set[str], cast: set[str]) -> str | None:
    if wish in sightings:
        return None if wish in cast else wish
    if (role := _role(wish)).startswith("new "):
        return role if role.removeprefix("new ") in STOCK else None
    fitting = [
        name
        for name, each in sightings.items()
        if role in ROLES and ROLES[role](each) and name not in taken and abs(each.left) < _NEARBY
    ]
    return min(
        fitting,
        key=lambda n: (sightings[n].late, math.hypot(sightings[n].ahead, sightings[n].left)),
        default=None,
    )
