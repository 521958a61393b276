"""Tracks from the boxes that a data set lists frame by frame."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from real2sim.logs.model import Track
from real2sim.logs.timing import path_through
from real2sim.support.arrays import Array


class Box(NamedTuple):
    track: str
    label: str
    time: float
    world_from_centre: Array
    """[4, 4], with x forward and z up."""
    size: Sequence[float]
    """Length, width and height, in metres."""


def tracks_of(boxes: Iterable[Box]) -> tuple[Track, ...]:
    """In order of first mention, each with its boxes' median size and commonest label."""
    by_track = defaultdict(list)
    for box in boxes:
        by_track[box.track].append(box)
    tracks = []
    for track, own in by_track.items():
        _, labels, times, centres, sizes = zip(*own, strict=True)
        poses = np.array(centres)
        poses[:, :3, 3] -= poses[:, :3, 2] * np.array(sizes)[:, 2:] / 2
        length, width, height = np.median(sizes, axis=0).tolist()
        ((label, _),) = Counter(labels).most_common(1)
        tracks.append(Track(track, label, (length, width, height), path_through(times, poses)))
    return tuple(tracks)
