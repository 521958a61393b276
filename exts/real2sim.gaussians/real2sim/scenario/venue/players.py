"""An actor as every run needs it, read from the stage once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from real2sim.scenario.venue.tracks import Track
from real2sim.scene.gaussians import Gaussians
from real2sim.scene.materials import AnyMaterial
from real2sim.scene.vehicles.bodywork import Bodywork, is_vehicle
from real2sim.stage.actors import StageActor
from real2sim.stage.space import world_from_prim
from real2sim.support.arrays import Array

_MOST_SHAPES = 64
"""That are kept for one actor."""


@dataclass(frozen=True)
class Gait:
    """Which of an actor's recorded shapes it has, once it walks a way of its own."""

    stride: tuple[float, float]
    """The seconds of the keys that are gone through, again and again."""
    speed: float
    """m/s at which they were recorded."""
    standing: float | None = None
    """The time of a key in which it stands."""

    def time(self, walked: float, moving: bool) -> float:
        if not moving and self.standing is not None:
            return self.standing
        return self.stride[0] + (walked / self.speed) % (self.stride[1] - self.stride[0])


@dataclass(frozen=True, eq=False)
class Player:
    actor: StageActor
    track: Track | None
    """None for one that is new."""
    presence: tuple[float, float]
    """The seconds, on its track's clock, between which it is there."""
    gait: Gait | None = None
    set_up: bool = False
    """Whether an edit has given it to physics."""

    @cached_property
    def box(self) -> tuple[float, float, float]:
        """Its size in its own frame."""
        return self.actor.size

    @cached_property
    def size(self) -> tuple[float, ...]:
        return self.actor.size_in_world()

    @cached_property
    def half(self) -> complex:
        """Half its length and half its width."""
        return complex(self.size[0], self.size[1]) / 2

    @cached_property
    def label(self) -> str:
        return self.actor.label

    @cached_property
    def wheeled(self) -> bool:
        return is_vehicle(self.label)

    @cached_property
    def scale(self) -> Array:
        """[4, 4] whatever of its pose is not rigid."""
        return np.diag([*np.divide(self.size, np.maximum(self.actor.size, 1e-9)), 1.0])

    @cached_property
    def material(self) -> AnyMaterial:
        return self.actor.material()

    @cached_property
    def bodywork(self) -> Bodywork | None:
        return self.actor.bodywork()

    @cached_property
    def mounts(self) -> tuple[Array, ...]:
        """`body_from_splats` for each of its splat prims."""
        inverse = np.linalg.pinv(self.actor.world_from_body(0.0))
        return tuple(inverse @ world_from_prim(reader.prim, 0.0) for reader in self.actor.splats)

    @cached_property
    def shape_times(self) -> Array:
        """[K] the seconds at which its Gaussians are keyed."""
        keyed = (reader.prim.GetAttribute("positions") for reader in self.actor.splats)
        codes = [code for attribute in keyed if attribute for code in attribute.GetTimeSamples()]
        return np.unique(codes) / self.actor.stage.GetTimeCodesPerSecond()

    def shape_time(self, time_s: float) -> float:
        """That of the nearest key."""
        times = self.shape_times
        return float(times[np.abs(times - time_s).argmin()]) if len(times) else 0.0

    def shapes(self, shape_time: float) -> tuple[Gaussians, ...]:
        """Of each splat prim. They stay the same objects, so that what sensors have made of them is kept."""
        if shape_time not in self._shapes:
            if len(self._shapes) >= _MOST_SHAPES:
                del self._shapes[next(iter(self._shapes))]
            self._shapes[shape_time] = tuple(reader.gaussians(shape_time) for reader in self.actor.splats)
        return self._shapes[shape_time]

    @cached_property
    def _shapes(self) -> dict[float, tuple[Gaussians, ...]]:
        return {}
