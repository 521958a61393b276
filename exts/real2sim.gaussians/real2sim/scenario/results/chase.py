"""A camera that follows the ego, and swings round to show its crash."""

import cmath
import math

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial.transform import Rotation

from real2sim.physics.traffic import GLANCE
from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.loop.episode import Episode
from real2sim.scene.lenses import Lens
from real2sim.scene.lines import as_xy, blurred, in_plan
from real2sim.scene.poses import Trajectory, looking_at
from real2sim.support.arrays import Array

CHASE = "chase"
CHASE_LENS = Lens(960, 540, 700.0, 700.0, 480.0, 270.0)

_ABOVE, _BACK = 1.05, 4.6
"""Metres from the ego's roof, and from its tail. Much higher, and the road was never seen from there."""
_SWINGS, _SWING_TIMES = np.radians([0, 30, -30, 50, -50, 70, -70]).tolist(), (-1.2, 0.2)
"""How far it may go round, and the seconds from the impact in which it does."""
_CLOSER = 0.33
"""The share by which it comes closer for each radian of that."""
_LIFT = 1.3
"""Metres by which it rises to see over a vehicle."""
_EVERY = 4
"""Glances between two checks of its view."""
_AIM, _STEADYING = 1.1, 0.2


def behind(ego: Agent) -> Array:
    """[4, 4] `world_from_camera`."""
    return _pose(ego.pose[:3, 3], cmath.phase(ego.heading), ego.player.size, 0.0)


def chase_path(episode: Episode) -> Trajectory:
    poses = np.array([pose for pose, _ in episode.ego.history])
    times, headings = GLANCE * np.arange(len(poses)), np.unwrap(np.angle(in_plan(poses[:, :3, 0])))
    swings = np.zeros(len(times))
    if episode.ego.hit:
        first = min(int(episode.hit_time / GLANCE), len(poses) - 1)
        headings[first:] = headings[first]
        shares = np.interp(times - episode.hit_time, _SWING_TIMES, (0, 1))
        swings = _widest_swing(episode, first, headings[first]) * np.sin(np.pi / 2 * shares) ** 2
    blocked = [_view(episode, *each)[1] for each in zip(range(len(times)), headings, swings, strict=True)]
    spread = _STEADYING / GLANCE
    lifts = gaussian_filter1d(maximum_filter1d(_LIFT * np.array(blocked), math.ceil(4 * spread)), spread)
    rows = blurred(np.column_stack([poses[:, :3, 3], headings]), spread)
    size, shots = episode.ego.player.size, zip(rows, swings, lifts, strict=True)
    return Trajectory(times, np.array([_pose(row[:3], row[3], size, *turn) for row, *turn in shots]))


def _view(episode: Episode, glance: int, heading: float, swing: float) -> tuple[complex, bool]:
    """Where it would stand, and whether a vehicle would be in its way."""
    own = episode.ego.history[glance][0]
    assert own is not None
    pose = _pose(own[:3, 3], heading, episode.ego.player.size, swing)
    eye, middle = in_plan(np.array([pose[:3, 3], own[:3, 3]]))
    sight = eye + (middle - eye) * np.array([0.0, 0.25, 0.5])
    for agent in episode.others:
        if (theirs := agent.history[glance][0]) is not None and agent.player.wheeled:
            offsets = np.abs(as_xy((sight - in_plan(theirs[:3, 3])) / in_plan(theirs[:3, 0])))
            if (offsets < as_xy(agent.player.half)).all(axis=1).any():
                return eye, True
    return eye, False


def _widest_swing(episode: Episode, first: int, heading: float) -> float:
    """Radians to the left: as far round as there is road to stand on, with little in the way.

    `first` is the glance of the impact. The side that a vehicle dented counts for more.
    """
    road, side = episode.venue.road, 0.0
    for agent in episode.others:
        theirs, own = agent.history[first][0], episode.ego.history[first][0]
        if agent.name == episode.struck() and theirs is not None and own is not None:
            left = (complex(in_plan((theirs - own)[:3, 3])) / cmath.rect(1, heading)).imag
            side = math.copysign(agent.player.wheeled, left)
    glances = range(max(first - _EVERY, 0), len(episode.ego.history), _EVERY)

    def worth(swing: float, glance: int) -> float:
        eye, blocked = _view(episode, glance, heading, swing)
        footing = int(road.drivable.holds(eye)) + int(road.observed.holds(eye))
        return abs(swing) + 0.8 * side * swing + footing - 2 * blocked

    # A view turned further than the recorded cameras reached would show what none of them saw.
    base, reach = episode.venue.base, 0.0
    for name in base.trained_camera_names or base.camera_names:
        view = base.view(name, 0.0)
        edges = view.lens.rays(np.array([(0, view.lens.cy), (view.lens.width, view.lens.cy)]))
        ways = edges @ (np.linalg.inv(base.world_from_ego(0.0)) @ view.world_from_camera)[:3, :3].T
        reach = max(reach, float(np.abs(np.angle(in_plan(ways))).max()))
    swings = [swing for swing in _SWINGS if abs(swing) <= reach]
    return max(swings, key=lambda swing: sum(worth(swing, glance) for glance in glances))


def _pose(foot: Array, heading: float, size: tuple[float, ...], swing: float, lift: float = 0.0) -> Array:
    """It looks at the ego's nose, from `swing` radians round to its left."""
    length, _, height = size
    nose = foot + np.array([length / 2 * math.cos(heading), length / 2 * math.sin(heading), _AIM])
    away, rise = (
        (length + _BACK) * (1 - _CLOSER * abs(swing)),
        height + _ABOVE * (1 - _CLOSER * abs(swing)) + lift - _AIM,
    )
    turn = Rotation.from_euler("ZY", (heading - swing, math.atan2(rise, away)))
    return looking_at(nose, turn, math.hypot(away, rise))
