"""`inspect_log`: what a drive log holds, and what looks wrong in it, before anyone waits on it."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from real2sim.logs.check import check_log
from real2sim.logs.doubts import doubt_boxes
from real2sim.logs.model import Capture, DriveLog, LogCamera, LogLidar, Track
from real2sim.logs.mountings import doubt_aims
from real2sim.logs.read import read_log
from real2sim.logs.sweeps import steady_sweep
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.files import check_writable
from real2sim.support.progress import Progress, silent, tracked
from real2sim.tracking.choosing import with_chosen_tracks

_SHEET, _PLAN, _TRACKS = "sheet.png", "plan.png", "tracks.json"
_TILES, _SHEET_FRAMES, _PLAN_FRAMES = 12, 4, 10
"""The most images on the sheet, unless one frame has more; and the most frames on it and on the plan."""


@dataclass(frozen=True)
class SensorSummary:
    kind: str
    """A camera's lens model, or `lidar`."""
    captures: int
    """Images or sweeps whose files are there."""
    rate: float | None
    """Per second."""
    delay: float
    """The usual seconds after its frame's time."""
    duration: float
    """Seconds that a shutter takes to roll, or a sweep to be measured."""
    position: tuple[float, ...]
    """Metres, in the ego's frame."""
    heading: float
    """Degrees to the left, of a camera's z or a LiDAR's x."""
    resolution: tuple[int, int] | None = None
    distorted: bool = False
    points: int | None = None
    """In the first sweep."""


@dataclass(frozen=True)
class TrackSummary:
    label: str
    size: tuple[float, float, float]
    frames: tuple[int, int] | None
    """The first and the last that it exists in."""
    travel: float
    """Metres from its first place to its last."""
    nearest: float | None
    """Metres from the ego."""


@dataclass(frozen=True)
class LogSummary:
    path: Path
    layout: str
    frames: int
    seconds: float
    metres: float
    """Driven."""
    cameras: tuple[str, ...]
    lidars: tuple[str, ...]
    tracks: int
    labels: dict[str, int]
    """How many tracks each class has."""
    lacks: tuple[str, ...]
    """Of `images`, `LiDAR` and `tracks`."""
    warnings: tuple[str, ...]
    sensors: dict[str, SensorSummary]
    track_details: dict[str, TrackSummary]
    written: tuple[Path, ...]


