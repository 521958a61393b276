"""A camera that follows the ego, and swings round to show its crash."""

import cmath
import math

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from real2sim.physics.traffic import GLANCE
from real2sim.scenario.loop.agents import Agent
from real2sim.scenario.loop.episode import Episode
from real2sim.scene.lenses import Lens
from real2sim.scene.lines import as_xy, in_plan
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
    margin = math.ceil(4 * _STEADYING / GLANCE)
    rows = np.pad(
        np.column_stack([poses[:, :3, 3], headings]),
        ((margin, margin), (0, 0)),
        "reflect",
        reflect_type="odd",
    )
    rows = gaussian_filter1d(rows, _STEADYING / GLANCE, axis=0)[margin:-margin]
    size = episode.ego.player.size
    return Trajectory(
        times,
        np.array([_pose(row[:3], row[3], size, swing) for row, swing in zip(rows, swings, strict=True)]),
    )


def _widest_swing(episode: Episode, first: int, heading: float) -> float:
    """Radians to the left: as far round as there is road to stand on, with nothing in the way.

    `first` is the glance of the impact. The side that was struck, where the dents are, counts for more.
    """
    road, size, side = episode.venue.road, episode.ego.player.size, 0.0
    for agent in episode.others:
        theirs, own = agent.history[first][0], episode.ego.history[first][0]
        if agent.name == episode.struck() and theirs is not None and own is not None:
            side = np.sign((in_plan((theirs - own)[:3, 3]) / cmath.rect(1, heading)).imag)
    glances = range(max(first - _EVERY, 0), len(episode.ego.history), _EVERY)

    def worth(swing: float, glance: int) -> float:
        own = episode.ego.history[glance][0]
        assert own is not None
        eye, middle = in_plan(np.array([_pose(own[:3, 3], heading, size, swing)[:3, 3], own[:3, 3]]))
        sight, blocked = eye + (middle - eye) * np.array([0.0, 0.25, 0.5]), False
        for agent in episode.others:
            if (pose := agent.history[glance][0]) is not None and agent.player.wheeled:
                offsets = np.abs(as_xy((sight - in_plan(pose[:3, 3])) / in_plan(pose[:3, 0])))
                blocked |= bool((offsets < as_xy(agent.player.half)).all(axis=1).any())
        footing = int(road.drivable.holds(eye)) + int(road.observed.holds(eye))
        return abs(swing) + 0.8 * side * swing + footing - 3 * blocked

    # A view turned further than the recorded cameras reached would show what none of them saw.
    base, reach = episode.venue.base, 0.0
    for name in base.trained_camera_names or base.camera_names:
        view = base.view(name, 0.0)
        edges = view.lens.rays(np.array([(0, view.lens.cy), (view.lens.width, view.lens.cy)]))
        ways = edges @ (np.linalg.inv(base.world_from_ego(0.0)) @ view.world_from_camera)[:3, :3].T
        reach = max(reach, float(np.abs(np.angle(in_plan(ways))).max()))
    swings = [swing for swing in _SWINGS if abs(swing) <= reach]
    return max(swings, key=lambda swing: sum(worth(swing, glance) for glance in glances))


def _pose(foot: Array, heading: float, size: tuple[float, ...], swing: float) -> Array:
    """It looks at the ego's nose, from `swing` radians round to its left."""
    length, _, height = size
    nose = foot + np.array([length / 2 * math.cos(heading), length / 2 * math.sin(heading), _AIM])
    away, rise = (
        (length + _BACK) * (1 - _CLOSER * abs(swing)),
        height + _ABOVE * (1 - _CLOSER * abs(swing)) - _AIM,
    )
    turn = Rotation.from_euler("ZY", (heading - swing, math.atan2(rise, away)))
    return looking_at(nose, turn, math.hypot(away, rise))
