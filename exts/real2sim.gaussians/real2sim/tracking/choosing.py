"""Which tracks a job works with: the log's own, a file's, or those found from the LiDAR."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from real2sim.logs.model import DriveLog
from real2sim.logs.track_file import read_tracks, save_tracks
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress
from real2sim.tracking.finding import find_tracks

_log = logging.getLogger(__name__)


def with_chosen_tracks(
    log: DriveLog,
    frames: Sequence[int],
    unread: Sequence[int],
    ignore_own: bool,
    file: Path | str | None,
    save_as: Path,
    progress: Progress,
) -> tuple[DriveLog, Path | None]:
    """The log with those tracks, and where they were saved if they had to be found. See `find_tracks`."""
    if file is not None:
        if ignore_own:
            raise InputError(
                f"{file}: --tracks already stands in for the log's own; leave out --ignore-tracks"
            )
        tracks = read_tracks(Path(file), log)
        if tracks and all(set(frames).isdisjoint(log.frames_of(track)) for track in tracks):
            _log.warning("%s: none of its tracks is in frames %d to %d", file, frames[0], frames[-1])
        return replace(log, tracks=tracks), None
    if log.tracks and not ignore_own:
        return log, None
    if not any(lidar.sweeps for lidar in log.lidars):
        _log.warning("%s: has no LiDAR to find tracks with, so whatever moves will smear", log.path)
        return replace(log, tracks=()), None
    saved = save_tracks(find_tracks(log, frames, unread, progress), log, save_as)
    # Read back, so that passing the file unchanged gives the very same scene.
    return replace(log, tracks=read_tracks(saved, log)), saved
