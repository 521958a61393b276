"""`evaluate_scene`: a scene's pictures and sweeps against its log's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from skimage.metrics import structural_similarity

from real2sim.compute.devices import Device
from real2sim.export.images import Output, camera_folders, save_output
from real2sim.jobs.lidar_scores import LidarScores, score_lidar
from real2sim.logs.check import check_log
from real2sim.logs.model import DriveLog, LogCamera
from real2sim.logs.read import read_log
from real2sim.reconstruct.evidence import paint_box
from real2sim.reconstruct.recording import held_out_frames
from real2sim.scene.cameras import View
from real2sim.sensors.suite import Sensors
from real2sim.stage.actors import StageActor
from real2sim.stage.read import SceneStage
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError
from real2sim.support.files import check_writable
from real2sim.support.names import name_list
from real2sim.support.progress import Progress, silent, tracked

_SSIM_BORDER = np.s_[5:-5, 5:-5]
"""Where the 11-pixel window lies wholly in the image."""
_MIN_SQUARED_ERROR = 1e-10
"""Keeps the PSNR of identical pictures finite, at 100 dB."""


@dataclass(frozen=True)
class Scores:
    """Means over one camera's frames. Actors are scored inside their projected boxes, if any is seen."""

    psnr: float
    ssim: float
    actor_psnr: float | None
    actor_ssim: float | None


@dataclass(frozen=True)
class Evaluation:
    frames: tuple[int, ...]
    held_out: bool
    """Whether reconstruction never read any of these frames."""
    psnr: float
    """The mean over the cameras."""
    ssim: float
    cameras: dict[str, Scores]
    pictures: Path
    """The folder of pictures: the recorded image, ours below it, and four times their difference."""
    lidars: dict[str, LidarScores]
    """Those that the scene and the log both have."""


def evaluate_scene(
    scene: Path | str,
    log: Path | str,
    *,
    output: Path | str | None = None,
    sequence: str | None = None,
    cameras: Sequence[str] | None = None,
    holdout: int | None = None,
    device: Device | str = Device.AUTO,
    progress: Progress = silent,
) -> Evaluation:
    """Score `scene` at the log's resolution, on the frames that it held out, or else on all of its frames.

    `cameras` are by default those that it was trained on. `holdout` picks the frames as reconstruction does,
    whatever the scene held out. Pictures go to `output`, by default a folder beside the scene.
    """
    sensors, drive = Sensors(scene, device=device), read_log(log, sequence=sequence)
    stage = sensors.scene
    frames = stage.held_out_frames or stage.frame_numbers
    if holdout is not None:
        frames = held_out_frames(stage.frame_numbers, holdout)
    own = stage.trained_camera_names or stage.camera_names
    trained = [camera.name for camera in drive.cameras if camera.name in own]
    names = name_list(cameras or trained)
    drive = replace(drive, lidars=tuple(lidar for lidar in drive.lidars if lidar.name in sensors.lidars))
    drive = check_log(drive, frames, names)
    chosen = [camera for name in names for camera in drive.cameras if camera.name == name]
    shots = [(camera, frame) for camera in chosen for frame in frames if frame in camera.images]
    if not shots:
        raise InputError(f"{log}: has no image to score in the frames and cameras of {scene}")
    pictures = Path(output) if output else Path(scene).with_name(f"{Path(scene).stem}-evaluation")
    check_writable(pictures / "000000.png")

    folders = camera_folders(names, pictures)
    scores: dict[str, list[tuple[float, ...]]] = {camera.name: [] for camera, _ in shots}
    for camera, frame in tracked(shots, "Evaluating", progress):
        time = stage_time(stage, drive, camera, frame)
        picture = sensors.at(time).picture(
            camera.name, size=(camera.lens.width, camera.lens.height), labels=False
        )
        recorded, drawn, masked, view = camera.images[frame].load(), picture.rgb, picture.mask, picture.view
        drawn[masked] = recorded[masked]
        scores[camera.name].append(_score(recorded, drawn, ~masked, actor_boxes(stage.actors, view, time)))
        difference = (4 * np.abs(recorded.astype(np.int16) - drawn)).clip(max=255).astype(np.uint8)
        path = folders[camera.name] / f"{frame:06d}.png"
        save_output(np.vstack([recorded, drawn, difference]), Output.RGB, path)

    by_camera = {name: _means(rows) for name, rows in scores.items()}
    psnr, ssim = np.mean([(each.psnr, each.ssim) for each in by_camera.values()], axis=0).tolist()
    swept = {lidar.name: score_lidar(sensors, drive, lidar, frames, progress) for lidar in drive.lidars}
    lidars, held_out = (
        {name: each for name, each in swept.items() if each},
        set(frames) <= set(stage.held_out_frames),
    )
    return Evaluation(frames, held_out, psnr, ssim, by_camera, pictures, lidars)


def stage_time(stage: SceneStage, drive: DriveLog, camera: LogCamera, frame: int) -> float:
    """When the camera fired, which may be a little off its frame's time."""
    delay = camera.images[frame].time - drive.frame_times[frame]
    return float(stage.frame_times[stage.frame_numbers.index(frame)] + delay)


def actor_boxes(actors: Sequence[StageActor], view: View, time: float) -> Array:
    mask = np.zeros((view.lens.height, view.lens.width), np.uint8)
    camera_from_world = np.linalg.inv(view.world_from_camera)
    for actor in actors:
        if actor.visible(time):
            paint_box(mask, view.lens, camera_from_world @ actor.world_from_body(time), np.array(actor.size))
    return mask > 0


def _score(recorded: Array, drawn: Array, counted: Array, actors: Array) -> tuple[float, ...]:
    """PSNR and SSIM (Wang et al., 2004) of the `counted` pixels, then of the actors if any is in view."""
    a, b = recorded / np.float32(255), drawn / np.float32(255)
    _, similarity = structural_similarity(
        a, b, data_range=1, channel_axis=2, gaussian_weights=True, use_sample_covariance=False, full=True
    )
    errors, inner = np.square(a - b), (actors := actors & counted)[_SSIM_BORDER]

    def pair(squared: Array, local: Array) -> tuple[float, float]:
        return -10 * np.log10(max(squared.mean(dtype=float), _MIN_SQUARED_ERROR)), local.mean(dtype=float)

    whole = pair(errors[counted], similarity[_SSIM_BORDER][counted[_SSIM_BORDER]])
    return (*whole, *pair(errors[actors], similarity[_SSIM_BORDER][inner])) if inner.any() else whole


def _means(rows: list[tuple[float, ...]]) -> Scores:
    with_actors = [row[2:] for row in rows if row[2:]]
    actors = np.mean(with_actors, axis=0).tolist() if with_actors else (None, None)
    return Scores(*np.mean([row[:2] for row in rows], axis=0).tolist(), *actors)
