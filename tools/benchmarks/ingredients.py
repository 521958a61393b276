"""What each ingredient of reconstruction earns: the same job again, with that one taken out.

python -m tools.benchmarks.ingredients FOLDER [--drive LOG] [--only NAME] [--steps N]
"""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import typer

from real2sim import evaluate_scene, read_log, reconstruct_scene, synthesize_log
from real2sim.logs.model import DriveLog
from real2sim.reconstruct.bundle import Adjustment
from tools.benchmarks.off_path import score_street

_DRIVE_FRAMES = slice(8, 28)


def _as_if_instant(log: Path, **_: object) -> DriveLog:
    drive = read_log(log)
    cameras = tuple(replace(each, lens=replace(each.lens, readout=(0.0, 0.0))) for each in drive.cameras)
    return replace(
        drive, cameras=cameras, lidars=tuple(replace(each, turn_seconds=0.0) for each in drive.lidars)
    )


WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "bundle adjustment": {
        "prepare.adjust_bundle": lambda recording, _: Adjustment(recording.logged_ego, 0, 0)
    },
    "judging the log's shake": {"paths._LEAST_TO_JUDGE": np.inf},
    "the pressed road": {f"{module}.press": lambda _: None for module in ("prepare", "trainer", "finishing")},
    "depth from flow": {"stereo._partners": lambda *_: []},
    "clearing floaters": {"schedule.CLEARINGS": ()},
    "steps by error": {"feed._MOST_FAVOUR": 1.0},
    "splitting": {"schedule.gaussians_at": lambda *_: 0},
    "bending": {"bending._LIVING": ()},
    "shutter and sweep motion": {"job.read_log": _as_if_instant},
}
"""What to replace, under `real2sim.reconstruct`."""


def main(folder: Path, drive: Path | None = None, only: list[str] | None = None, steps: int = 1200) -> None:
    """On the noisy street with rolling shutters, or on twenty frames of a `drive`."""
    log = drive or synthesize_log(folder / "log", rolling=True, noise=True)

    def on_the_drive(scene: Path) -> dict[str, float | None]:
        scores = next(iter(evaluate_scene(scene, log).cameras.values()))
        return {"psnr": scores.psnr, "actors": scores.actor_psnr}

    score: Callable[[Path], Any] = on_the_drive if drive else score_street
    for name in only or WITHOUT:
        with ExitStack() as patches:
            for target, stand_in in WITHOUT[name].items():
                patches.enter_context(patch(f"real2sim.reconstruct.{target}", stand_in))
            frames = _DRIVE_FRAMES if drive else None
            scene = reconstruct_scene(log, folder / "scene.usdz", frames=frames, holdout=4, steps=steps).scene
        print(json.dumps({"without": name, **score(scene)}), flush=True)


if __name__ == "__main__":
    typer.run(main)