def inspect_log(
    path: Path | str,
    output: Path | str | None = None,
    *,
    sequence: str | None = None,
    ignore_tracks: bool = False,
    tracks: Path | str | None = None,
    progress: Progress = silent,
) -> LogSummary:
    """Check every file of a log, and summarise it. A malformed file raises `InputError`.

    The folder `output` gets a contact sheet and a plan. The file `tracks` stands in for the log's own. With
    `ignore_tracks` they are found from the LiDAR instead, and saved in `output`.
    """
    if output is not None:
        check_writable((output := Path(output)) / _SHEET)
    elif ignore_tracks:
        raise InputError(f"{path}: --ignore-tracks saves the tracks that it finds, so give a folder with -o")
    with _collected_warnings() as warnings:
        log = read_log(path, sequence=sequence)
        frames = range(len(log.frame_times))
        log = check_log(log, frames, [camera.name for camera in log.cameras])
        found = None
        if ignore_tracks or tracks is not None:
            saved = (output or Path()) / _TRACKS
            log, found = with_chosen_tracks(log, frames, (), ignore_tracks, tracks, saved, progress)
        doubt_aims(log)
        swept = sorted({frame for lidar in log.lidars for frame in lidar.sweeps})
        doubt_boxes(
            log, tracked(_coarse_to_fine(swept), "Checking boxes", progress), partial(steady_sweep, log)
        )
    written = [*(_draw(log, swept, output) if output else ()), *([found] if found else ())]

    route = log.ego.at(log.frame_times)[:, :3, 3]
    has = {
        "images": any(each.images for each in log.cameras),
        "LiDAR": bool(swept),
        "tracks": bool(log.tracks),
    }
    return LogSummary(
        path=log.path,
        layout=log.layout,
        frames=len(frames),
        seconds=float(log.frame_times[-1]),
        metres=float(np.linalg.norm(np.diff(route, axis=0), axis=1).sum()),
        cameras=tuple(camera.name for camera in log.cameras),
        lidars=tuple(lidar.name for lidar in log.lidars),
        tracks=len(log.tracks),
        labels=dict(Counter(track.label for track in log.tracks).most_common()),
        lacks=tuple(what for what, there in has.items() if not there),
        warnings=tuple(warnings),
        sensors={each.name: _camera(log, each) for each in log.cameras}
        | {each.name: _lidar(log, each) for each in log.lidars},
        track_details={track.id: _track(log, track, route) for track in log.tracks},
        written=tuple(written),
    )


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    warnings: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warnings.append(record.getMessage())

    logger, handler = logging.getLogger("real2sim"), Collector(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield warnings
    finally:
        logger.removeHandler(handler)


def _coarse_to_fine(frames: list[int]) -> list[int]:
    """Most boxes are then hit within a few sweeps, and the rest are never decoded."""
    return [frames[index] for index in sorted(range(len(frames)), key=lambda index: f"{index:020b}"[::-1])]


def _spread(frames: list[int], most: int) -> list[int]:
    return [frames[round(index)] for index in np.linspace(0, len(frames) - 1, min(most, len(frames)))]


def _draw(log: DriveLog, swept: list[int], output: Path) -> Iterator[Path]:
    from real2sim.export.log_sheets import draw_contact_sheet, draw_plan

    sweep_of = lru_cache(_SHEET_FRAMES)(partial(steady_sweep, log))
    images = Counter(frame for camera in log.cameras for frame in camera.images)
    if images:
        cameras = max(images.values())
        full = {frame for frame, count in images.items() if count == cameras}
        shown = _spread(sorted(full & set(swept) or full), int(np.clip(_TILES // cameras, 1, _SHEET_FRAMES)))
        draw_contact_sheet(log, shown, sweep_of, output / _SHEET)
        yield output / _SHEET
    draw_plan(log, _spread(swept, _PLAN_FRAMES), sweep_of, output / _PLAN)
    yield output / _PLAN


def _timing(log: DriveLog, captures: dict[int, Capture]) -> tuple[int, float | None, float]:
    times = np.array([capture.time for capture in captures.values()])
    rate = (len(times) - 1) / float(np.ptp(times)) if len(set(times)) > 1 else None
    return len(times), rate, float(np.median(times - log.frame_times[list(captures)])) if captures else 0.0


def _placing(ego_from_sensor: Array, axis: int) -> tuple[tuple[float, ...], float]:
    heading = np.degrees(np.arctan2(ego_from_sensor[1, axis], ego_from_sensor[0, axis]))
    return tuple(ego_from_sensor[:3, 3].tolist()), float(heading)


def _camera(log: DriveLog, camera: LogCamera) -> SensorSummary:
    lens, timing, placing = camera.lens, _timing(log, camera.images), _placing(camera.ego_from_camera, 2)
    size = lens.width, lens.height
    return SensorSummary(
        lens.model.value, *timing, lens.readout_seconds, *placing, size, any(lens.distortion)
    )


def _lidar(log: DriveLog, lidar: LogLidar) -> SensorSummary:
    points = lidar.sweeps[min(lidar.sweeps)].load() if lidar.sweeps else np.zeros((0, 4))
    duration = float(np.ptp(lidar.delays(points))) if len(points) else 0.0
    timing, placing = _timing(log, lidar.sweeps), _placing(lidar.ego_from_lidar, 0)
    return SensorSummary("lidar", *timing, duration, *placing, points=len(points))


def _track(log: DriveLog, track: Track, route: Array) -> TrackSummary:
    if not (frames := log.frames_of(track)):
        return TrackSummary(track.label, track.size, None, 0.0, None)
    places = track.trajectory.at(log.frame_times[frames])[:, :3, 3]
    nearest = float(np.linalg.norm(places - route[frames], axis=1).min())
    return TrackSummary(
        track.label,
        track.size,
        (frames[0], frames[-1]),
        float(np.linalg.norm(places[-1] - places[0])),
        nearest,
    )
