"""What whole vehicles cost on the recorded path, beside the same reconstruction without them.

    python -m tools.benchmarks.bodywork_price LOG FOLDER [--minutes M]

Both get the same time, so the steps that they take compare their speed. Held-out pictures of both are scored
in the same boxes: those of the scene without bodywork, which are the log's.
"""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer

from real2sim import SceneStage, open_renderer, read_log, reconstruct_scene
from real2sim.jobs.evaluation import actor_boxes, stage_time
from tools.benchmarks.whole_vehicles import psnr


def main(log: Path, folder: Path, minutes: float = 5.0) -> None:
    runs = {
        name: reconstruct_scene(log, folder / f"{name}.usdz", minutes=minutes, holdout=4, bodywork=bodywork)
        for name, bodywork in (("whole", True), ("free", False))
    }
    stages = {name: SceneStage.open(run.scene) for name, run in runs.items()}
    drive, free, renderer = read_log(log), stages["free"], open_renderer()
    scores: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in runs}
    groups = {"actors": free.actors, **{actor.name: (actor,) for actor in free.actors}}
    for camera in drive.cameras:
        for frame in set(free.held_out_frames) & set(camera.images):
            time_s, recorded = stage_time(free, drive, camera, frame), camera.images[frame].load()
            masks = {
                key: actor_boxes(each, free.view(camera.name, time_s), time_s) for key, each in groups.items()
            }
            for name, stage in stages.items():
                drawn = renderer.render(stage.snapshot(time_s), stage.view(camera.name, time_s)).rgb
                scores[name]["picture"].append(psnr(recorded, drawn))
                for key, mask in masks.items():
                    if mask.any():
                        scores[name][key].append(psnr(recorded[mask], drawn[mask]))
    for name, run in runs.items():
        decibels = {key: round(float(np.mean(values)), 2) for key, values in scores[name].items()}
        print(name, json.dumps({"steps": run.steps, "seconds": round(run.seconds), **decibels}))


if __name__ == "__main__":
    typer.run(main)
