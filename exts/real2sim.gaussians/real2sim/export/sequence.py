"""A scene rendered to image sequences, labels, sweeps and video."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from real2sim.compute.devices import Device
from real2sim.compute.threads import thread_count
from real2sim.export.background import Background
from real2sim.export.cameras import chosen_cameras, warn_of_unseen
from real2sim.export.frame_files import NEED_NEXT, FrameFiles
from real2sim.export.images import Output, load_rgb
from real2sim.export.resuming import Resumption, edition
from real2sim.export.taking import Take, takes
from real2sim.export.timeline import plan_timeline
from real2sim.export.video import VideoWriter
from real2sim.scene.rigs import Rig
from real2sim.scene.weather import Weather
from real2sim.sensors.picture import Picture
from real2sim.sensors.suite import Sensors
from real2sim.stage.read import SceneStage
from real2sim.support.errors import InputError
from real2sim.support.names import name_list
from real2sim.support.progress import Progress, silent, tracked

_MAX_WRITERS = 8
_TILES = "tiles"
_NEED_NO_LABELS = {Output.RGB, Output.PROVENANCE, Output.TRUST, Output.MASK, Output.LIDAR}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rendering:
    folder: Path
    frames: int
    """How many each sensor has."""
    cameras: tuple[str, ...]
    """The names of their folders."""
    outputs: tuple[str, ...]
    videos: tuple[Path, ...]
    renderer: str
    seconds: float
    lidars: tuple[str, ...]
    resumed: int
    """How many of the frames an earlier run had finished."""


def render_scene(
    scene: Path | str | SceneStage,
    output: Path | str,
    *,
    frames: slice | None = None,
    cameras: Sequence[str] | None = None,
    rig: Rig | Path | str | None = None,
    weather: Weather | str | None = None,
    outputs: Sequence[str] = ("rgb",),
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    slow_motion: float | None = None,
    start: float | None = None,
    duration: float | None = None,
    video: bool = False,
    tile: bool = False,
    harmonise: bool = False,
    seed: int = 0,
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> Rendering:
    """Write `output/<camera>/<kind>/000012.png` for each of `outputs`, and `output/<lidar>/000012.bin`.

    By default that is every recorded frame of every rig camera, at the log's size and under its numbers.
    `frames` is a half-open range of those numbers. `cameras` may name any USD camera, by name or prim path.
    `fps`, `slow_motion` (4 is four times slower), `start` and `duration` (seconds of the scene) each ask for
    evenly spaced frames instead, numbered from 0. `rig`, `weather` and `seed` are as for `Sensors`.

    `video` writes `output/<camera>.mp4`, and `tile` instead one `output/tiles.mp4` of all the sensors, with
    boxes. `harmonise` steadies the colours between frames and across cameras.

    Called again after it was stopped, it goes on from the last whole frame, unless a video needs pictures
    that were not saved, or `scene` is not a file.
    """
    began, output = time.monotonic(), Path(output)
    kinds = tuple(map(Output, name_list(outputs)))
    if not (kinds or video or tile):
        raise InputError("there is nothing to write: ask for an output or a video")
    sensors = Sensors(scene, rig=rig, weather=weather, seed=seed, device=device)
    timeline = plan_timeline(
        sensors.scene, frames=frames, fps=fps, slow_motion=slow_motion, start=start, duration=duration
    )
    chosen = _chosen_cameras(sensors, cameras, kinds, video, tile)
    if Output.LIDAR in kinds and not sensors.lidars:
        raise sensors._lacks("LiDAR")
    numbers, ahead = timeline.numbers, bool(NEED_NEXT & set(kinds))
    if ahead and len(numbers) == 1 and timeline.following is None:
        _log.warning("%s: its last frame has no flow and no occlusion", sensors.scene.source)
    for camera in chosen:
        sensors.scene.view(camera, timeline.times[0], size)
    files = FrameFiles(output, kinds, chosen, sensors.lidars if Output.LIDAR in kinds else ())
    files.check(numbers[0])
    films = (
        {_TILES: _TILES} if tile else {name: folder.name for name, folder in files.cameras.items() if video}
    )
    videos = {key: VideoWriter(output / f"{name}.mp4", timeline.fps) for key, name in films.items()}

    progress("Starting the renderer", 0.0)
    settings = numbers, timeline.times.tolist(), chosen, kinds, size, harmonise, seed, sensors.renderer_name
    job = uuid4() if isinstance(scene, SceneStage) else (edition(sensors.scene), settings)
    resumption, lost = Resumption(output, job), tile or (video and Output.RGB not in kinds)
    done = 0 if lost else resumption.finished(map(files.of, numbers[:-1]))
    warn_of_unseen(sensors, chosen, timeline.times[len(numbers) // 2])
    if frames is None and any(path.exists() for path in files.of(numbers[-1] + 1)):
        _log.warning("%s: keeps the frames after %d from an earlier render", output, numbers[-1])
    files.save_legends(sensors)

    def take(time_s: float) -> Take:
        moment, labels = sensors.at(time_s), bool(set(kinds) - _NEED_NO_LABELS) or tile or harmonise
        return moment, {camera: moment.picture(camera, size=size, labels=labels) for camera in chosen}

    taken = takes(
        lambda index: take(timeline.times[index]), range(done, len(numbers)), len(numbers), harmonise
    )
    shots = _with_the_next(taken, take, timeline.following) if ahead else ((each, {}) for each in taken)
    with ExitStack() as resources:
        resources.enter_context(resumption.marked())
        for camera, film in videos.items():
            resources.enter_context(film)
            for number in numbers[:done]:
                film.write(load_rgb(Output.RGB.path(files.cameras[camera], number)))
        writer = resources.enter_context(Background(min(thread_count(), _MAX_WRITERS)))
        for number in tracked(numbers[done:], "Rendering", progress):
            (moment, pictures), following = next(shots)
            for camera, picture in pictures.items():
                files.save_picture(writer, number, picture, following.get(camera))
            sweeps = {name: moment.sweep(name) for name in (sensors.lidars if tile else files.lidars)}
            files.save_moment(writer, number, moment, sweeps)
            if tile:
                from real2sim.export.tiles import tiled_frame

                videos[_TILES].write(tiled_frame(pictures, sweeps, moment.boxes, moment.world_from_ego))
            else:
                for camera, film in videos.items():
                    film.write(pictures[camera].rgb)
    return Rendering(
        folder=output,
        frames=len(numbers),
        cameras=tuple(folder.name for folder in files.cameras.values()),
        outputs=tuple(kind.value for kind in kinds),
        videos=tuple(film.path for film in videos.values()),
        renderer=sensors.renderer_name,
        seconds=time.monotonic() - began,
        lidars=tuple(folder.name for folder in files.lidars.values()),
        resumed=done,
    )


def _chosen_cameras(
    sensors: Sensors, cameras: Sequence[str] | None, kinds: Sequence[Output], video: bool, tile: bool
) -> Sequence[str]:
    """Sweeps and 3D boxes need no camera, and tiles need any sensor."""
    pictured = set(kinds) - {Output.LIDAR}
    needed = bool(pictured - {Output.BOXES}) or (not sensors.lidars if tile else video)
    chosen = chosen_cameras(sensors, cameras, needed=needed)
    return chosen if pictured or video or tile else ()


def _with_the_next(
    taken: Iterator[Take], take: Callable[[float], Take], following: float | None
) -> Iterator[tuple[Take, dict[str, Picture]]]:
    """Each with the next one's pictures. The last has those of the time `following`, or none."""
    last = next(taken)
    for each in taken:
        yield last, each[1]
        last = each
    yield last, {} if following is None else take(following)[1]
