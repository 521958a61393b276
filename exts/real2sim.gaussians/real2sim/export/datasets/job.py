"""A scene as a labelled data set."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from real2sim.compute.devices import Device
from real2sim.export.background import Background
from real2sim.export.cameras import chosen_cameras, warn_of_unseen
from real2sim.export.datasets.coco import Coco
from real2sim.export.datasets.folder import Folder, Table
from real2sim.export.datasets.kitti import Kitti
from real2sim.export.datasets.layout import Layout, Plan
from real2sim.export.datasets.manifest import (
    MANIFEST_NAME,
    Contents,
    Format,
    Manifest,
    Settings,
    Source,
    WeatherValues,
    fingerprint,
    read_manifest,
    rig_of,
    whole_document,
)
from real2sim.export.datasets.nuscenes import NuScenes
from real2sim.export.datasets.platform import Platform
from real2sim.export.datasets.sampling import samples
from real2sim.export.datasets.sources import changed_files, saved_path, source_of
from real2sim.export.datasets.truth import COLLISIONS_FILE, collisions_document, truth_of
from real2sim.export.timeline import plan_timeline
from real2sim.render.select import render_device
from real2sim.scene.rigs import Rig
from real2sim.scene.weather import Weather, as_weather
from real2sim.sensors.rig_files import load_rig
from real2sim.sensors.suite import Sensors
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import read_rig
from real2sim.support.errors import InputError
from real2sim.support.files import sole_writer
from real2sim.support.lazy import LazyList
from real2sim.support.names import name_list, shortlist
from real2sim.support.parsing import checked
from real2sim.support.progress import Progress, silent, tracked
from real2sim.support.release import RELEASE, warn_if_mixed

_LAYOUTS: dict[Format, type[Layout]] = {Format.NUSCENES: NuScenes, Format.KITTI: Kitti, Format.COCO: Coco}
_WRITERS = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetExport:
    folder: Path
    format: str
    manifest: Path
    frames: int
    resumed: int
    """How many of them an earlier run had finished."""
    channels: dict[str, str]
    """By the name of each sensor that was used, what the format calls it."""
    notes: tuple[str, ...]
    """Where the format made it depart from what was asked for."""
    reproduced: bool | None
    """Whether it is byte for byte the data of the manifest that it was made from. None if there was none."""
    seconds: float


def export_dataset(
    scene: Path | str | SceneStage,
    output: Path | str,
    *,
    format: str | None = None,
    rig: Rig | Path | str | None = None,
    weather: Weather | str | None = None,
    cameras: Sequence[str] | None = None,
    frames: slice | None = None,
    fps: float | None = None,
    start: float | None = None,
    duration: float | None = None,
    size: tuple[int, int] | None = None,
    harmonise: bool = False,
    seed: int = 0,
    scene_file: Path | str | None = None,
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> DatasetExport:
    """Write `scene` into the folder `output` as `nuscenes`, `kitti` or `coco`, with a `manifest.json`.

    The frames are chosen as in `render_scene`. Called again, it writes only those that are missing.

    `scene` may be such a manifest or its folder, which gives every setting, to make the same data again.
    `scene_file` then says where its scene has moved to, or names another to which the settings are applied.
    """
    began, folder = time.monotonic(), Folder(Path(output))
    path = saved_path(scene) if isinstance(scene, SceneStage) else Path(scene)
    if (path / MANIFEST_NAME).is_file():
        path /= MANIFEST_NAME
    if frames is not None and frames.step not in (None, 1):
        raise InputError(f"frames {frames}: a step is not supported")
    asked = {
        "format": format,
        "rig": None if rig is None else whole_document(load_rig(rig)),
        "weather": None if weather is None else asdict(as_weather(weather)),
        "cameras": None if cameras is None else name_list(cameras),
        "frames": None if frames is None else (frames.start, frames.stop),
        "fps": fps,
        "start": start,
        "duration": duration,
        "size": size,
        "harmonise": harmonise,
        "seed": seed,
    }
    model = read_manifest(path) if path.suffix.lower() == ".json" else None
    if model:
        settings, stated = model.settings, model.settings.model_dump()
        given = {
            key: value for key, value in asked.items() if value != {"seed": 0, "harmonise": False}.get(key)
        }
        if others := [
            key for key, value in checked(stated | given, Settings, "") if value != getattr(settings, key)
        ]:
            raise InputError(f"{path}: gives every setting, so leave out {shortlist(others)}")
        stage, source = _scene_of(model, path, scene_file)
    else:
        if format is None:
            raise InputError(f"give a --format: {', '.join(Format)}")
        if scene_file is not None:
            raise InputError(f"{path}: is not a manifest, so leave out --scene-file")
        settings, stage = checked(asked, Settings, ""), SceneStage.open(path)
        source = source_of(stage)
    if Device(device) is Device.AUTO and any(
        each and each.device is Device.CPU for each in (model, folder.found)
    ):
        device = Device.CPU

    progress("Preparing", 0.0)
    device = render_device(device)
    sensors, layout = _prepared(stage, source, settings, device)
    manifest = _manifest(source, settings, device, layout)
    with sole_writer(folder.root):
        folder.claim(manifest)
        for note in layout.notes:
            _log.warning("%s", note)
        times = layout.plan.timeline.times
        warn_of_unseen(sensors, list(layout.cameras), times[len(times) // 2])
        if folder.found and not folder.found.digest:
            warn_if_mixed(folder.root, folder.found.release)
        resumed = _write_frames(folder, sensors, layout, settings.harmonise, progress)
        _finish(folder, sensors, layout, manifest, progress)
    return DatasetExport(
        folder=folder.root,
        format=settings.format.value,
        manifest=folder.root / MANIFEST_NAME,
        frames=manifest.contents.frames,
        resumed=resumed,
        channels=manifest.contents.channels,
        notes=tuple(layout.notes),
        reproduced=_compared(manifest, model, path) if model and model.digest else None,
        seconds=time.monotonic() - began,
    )


def _scene_of(model: Manifest, path: Path, moved: Path | str | None) -> tuple[SceneStage, Source]:
    if moved is None and not Path(model.scene.path).is_file():
        raise InputError(
            f"{path}: its scene {model.scene.path} is missing; say where it is with --scene-file"
        )
    source = source_of(stage := SceneStage.open(moved or model.scene.path))
    if changed := shortlist(names) if (names := changed_files(model.scene, source)) else "":
        if moved is None:
            raise InputError(
                f"{path}: {changed} has changed since it was written; to export the scene as it is now, "
                f"add --scene-file {source.path}"
            )
        _log.warning("%s: it was not made from %s as that is now", path, changed)
    return stage, source


def _prepared(
    stage: SceneStage, source: Source, settings: Settings, device: Device
) -> tuple[Sensors, Layout]:
    """Only from what the manifest holds, so that a first run and a later one cannot differ."""
    frames = settings.frames and slice(*settings.frames)
    timeline = plan_timeline(
        stage, frames=frames, fps=settings.fps, start=settings.start, duration=settings.duration
    )
    sensors = Sensors(
        stage,
        rig=None if settings.rig is None else rig_of(settings.rig),
        weather=settings.weather.weather() if settings.weather else None,
        seed=settings.seed,
        device=device,
    )
    lidar_will_do = settings.format is Format.NUSCENES and sensors.lidars
    cameras = chosen_cameras(sensors, settings.cameras, needed=not lidar_will_do)
    for camera in cameras:
        sensors.scene.view(camera, timeline.times[0], settings.size)
    if len({sensors.scene.camera_prim(camera) for camera in cameras}) < len(cameras):
        raise InputError(f"cameras {shortlist(cameras)}: two of them are one camera")
    platform = Platform(sensors.scene, timeline.times, settings.size)
    plan = Plan(platform, timeline, cameras, settings.cameras is not None, fingerprint(source, settings))
    return sensors, _LAYOUTS[settings.format](plan)


def _manifest(source: Source, settings: Settings, device: Device, layout: Layout) -> Manifest:
    scene, times = layout.plan.platform.scene, layout.plan.timeline.times
    contents = Contents(
        frames=len(times),
        channels=layout.cameras | layout.lidars,
        offset=layout.offset,
        notes=layout.notes,
        rig=whole_document(read_rig(scene)),
        weather=WeatherValues(**asdict(scene.weather(times[0]))),
    )
    return Manifest(release=RELEASE, device=device, scene=source, settings=settings, contents=contents)


def _write_frames(
    folder: Folder, sensors: Sensors, layout: Layout, harmonise: bool, progress: Progress
) -> int:
    """Returns how many were there already."""
    numbers = layout.plan.timeline.numbers
    missing = [index for index, number in enumerate(numbers) if not folder.is_finished(number)]
    measured = samples(sensors, layout, missing, harmonise)
    with Background(_WRITERS) as files:
        for _ in tracked(missing, "Exporting", progress):
            items, labels = layout.frame(sample := next(measured))
            files.submit(folder.write_frame, items, truth_of(sample, labels))
    return len(numbers) - len(missing)


def _finish(folder: Folder, sensors: Sensors, layout: Layout, manifest: Manifest, progress: Progress) -> None:
    """An export that was finished before keeps its tables, since users edit some, such as the splits."""
    progress("Writing the tables", 0.0)
    numbers = layout.plan.timeline.numbers
    manifest.digest = folder.digest(numbers)
    same = folder.found is not None and folder.found.digest == manifest.digest
    frames = LazyList(lambda index: folder.truth(numbers[index]), len(numbers), kept=1)
    collisions = Table(COLLISIONS_FILE, [collisions_document(sensors.collisions())])
    for name, pieces in chain(layout.tables(frames), [collisions]):
        if not (same and (folder.root / name).exists()):
            folder.write(name, pieces)
    if manifest != folder.found:
        folder.write_manifest(manifest)
    progress("Writing the tables", 1.0)


def _compared(made: Manifest, model: Manifest, path: Path) -> bool:
    if made.digest != model.digest:
        causes = [key for key, value in made.identity().items() if value != model.identity()[key]]
        causes += ["release"] * (made.release != model.release)
        cause = f"another {shortlist(causes)}" if causes else "other settings, processor or libraries"
        _log.warning("%s: the data is not byte for byte its own, which was made with %s", path, cause)
    return made.digest == model.digest
