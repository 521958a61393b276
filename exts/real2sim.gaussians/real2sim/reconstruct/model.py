"""A scene under training, and how it begins."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from real2sim.reconstruct.bending import Bending, bends
from real2sim.reconstruct.motion import Motion
from real2sim.reconstruct.parts import Part, Rules
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.seeds import BOX_MARGIN, Seeds
from real2sim.reconstruct.vehicles.coat import Coat
from real2sim.render.table import MAX_WAVES, Layout
from real2sim.scene.gaussians import Gaussians, joined
from real2sim.scene.model import Mesh
from real2sim.scene.shadows import Sunlight
from real2sim.scene.snapshot import Sky
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.support.arrays import Array

BACKGROUND, ROAD, STATIC_PARTS = range(3)
"""The first two parts, which come before the actors."""
MAX_GAUSSIANS = 20_000_000
SHADOW_RULES = Rules(Layout(0), learning="opacity")
PAVING_RULES = Rules(Layout(0), learning="nothing")

_PIXELS_PER_GAUSSIAN = 19
"""The default budget gives a Gaussian to this many pixels of every surface, as the nearest photo shows it."""
_MIN_GROWTH, _MAX_GROWTH = 1.5, 10.0
"""Bounds on that budget, as multiples of the seeds."""
_ACTOR_MAX_SCALE = 0.3
_WAVES, _PARKED_WAVES = MAX_WAVES - 1, 3
"""Finishing adds a constant one."""
_FRAMES_PER_WAVE = 3
_FRAMES_PER_SHADOW, _MOST_SHADOWS = 3, 24


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a vehicle has in training beside its Gaussians. The parts are in its frame."""

    body: Bodywork
    coat: Coat
    fixed: Part
    """The coat's fixed tiles. The actor's own part has the free ones."""
    shade: float
    """The `Sunlight.shade` that it casts."""
    shadows: list[Part]
    """One for each of its `shadow_times`."""
    paving: Part
    """The road in that shadow, if it is parked. It learns nothing, so all darkness goes to the shadow."""

    def parts(self, phase: float) -> tuple[Part, Part, Part]:
        """Its fixed tiles, its shadow at a time from 0 to 1 along its track, and the paving."""
        shadow = self.shadows[round(min(max(phase, 0), 1) * (len(self.shadows) - 1))]
        return self.fixed, shadow, self.paving


@dataclass(eq=False)
class Model:
    parts: list[Part]
    sky: Tensor
    motion: Motion
    road: Mesh
    seeds: int
    budget: int
    seen_sky: Array
    """See `Sky.seen`."""
    bendings: dict[int, Bending]
    """By actor."""
    errors: Array
    """For each photo, how much it had to teach when it was last used."""
    order: Array
    """The photos of this round: see `Feed`."""
    steps: int = 0
    progress: float = 0.0
    """How far along the schedule it is, from 0 to 1."""
    vehicles: dict[int, Fitted] | None = None
    """By actor, once they have been fitted."""
    sun: Sunlight = field(default_factory=Sunlight)

    @property
    def count(self) -> int:
        return sum(part.count for part in self.parts)


def fixed_rules(of_actor: Rules) -> Rules:
    return Rules(of_actor.layout, calm=True, learning="colour")


def shadow_times(recording: Recording, motion: Motion, actor: int) -> Array:
    """When a vehicle's shadow is learned. It changes as the vehicle turns, or drives from shade into sun."""
    times = recording.times[recording.boxes[actor].frames]
    count = 1 if motion.is_parked(actor) else min(1 + len(times) // _FRAMES_PER_SHADOW, _MOST_SHADOWS)
    return np.linspace(times[0], times[-1], count)


def rules_of(recording: Recording, motion: Motion, degree: int) -> list[Rules]:
    rules = [Rules(Layout(degree)), Rules(Layout(degree))]
    for actor, boxes in enumerate(recording.boxes):
        length, width, height = boxes.track.size
        x, y = length / 2 + BOX_MARGIN, width / 2 + BOX_MARGIN
        most_waves = _PARKED_WAVES if motion.is_parked(actor) else _WAVES
        layout = Layout(degree, min(most_waves, max(0, len(boxes.frames) // _FRAMES_PER_WAVE - 1)))
        rules.append(Rules(layout, _ACTOR_MAX_SCALE, (-x, -y, -0.1), (x, y, height + BOX_MARGIN), calm=True))
    return rules


def bendings_of(recording: Recording, device: str) -> dict[int, Bending]:
    return {actor: Bending(boxes, device) for actor, boxes in enumerate(recording.boxes) if bends(boxes)}


def begin(
    recording: Recording,
    seeds: Seeds,
    sky: Sky,
    motion: Motion,
    road: Mesh,
    degree: int,
    budget: int | None,
    device: str,
) -> Model:
    assert sky.seen is not None
    rules = rules_of(recording, motion, degree)
    clouds = [seeds.background, seeds.road, *seeds.actors]
    total = sum(map(len, clouds))
    growth = min(max(seeds.pixels_apart**2 / _PIXELS_PER_GAUSSIAN, _MIN_GROWTH), _MAX_GROWTH)
    budget = budget or min(round(growth * total) + len(seeds.unseen_road), MAX_GAUSSIANS)
    if total > 0.7 * budget:
        clouds = [_sparser(cloud, 0.7 * budget / total) for cloud in clouds]
    # What was not seen gives way to what was, on a tight budget.
    if sum(map(len, clouds)) + len(seeds.unseen_road) < 0.9 * budget:
        clouds[ROAD] = joined([clouds[ROAD], seeds.unseen_road])
    parts = [Part.of(cloud, each, device) for cloud, each in zip(clouds, rules, strict=True)]
    texture, bendings = torch.tensor(sky.texture, device=device), bendings_of(recording, device)
    count, photos = sum(map(len, clouds)), len(recording.photos)
    return Model(
        parts, texture, motion, road, count, budget, sky.seen, bendings, np.ones(photos), np.arange(photos)
    )


def _sparser(seeds: Gaussians, share: float) -> Gaussians:
    kept = seeds.select(np.linspace(0, len(seeds) - 1, int(share * len(seeds))).astype(int))
    return replace(kept, scales=kept.scales / np.float32(np.sqrt(share)))
