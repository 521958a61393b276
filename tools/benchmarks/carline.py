"""The built-in street, reconstructed from the SUV's rig and seen from the sedan's, against its truth.

python -m tools.benchmarks.carline FOLDER [--seed N] [--steps N]

It leaves FOLDER/scene.usdz and FOLDER/log, and uses them if they are there.
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from real2sim import CLASSES, Sensors, load_rig, read_log, reconstruct_scene, synthesize_log
from real2sim.jobs.lidar_scores import score_lidar
from real2sim.support.arrays import Array
from real2sim.support.progress import silent
from real2sim.synthetic.materials import Label
from real2sim.synthetic.record import camera_view, street_log
from real2sim.synthetic.street import Street

_NEAR = 30.0
_LEAST_PIXELS = 100
"""A car with fewer in the truth is a sliver behind another."""


def overlap(a: Array, b: Array) -> tuple[int, int]:
    return int((a & b).sum()), int((a | b).sum())


def main(folder: Path, seed: int = 0, steps: int = 7000) -> None:
    scene, log = folder / "scene.usdz", folder / "log"
    if not scene.exists():
        synthesize_log(log, seed=seed, rig="suv")
        reconstruct_scene(log, scene, steps=steps, holdout=4)
    street, rig, sensors = Street(seed), load_rig("sedan"), Sensors(scene, rig="sedan")
    frames, names = sensors.scene.held_out_frames, [f"{actor.label}_{actor.id}" for actor in street.actors]
    psnr: dict[str, list[float]] = {camera.name: [] for camera in rig.cameras}
    cars, ground, sky, depths, sheet = [], [], [], [], []
    for frame in frames:
        moment = sensors.at(time := float(sensors.scene.frame_times[frame]))
        numbers = {box.actor: box.instance for box in moment.boxes}
        for camera in rig.cameras:
            view = camera_view(street, camera.lens, camera.ego_from_camera, time)
            ours, truth = moment.picture(camera.name), street.look(view, time)
            seen = ~ours.mask
            psnr[camera.name].append(peak_signal_noise_ratio(truth.picture[seen], ours.rgb[seen]))
            for number, (actor, name) in enumerate(zip(street.actors, names, strict=True), 1):
                true = (truth.instances == number) & seen
                near = np.linalg.norm((actor.world_from_body(time) - view.world_from_camera)[:3, 3]) < _NEAR
                if near and actor.label != "pedestrian" and true.sum() >= _LEAST_PIXELS:
                    cars.append(overlap(true, ours.instance == numbers.get(name, -1)))
            on_ground = np.isin(truth.classes, (Label.ROAD, Label.PAVEMENT))
            ground.append(overlap(on_ground & seen, ours.classes == CLASSES.index("ground")))
            sky.append(overlap(np.isinf(truth.depth) & seen, ours.classes == CLASSES.index("sky")))
            solid = seen & (truth.depth < _NEAR)
            depths.append(np.abs(ours.depth - truth.depth)[solid][::16])
            if frame == frames[len(frames) // 2]:
                sheet.append(np.hstack([truth.picture, ours.rgb]))
    Image.fromarray(np.vstack(sheet)).save(folder / "sedan.png")

    def pooled(pairs: list[tuple[int, int]]) -> float:
        return round(float(np.divide(*np.sum(pairs, axis=0))), 3)

    each = np.divide(*np.transpose(cars))
    recorded, true_sedan = (
        read_log(log),
        street_log(street, len(sensors.scene.frame_times), (0, 0), folder, rig=rig),
    )
    own, other = (
        score_lidar(suite, drive, drive.lidars[0], frames, silent)
        for suite, drive in ((Sensors(scene), recorded), (sensors, true_sedan))
    )
    assert own and other
    figures = {
        "gaussians": sensors.scene.gaussian_count(),
        "psnr": round(float(np.mean(list(psnr.values()))), 2),
        "psnr_by_camera": {name: round(float(np.mean(values)), 2) for name, values in psnr.items()},
        "car_views": len(each),
        "car_iou": {"mean": each.mean().round(3), "median": np.median(each).round(3), "pooled": pooled(cars)},
        "car_views_over_0.9": (each >= 0.9).mean().round(3),
        "ground_iou": pooled(ground),
        "sky_iou": pooled(sky),
        "median_depth_error": round(float(np.median(np.concatenate(depths))), 3),
        "suv_lidar": asdict(own),
        # Its scored rays pass through the body, which only the truth has, so drops would not compare.
        "sedan_lidar": {"range_error": other.range_error, "within_half_a_metre": other.within_half_a_metre},
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    typer.run(main)
