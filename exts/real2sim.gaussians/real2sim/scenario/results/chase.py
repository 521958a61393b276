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
_SWINGS, _SWING_TIMES = np.radians([30, -30, 45, -45, 60, -60]).tolist(), (-1.2, 0.2)
"""How far it may go round, and the seconds from the impact in which it does."""
_CLOSER, _ELBOW_ROOM = 0.4, 0.4
"""The share by which it comes closer for each radian of that, and the metres that it keeps from others."""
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
        swings = _widest_swing(episode, poses[first:]) * np.sin(np.pi / 2 * shares) ** 2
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


def _widest_swing(episode: Episode, crashed: Array) -> float:
    """Radians to the left: as far round as there is road to stand on, with nothing in the way."""
    road, size = episode.venue.road, episode.ego.player.size
    poses = crashed[np.linspace(0, len(crashed) - 1, 3).astype(int)]
    heading = float(np.angle(in_plan(crashed[0, :3, 0])))
    others = [agent for agent in episode.others if agent.present]

    def worth(swing: float) -> float:
        spots = [complex(in_plan(_pose(pose[:3, 3], heading, size, swing)[:3, 3])) for pose in poses]
        offsets = np.array([((spot - a.place) / a.heading, a.player.half) for spot in spots for a in others])
        offsets = np.abs(as_xy(offsets.reshape(-1, 2)))
        crowded = (offsets[:, 0] < offsets[:, 1] + _ELBOW_ROOM).all(axis=1).sum()
        return (
            abs(swing)
            + sum(road.drivable.holds(spot) + road.observed.holds(spot) for spot in spots)
            - crowded
        )

    return max(_SWINGS, key=worth)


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
