"""Found tracks against a log's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from real2sim.logs.model import DriveLog, Track
from real2sim.support.arrays import Array

CLOSE, SAME = 0.5, 2.0
"""Metres between two centres, within which a box is right, and within which it is on the same thing."""
_MOVED = 1.0


@dataclass(frozen=True)
class Match:
    label: Track
    found: tuple[Track, ...]
    """All that are nearest to it in some frame. More than one is a switch of identity."""
    misses: Array
    """[F] metres to the nearest centre in each of its frames."""

    @property
    def share(self) -> float:
        return float((self.misses < CLOSE).mean())


def matches(log: DriveLog, found: Sequence[Track]) -> list[Match]:
    """One for each of the log's tracks that exists in any frame."""
    centres = np.array(
        [np.full((len(log.frame_times), 3), np.nan), *(_centres(log, track) for track in found)]
    )
    result = []
    for track in filter(log.frames_of, log.tracks):
        apart = np.nan_to_num(np.linalg.norm(centres - _centres(log, track), axis=2), nan=np.inf)
        apart = apart[:, log.frames_of(track)]
        nearest = np.unique(apart.argmin(axis=0)[apart.min(axis=0) < min(SAME, track.size[0])])
        result.append(Match(track, tuple(found[row - 1] for row in nearest), apart.min(axis=0)))
    return result


def false_tracks(log: DriveLog, found: Sequence[Track]) -> list[Track]:
    """Those that are on no labelled thing."""
    true = {track for match in matches(log, found) for track in match.found}
    return [track for track in found if track not in true]


def moves(track: Track) -> bool:
    return bool(np.linalg.norm(np.ptp(track.trajectory.world_from_body[:, :2, 3], axis=0)) > _MOVED)


def _centres(log: DriveLog, track: Track) -> Array:
    """[F, 3], NaN where it does not exist."""
    centres, frames = np.full((len(log.frame_times), 3), np.nan), log.frames_of(track)
    centres[frames] = (track.trajectory.at(log.frame_times[frames]) @ (0, 0, track.size[2] / 2, 1))[:, :3]
    return centres
