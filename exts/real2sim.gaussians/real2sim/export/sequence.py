"""A scene rendered to image sequences and video."""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from real2sim.compute.devices import Device
from real2sim.compute.threads import thread_count
from real2sim.export.background import Background
from real2sim.export.images import Output, camera_folders, save_output
from real2sim.export.timeline import plan_timeline
from real2sim.export.video import VideoWriter
from real2sim.render.select import open_renderer
from real2sim.scene.cameras import Exposure
from real2sim.scene.provenance import Recolouring, decoded
from real2sim.scene.trust import TrustColouring
from real2sim.stage.read import SceneStage, opened
from real2sim.support.errors import InputError
from real2sim.support.files import atomic_output, check_writable
from real2sim.support.names import name_list
from real2sim.support.progress import Progress, silent, tracked

_MAX_WRITERS = 8

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rendering:
    folder: Path
    frames: int
    """How many each camera has."""
    cameras: tuple[str, ...]
    """The names of their folders."""
    outputs: tuple[str, ...]
    videos: tuple[Path, ...]
    renderer: str
    seconds: float


def render_scene(
    scene: Path | str | SceneStage,
    output: Path | str,
    *,
    frames: slice | None = None,
    cameras: Sequence[str] | None = None,
    outputs: Sequence[str] = ("rgb",),
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    slow_motion: float | None = None,
    start: float | None = None,
    duration: float | None = None,
    video: bool = False,
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> Rendering:
    """Write `output/<camera>/<kind>/000012.png` for each of `outputs`, and maybe `output/<camera>.mp4`.

    By default that is every recorded frame of every rig camera, at the log's size and under its numbers.
    `frames` is a half-open range of those numbers. `cameras` may name any USD camera, by name or prim path.
    `fps`, `slow_motion` (4 is four times slower), `start` and `duration` (seconds of the scene) each ask for
    evenly spaced frames instead, numbered from 0.
    """
    began, output = time.monotonic(), Path(output)
    kinds = tuple(map(Output, name_list(outputs)))
    if not kinds and not video:
        raise InputError("there is nothing to write: ask for an output or a video")
    stage = opened(scene)
    timeline = plan_timeline(
        stage, frames=frames, fps=fps, slow_motion=slow_motion, start=start, duration=duration
    )
    folders = camera_folders(_chosen_cameras(stage, cameras), output)
    for camera, folder in folders.items():
        stage.view(camera, timeline.times[0], size)
        for kind in kinds:
            check_writable(kind.path(folder, timeline.numbers[0]))
    videos = {
        camera: VideoWriter(output / f"{folder.name}.mp4", timeline.fps)
        for camera, folder in folders.items()
        if video
    }
    if bake := stage.stale_bake():
        _log.warning(
            "%s: the simulation baked in %s is stale, as the scene was edited since", stage.source, bake
        )

    progress("Starting the renderer", 0.0)
    renderer = open_renderer(device)
    labels, recolouring = bool(set(kinds) - {Output.RGB, Output.PROVENANCE, Output.TRUST}), Recolouring()
    trust = TrustColouring()
    if Output.INSTANCE in kinds:
        _write_legend(stage, output / "instances.json")
    with ExitStack() as resources:
        for writer in videos.values():
            resources.enter_context(writer)
        files = resources.enter_context(Background(min(thread_count(), _MAX_WRITERS)))
        for number, time_s in zip(
            tracked(timeline.numbers, "Rendering", progress), timeline.times, strict=True
        ):
            snapshot = stage.snapshot(time_s)
            for camera, folder in folders.items():
                view = stage.view(camera, time_s, size)
                frame = renderer.render(snapshot, view, labels=labels)
                if Output.PROVENANCE in kinds:
                    coded = renderer.render(recolouring.coded(snapshot), replace(view, exposure=Exposure()))
                    frame = replace(frame, provenance=decoded(coded.rgb))
                if Output.TRUST in kinds:
                    greys = trust.coded(snapshot, view.world_from_camera[:3, 3])
                    frame = replace(
                        frame, trust=renderer.render(greys, replace(view, exposure=Exposure())).rgb[..., 0]
                    )
                for kind in kinds:
                    files.submit(save_output, frame, kind, kind.path(folder, number))
                if video:
                    videos[camera].write(frame.rgb)
    return Rendering(
        folder=output,
        frames=len(timeline.numbers),
        cameras=tuple(folder.name for folder in folders.values()),
        outputs=tuple(kind.value for kind in kinds),
        videos=tuple(writer.path for writer in videos.values()),
        renderer=renderer.name,
        seconds=time.monotonic() - began,
    )


def _chosen_cameras(stage: SceneStage, cameras: Sequence[str] | None) -> Sequence[str]:
    chosen = stage.camera_names if cameras is None else name_list(cameras)
    if not chosen:
        cause = "has no camera; add a USD Camera prim" if cameras is None else "no camera was chosen"
        raise InputError(f"{stage.source}: {cause}")
    return chosen


def _write_legend(stage: SceneStage, path: Path) -> None:
    legend = {actor.instance: {"actor": actor.name, "label": actor.label} for actor in stage.actors}
    with atomic_output(path) as partial:
        partial.write_text(json.dumps(legend, indent=2) + "\n", encoding="utf-8")
