"""Which instants of a scene are rendered, and under which numbers."""

import math
from dataclasses import dataclass

import numpy as np

from real2sim.export.video import MAX_FPS, MIN_FPS
from real2sim.stage.read import MAX_FRAMES, SceneStage
from real2sim.stage.runs import run_steps
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError

DEFAULT_FPS = 30.0
MAX_SECONDS = 1e6


@dataclass(frozen=True, eq=False)
class Timeline:
    numbers: tuple[int, ...]
    times: Array
    """[F] seconds of the scene."""
    fps: float
    """The rate at which to play them."""
    following: float | None = None
    """The time of the frame after the last, unless the recording ends there."""


def plan_timeline(
    scene: SceneStage,
    *,
    frames: slice | None = None,
    fps: float | None = None,
    slow_motion: float | None = None,
    start: float | None = None,
    duration: float | None = None,
) -> Timeline:
    """The log's own frames, or, once any other argument is given, evenly spaced ones numbered from 0."""
    recorded = _recorded(scene, frames)
    if fps is None and slow_motion is None and start is None and duration is None:
        return recorded
    if frames is not None and (start is not None or duration is not None):
        raise InputError("give the span as --frames, or as --start and --duration, but not both")
    fps = DEFAULT_FPS if fps is None else fps
    slow_motion = 1.0 if slow_motion is None else slow_motion
    start = float(recorded.times[0]) if start is None else start
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"--fps {fps:g}: must be from {MIN_FPS:g} to {MAX_FPS:g}")
    if not 0 < slow_motion < math.inf:
        raise InputError(f"--slow-motion {slow_motion:g}: must be above 0")
    if not abs(start) <= MAX_SECONDS:
        raise InputError(f"--start {start:g}: must be within ±{MAX_SECONDS:,.0f} s")
    if duration is not None and not 0 < duration <= MAX_SECONDS:
        raise InputError(f"--duration {duration:g}: must be above 0, up to {MAX_SECONDS:,.0f} s")

    rate = fps * slow_motion
    # A duration is half-open, so that spans join. Otherwise the last instant is included.
    end = scene.duration if frames is None and run_steps(scene) is None else recorded.times[-1]
    span = duration or end - start
    if span < 0:
        raise InputError(f"--start {start:g}: {scene.source} ends at {end:g} s; add --duration")
    if not span * rate <= MAX_FRAMES:
        raise InputError(f"{span:g} s at {rate:g} frames a second is over the limit of {MAX_FRAMES:,} frames")
    count = max(1, math.ceil(span * rate - 1e-6)) if duration else math.floor(span * rate + 1e-6) + 1
    return Timeline(tuple(range(count)), start + np.arange(count) / rate, fps, start + count / rate)


def _recorded(scene: SceneStage, frames: slice | None) -> Timeline:
    """The steps of a scenario's run take the place of the log's frames."""
    steps = run_steps(scene)
    times = scene.frame_times if steps is None else steps
    numbers = np.array(scene.frame_numbers if steps is None else range(len(steps)))
    interval = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    fps = min(max(1 / interval, MIN_FPS), MAX_FPS) if interval > 0 else DEFAULT_FPS
    if frames is None:
        return Timeline(tuple(numbers.tolist()), times, fps)
    if frames.step not in (None, 1):
        raise InputError(f"frames {frames}: a step is not supported")
    first = numbers.min() if frames.start is None else frames.start
    stop = numbers.max() + 1 if frames.stop is None else frames.stop
    chosen = (first <= numbers) & (numbers < stop)
    if not chosen.any():
        held = f"{numbers.min()}:{numbers.max() + 1}"
        raise InputError(f"--frames {first}:{stop}: selects nothing, as {scene.source} has frames {held}")
    following = next(iter(times[np.flatnonzero(chosen)[-1] + 1 :].tolist()), None)
    return Timeline(tuple(numbers[chosen].tolist()), times[chosen], fps, following)
