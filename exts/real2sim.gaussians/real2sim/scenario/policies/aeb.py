"""Follows the route, brakes for what is or will be in the way, and swerves where braking would not do."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from real2sim.scenario.policies.perception import Perception
from real2sim.scenario.policies.replay import TIMES, change_length, speeds_toward, trajectory
from real2sim.scene.lines import Line, in_plan
from real2sim.support.arrays import Array

_OFFSETS = np.array([0.0, 1.0, -1.0, 1.7, -1.7, 2.4, -2.4, 3.3, -3.3])
"""Metres from the route that it may steer for."""
_FOLLOWED = 6.5
_CLEARANCE, _STANDOFF, _REACTION = 0.25, 1.5, 0.3
"""Metres that it keeps to the side and ahead, and seconds until its brakes bite."""
_FORESIGHT, _DRIFT = 2.0, 0.45
"""Seconds for which others are taken to keep moving sideways, and the m/s below which that is noise."""
_BRAKING, _SWERVING, _HARDEST = 1.5, 5.0, 9.0
"""m/s² that must be needed for it to brake, and to swerve; and the most that it asks for."""
_STRETCH = 1.2
"""Its braking puts a meeting off by about that factor, which leaves more time to steer."""
_FIRMER = 1.6
"""It brakes that much harder than it has to."""
_OTHERS_BRAKING, _IN_HAND, _CATCHING_UP = 7.0, 2.5, 1.0
_SWERVE_COST, _CHANGE_COST = 0.7, 1.0
"""In m/s² of braking, for each metre from the route and from its last choice."""
_ALARM, _WARY_HEADWAY = 2.5, 1.0
"""Seconds after braking for which it stays wary, and the seconds that it then keeps behind others."""


@dataclass(frozen=True, eq=False)
class _Situation:
    """The vehicle and N patches of obstacles, along the route and to its left."""

    speed: float
    left: float
    half_width: float
    length: float
    gaps: Array
    """From the vehicle's nose."""
    sides: Array
    paces: Array
    drifts: Array

    def conflicts(self, offsets: Array) -> Array:
        """[K, N] whether steering for each of `offsets` meets each patch."""
        meeting = np.maximum(self.gaps, 0.0) / np.maximum(self.speed - self.paces, 0.1)
        early = self.sides + self.drifts * np.minimum(0.4 * meeting, 0.5)
        late = self.sides + self.drifts * np.minimum(meeting + 0.6, _FORESIGHT)
        # Toward what is beside it, any move counts.
        steered = np.where(
            self.gaps > 0, self.speed * np.maximum(_STRETCH * meeting - _REACTION, 0.0), np.inf
        )
        shifts = (offsets - self.left)[:, None]
        ways = (
            self.left
            + shifts * np.sin(np.pi / 2 * np.minimum(steered / change_length(self.speed, shifts), 1)) ** 2
        )
        reach = self.half_width + _CLEARANCE
        low, high = np.minimum(ways, offsets[:, None]) - reach, np.maximum(ways, offsets[:, None]) + reach
        return (
            (np.maximum(early, late) > low)
            & (np.minimum(early, late) < high)
            & (self.gaps > -self.length - 1)
        )

    def needs(self) -> Array:
        """[N] the m/s² of braking that keep it clear of each, if that keeps its pace."""
        closing = np.maximum(self.speed - self.paces, 0.0) * (self.gaps > 0)
        return (
            closing
            * np.minimum(closing, self.speed)
            / (2 * np.maximum(self.gaps - _STANDOFF - closing * _REACTION, 0.2))
        )

    def wary_needs(self) -> Array:
        """The same, with something in hand in case what it is catching up with brakes hard."""
        room = (
            self.gaps
            - _STANDOFF
            - self.speed * _REACTION
            + np.maximum(self.paces, 0.0) ** 2 / (2 * _OTHERS_BRAKING)
        )
        catching_up = (self.speed - self.paces > _CATCHING_UP) & (self.gaps > 0)
        return np.maximum(
            self.needs(), (self.speed**2 / (2 * np.maximum(room, 0.2)) - _IN_HAND) * catching_up
        )


