"""What both versions store of a segment, in Waymo's own conventions. Sensors go by number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from real2sim.support.arrays import Array

TOP = 1
"""The LiDAR on the roof."""
TURN_SECONDS = 0.1
"""It turns clockwise, and faces backward when a frame starts."""
MAX_MATRIX_VALUES = 2**23
"""The largest real one, of the top LiDAR's poses, has a million."""

Matrix = Sequence[float]
"""A 4x4 transform, row by row."""


class Camera(NamedTuple):
    intrinsic: Sequence[float]
    """fx, fy, cx, cy, k1, k2, p1, p2, k3."""
    extrinsic: Matrix
    width: int
    height: int
    shutter_direction: int


class Laser(NamedTuple):
    extrinsic: Matrix
    inclinations: Sequence[float]
    """Radians, from the lowest beam up. If there are none, the beams divide `lowest` to `highest` evenly."""
    lowest: float
    highest: float


class Image(NamedTuple):
    """Its times are seconds since 1970, and 0 where they are not given."""

    pose: Matrix
    pose_time: float
    exposure: float
    trigger_time: float
    done_time: float
    path: Path
    fetch: Callable[[], bytes]


class Scan(NamedTuple):
    raw: bool
    """Whether each column has its own moment. Otherwise Waymo has moved all points to the frame's pose."""
    path: Path
    fetch: Callable[[], tuple[Array, Array | None]]
    """Its range image [H, W, 4] and, if they are given, the vehicle's pose [H, W, 6] for each pixel."""


class Label(NamedTuple):
    id: str
    type: int
    numbers: Sequence[float]
    """The centre's x, y and z, length, width, height and heading, relative to the frame's pose."""


@dataclass(frozen=True, eq=False)
class Frame:
    start_us: int
    pose: Matrix
    images: dict[int, Image] = field(default_factory=dict)
    scans: dict[int, Scan] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Segment:
    path: Path
    layout: str
    cameras: dict[int, Camera]
    lasers: dict[int, Laser]
    frames: list[Frame]
