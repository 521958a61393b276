"""The closed loop's speed, and a sweep's speed and memory.

    python -m tools.benchmarks.closed_loop SCENE FOLDER [--runs 1000] [--ray ADDRESS]

The loop has the sedan's front camera and its 32-beam LiDAR, and the shipped cut-in. Its peer reads the same
run from its layer with `Sensors`, with no policy and no physics. The sweep is `cut_in_sweep`.
"""

import json
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import typer

from real2sim import DrivingEnv, Scenario, Sensors, run_scenario
from real2sim.scenario.policies import load_policy

_EPISODES, _CRASHES = 5, 6


def paces(scene: Path, folder: Path) -> dict[str, Any]:
    """As multiples of real time, over whole episodes, after one that warms up."""
    env = DrivingEnv(
        Scenario.load("cut_in").changed({"rig": "sedan", "sensors": ["front", "top"]}), scene=scene
    )
    aeb, figures = load_policy("aeb"), dict[str, Any]()
    for name in ("aeb", "loop_alone"):
        simulated, spent = [], []
        for seed in range(_EPISODES + 1):
            began, done, policy = time.perf_counter(), False, aeb()
            seen, _ = env.reset(seed=seed, options={"ego.speed": 10 + seed / 5})
            while not done:
                seen, _, ended, cut, info = env.step(policy(seen) if name == "aeb" else (0.0, -0.35))
                done = ended or cut
            simulated.append(info["duration"])
            spent.append(time.perf_counter() - began)
        figures[name] = np.divide(simulated, spent)[1:].round(2).tolist()
    sensors = Sensors(env.save(folder / "episode"))
    stamps = [
        (sensors.at(step / 10).measure("front", "top", labels=False), time.perf_counter())[1]
        for step in range(50)
    ]
    return figures | {"sensors_from_the_layer": round(0.1 / float(np.diff(stamps).mean()), 2)}


def sweep(scene: Path, folder: Path, runs: int, ray: str | None) -> dict[str, Any]:
    scenario = Scenario.load("cut_in_sweep").changed({"sweep.runs": runs})
    memory, finished, ended = [], threading.Event(), [0.0]

    def watch() -> None:
        """Megabytes of this process and its workers, by the share of the runs that have ended."""
        while not finished.wait(2.0):
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            memory.append(
                (ended[-1], sum(each.memory_info().rss for each in family if each.is_running()) >> 20)
            )

    def progress(phase: str, share: float) -> None:
        ended.extend([share] if phase == "Running" else [])

    threading.Thread(target=watch, daemon=True).start()
    report = run_scenario(scenario, folder / "sweep", scene=scene, ray=ray, restart=True, progress=progress)
    finished.set()
    shares, megabytes = np.transpose(memory)
    seconds = {c: [run.seconds for run in report.runs if run.collided == c] for c in (False, True)}
    return {
        "minutes": round(report.seconds / 60, 2),
        "counts": report.counts,
        "seconds_a_run": {"whole": np.median(seconds[False]), "stopped_at_contact": np.median(seconds[True])},
        "megabytes_by_share": {s: megabytes[shares <= s].max(initial=0) for s in (0.1, 0.5, 0.99, 1.0)},
    }


def crashes(scene: Path, folder: Path) -> dict[str, float]:
    """Seconds for a run that collides, with the policy `replay` and the LiDAR measuring, beside another."""
    grid = {"crash": ["stop", "simulate"]}
    scenario = Scenario.load("cut_in_sweep").changed({"sweep": {"runs": _CRASHES, "clips": 0, "vary": grid}})
    runs = run_scenario(scenario, folder / "crashes", scene=scene, policy="replay", restart=True).runs
    assert all(run.collided for run in runs)
    return {
        kind: float(np.median([r.seconds for r in runs if r.values["crash"] == kind]))
        for kind in grid["crash"]
    }


def main(scene: Path, folder: Path, runs: int = 1000, ray: str | None = None) -> None:
    print(
        json.dumps({"real_time": paces(scene, folder), "seconds_with_a_crash": crashes(scene, folder)}),
        flush=True,
    )
    if runs:
        print(json.dumps(sweep(scene, folder, runs, ray)))


if __name__ == "__main__":
    typer.run(main)