class Aeb:
    """For one run. It needs a LiDAR, and uses the camera that faces forward if there is one."""

    def __init__(self) -> None:
        self._perception, self._offset = Perception(), 0.0
        self._braking, self._wary_until = False, -np.inf

    def __call__(self, observation: dict[str, Any]) -> dict[str, Array]:
        route, now = Line(in_plan(observation["route"]["points"].astype(float))), float(observation["time"])
        (along, left), speed = route.locate(0j), max(float(observation["speed"]), 0.0)
        length, width, _ = observation["vehicle"]["size"].tolist()
        seen = self._perception.see(
            observation, lambda places: np.abs(route.locate_all(places)[1]) < _FOLLOWED
        )
        stations, sides = route.locate_all(seen.places)
        # Until it has looked twice, it takes everything to keep pace.
        motions = np.where(
            np.isnan(seen.velocities), speed, np.nan_to_num(seen.velocities) / route.tangent(stations)
        )
        gaps, drifts = stations - along - length / 2, motions.imag * (np.abs(motions.imag) > _DRIFT)
        situation = _Situation(speed, left, width / 2, length, gaps, sides, motions.real, drifts)

        *conflicts, straight_on = situation.conflicts(np.append(_OFFSETS, left))
        room = observation["route"]["room"][round(along) : round(along + 6 + 2 * speed)].min(axis=0)
        choice = self._choice(situation, np.array(conflicts), room - width / 2, now < self._wary_until)
        self._offset, ahead = float(_OFFSETS[choice]), conflicts[choice] & (gaps > 0)

        need = situation.wary_needs()[ahead | straight_on].max(initial=0.0)
        self._braking = need > _BRAKING / (1 + self._braking)
        self._wary_until = now + _ALARM if self._braking else self._wary_until
        spare = gaps - _STANDOFF - 0.5 - speed * (_WARY_HEADWAY if now < self._wary_until else _REACTION)
        following = (np.maximum(situation.paces, 0.0) + spare)[ahead & (spare < 2 + speed / 2)].min(
            initial=np.inf
        )
        speeds = speeds_toward(speed, max(min(float(observation["route"]["speed"]), following), 0.0))
        if self._braking:
            speeds = np.minimum(speeds, np.maximum(speed - min(_FIRMER * need, _HARDEST) * TIMES, 0.0))
        return trajectory(route, along, speeds, left, self._offset)

    def _choice(self, situation: _Situation, conflicts: Array, room: Array, wary: bool) -> int:
        """Of `_OFFSETS`. `room` [2] is how far to the left and to the right of the route it may go."""
        needed = (conflicts * situation.needs()).max(axis=1, initial=0.0)
        beside, oncoming = (conflicts @ each for each in (situation.gaps <= 0, situation.paces < -2))
        barred = beside | ((_OFFSETS != 0) & (oncoming | (room[0] < _OFFSETS) | (room[1] < -_OFFSETS)))
        last = int(np.abs(_OFFSETS - self._offset).argmin())
        if needed[last] > _SWERVING or (last and barred[last]):
            costs = _SWERVE_COST * np.abs(_OFFSETS) + _CHANGE_COST * np.abs(_OFFSETS - self._offset)
            return int((np.minimum(needed, 3 * _HARDEST) + costs + 100 * barred).argmin())
        if last:
            return last if wary or beside[0] or needed[0] > _BRAKING else 0
        # From a vehicle that pushes in, it edges away.
        pushing = (
            conflicts[0]
            & (situation.gaps > 0)
            & (situation.paces > 1)
            & (situation.drifts * situation.sides < 0)
        )
        if self._braking and pushing.any() and abs(side := np.median(situation.sides[pushing])) > 1:
            away = 1 + int(side > 0)
            return away if not barred[away] and needed[away] <= needed[0] else 0
        return 0
