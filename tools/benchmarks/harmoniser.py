"""What the harmoniser gains off the path, and what it costs on held-out frames.

python -m tools.benchmarks.harmoniser SCENE LOG [--rig NAME] [--left M] [--up M] [--strength S]

Off the path means the scene's own rig, moved, unless another is named. The warped error is between each
frame and the next, carried back by a flow. Flow and mask are the same before and after: the mask is our
`visible`, and DIS's flow is estimated from the pictures as they were drawn.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, tee
from pathlib import Path

import cv2
import numpy as np
import typer
from scipy.optimize import brentq

from real2sim.jobs.evaluation import stage_time
from real2sim.logs.read import read_log
from real2sim.scene.poses import rigid
from real2sim.scene.rigs import Rig
from real2sim.sensors.harmoniser import harmonised
from real2sim.sensors.picture import Picture, drawn_colour
from real2sim.sensors.suite import Sensors
from real2sim.stage.read import SceneStage
from real2sim.stage.rigs import read_rig
from real2sim.support.arrays import Array

_WIDEST_BLUR = 3.0

Figures = dict[str, float]


def moved_rig(scene: SceneStage, left: float, up: float) -> Rig:
    rig, step = read_rig(scene), rigid(translation=(0, left, up))
    cameras = (camera for camera in rig.cameras if camera.name in scene.trained_camera_names)
    return replace(rig, cameras=tuple(replace(c, ego_from_camera=step @ c.ego_from_camera) for c in cameras))


def before_and_after(
    sets: Iterable[dict[str, Picture]], strength: float
) -> Iterator[dict[str, tuple[Picture, Array]]]:
    drawn, given = tee(sets)
    for results, pictures in zip(harmonised(given, strength=strength), drawn, strict=True):
        yield {name: (picture, drawn_colour(results[name])) for name, picture in pictures.items()}


def blurred(rgb: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), sigma) if sigma else rgb


def psnr(recorded: Array, drawn: Array, mask: Array) -> float:
    error = cv2.norm(
        recorded.astype(np.float32), drawn.astype(np.float32), cv2.NORM_L2SQR, (~mask).view(np.uint8)
    )
    return float(10 * np.log10(255**2 * 3 * np.count_nonzero(~mask) / error))


def held_out(scene: SceneStage, log: Path, strength: float) -> Figures:
    """The whole recorded path is harmonised. Also the blur that leaves the same PSNR, or 0 if none does."""
    sensors, drive = Sensors(scene), read_log(log)
    cameras = [camera for camera in drive.cameras if camera.name in scene.trained_camera_names]
    sets = (
        {
            camera.name: sensors.at(stage_time(scene, drive, camera, frame)).picture(
                camera.name, size=(camera.lens.width, camera.lens.height)
            )
            for camera in cameras
            if frame in camera.images
        }
        for frame in scene.frame_numbers
    )
    shots, afters = [], []
    for frame, pairs in zip(scene.frame_numbers, before_and_after(sets, strength), strict=True):
        for camera in cameras:
            if frame in (scene.held_out_frames or scene.frame_numbers) and camera.name in pairs:
                (picture, steadied), recorded = pairs[camera.name], camera.images[frame].load()
                shots.append((recorded, drawn_colour(picture), picture.mask))
                afters.append(psnr(recorded, steadied, picture.mask))

    def with_blur(sigma: float) -> float:
        return float(
            np.mean([psnr(recorded, blurred(drawn, sigma), mask) for recorded, drawn, mask in shots])
        )

    before, after = with_blur(0), float(np.mean(afters))
    comparable = with_blur(_WIDEST_BLUR) < after < before
    sigma = brentq(lambda sigma: with_blur(sigma) - after, 0, _WIDEST_BLUR, xtol=0.005) if comparable else 0.0
    return {
        "psnr before": before,
        "psnr after": after,
        "cost in dB": before - after,
        "equal blur in px": sigma,
    }


def warped_errors(
    first: Array, second: Array, positions: Array, mask: Array, kind: int
) -> tuple[float, float]:
    """Mean absolute and mean squared, in levels."""
    carried = cv2.remap(second.astype(np.float32), positions, None, kind, borderMode=cv2.BORDER_REPLICATE)
    pair, count = (carried.clip(0, 255), first.astype(np.float32)), max(1, 3 * np.count_nonzero(mask))
    absolute, squared = (cv2.norm(*pair, norm, mask.view(np.uint8)) for norm in (cv2.NORM_L1, cv2.NORM_L2SQR))
    return absolute / count, squared / count


def sharpness(rgb: Array) -> Figures:
    grey = cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)
    return {
        "mean gradient": float(np.hypot(np.diff(grey, axis=0)[:, 1:], np.diff(grey, axis=1)[1:]).mean()),
        "mean Laplacian": float(np.abs(cv2.Laplacian(grey, -1)).mean()),
    }


def off_path(sensors: Sensors, strength: float, sigma: float) -> dict[str, dict[str, float]]:
    """Each figure as drawn, and the share by which the harmoniser, or a blur of `sigma`, changes it."""
    estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    moments = map(sensors.at, sensors.scene.frame_times)
    sets = ({name: moment.picture(name) for name in sensors.cameras} for moment in moments)
    totals: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for earlier, later in pairwise(before_and_after(sets, strength)):
        for name, (picture, after) in earlier.items():
            following, next_after = later[name]
            drawn, flow = (drawn_colour(picture), drawn_colour(following)), picture.flow_to(following)
            grid = (picture.view.lens.pixel_centres() - 0.5).astype(np.float32)
            estimated = estimator.calc(*(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in drawn), None)
            warps = {
                "our flow, bilinear": (grid + flow.vectors, flow.visible, cv2.INTER_LINEAR),
                "our flow, cubic": (grid + flow.vectors, flow.visible, cv2.INTER_CUBIC),
                "DIS, cubic": (grid + estimated, flow.visible, cv2.INTER_CUBIC),
            }
            versions = {
                "drawn": drawn,
                "harmonised": (after, next_after),
                "blurred": (blurred(drawn[0], sigma), blurred(drawn[1], sigma)),
            }
            for version, (first, second) in versions.items():
                figures = sharpness(first)
                for label, warp in warps.items():
                    figures[f"{label}: absolute"], figures[f"{label}: squared"] = warped_errors(
                        first, second, *warp
                    )
                for label, figure in figures.items():
                    totals[label][version].append(figure)
    return {
        label: {
            version: round(
                float(np.mean(each) if version == "drawn" else sum(each) / sum(rows["drawn"]) - 1), 3
            )
            for version, each in rows.items()
        }
        for label, rows in totals.items()
    }


def speed(sensors: Sensors, strength: float, count: int = 12) -> Figures:
    """Milliseconds of processor time for a picture, summed over the threads."""
    start, moments = time.process_time(), map(sensors.at, sensors.scene.frame_times[:count])
    sets = [{name: moment.picture(name) for name in sensors.cameras} for moment in moments]
    drawn = time.process_time()
    pictures = sum(map(len, harmonised(sets, strength=strength)))
    return {
        "drawing": 1e3 * (drawn - start) / pictures,
        "harmonising": 1e3 * (time.process_time() - drawn) / pictures,
    }


def main(
    scene: Path, log: Path, rig: str | None = None, left: float = 1.5, up: float = 0.0, strength: float = 1.0
) -> None:
    stage = SceneStage.open(scene)
    cost, sensors = held_out(stage, log, strength), Sensors(stage, rig=rig or moved_rig(stage, left, up))
    report = {
        "held out": {name: round(figure, 3) for name, figure in cost.items()},
        "off the path": off_path(sensors, strength, cost["equal blur in px"]),
        "ms a picture": {name: round(figure) for name, figure in speed(sensors, strength).items()},
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    typer.run(main)
