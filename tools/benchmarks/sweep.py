"""The time and memory of `cut_in_sweep`, and what one of its runs costs: with a crash, and on Ray."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil

from real2sim import Scenario, run_scenario
from tools.benchmarks.bench import Bench, Figure, listed
from tools.benchmarks.commands import family_of, gigabytes_of
from tools.benchmarks.two_nodes import two_nodes

_CRASHES, _RUNS_ON_RAY = 6, 40


def measure(bench: Bench) -> Iterator[Figure]:
    scenario, run = (
        Scenario.load("cut_in_sweep"),
        partial(run_scenario, scene=bench.demo().scene, restart=True),
    )
    memory, finished, ended = [], threading.Event(), [0.0]

    def watch() -> None:
        while not finished.wait(2.0):
            memory.append((ended[-1], gigabytes_of(family_of(psutil.Process()))))

    def progress(phase: str, share: float) -> None:
        ended.extend([share] if phase == "Running" else [])

    threading.Thread(target=watch, daemon=True).start()
    report = run(scenario, bench.folder / "whole", progress=progress)
    finished.set()
    shares, gigabytes = np.transpose(memory)
    yield Figure(
        f"{len(report.runs):,} runs, with their reports (minutes)", report.seconds / 60, digits=1, most=20
    )
    yield Figure("Runs that collide", sum(each.collided for each in report.runs), digits=0)
    peaks = (gigabytes[shares <= share].max(initial=0) for share in (0.1, 0.5, 0.99, 1.0))
    yield Figure("Memory after 10%; 50%; 99%; while filming (GB)", listed(peaks))

    grid = {"crash": ["simulate", "stop"]}
    crashing = scenario.changed({"sweep": {"runs": _CRASHES, "clips": 0, "vary": grid}})
    runs = run(crashing, bench.folder / "crashes", policy="replay").runs
    assert all(each.collided for each in runs)
    whole, stopped = (_seconds([r for r in runs if r.values["crash"] == kind]) for kind in grid["crash"])
    yield Figure("A run with its crash, beside one stopped at contact (s)", whole, stopped)

    with two_nodes() as (nodes, _):
        few = scenario.changed({"sweep.runs": _RUNS_ON_RAY, "sweep.clips": 0})
        runs = run(few, bench.folder / "ray", ray=nodes.address).runs
    on_ray, local = (_seconds([r for r in each if not r.collided]) for each in (runs, report.runs))
    yield Figure("A whole run on two Ray nodes, beside a local one (s)", on_ray, local)


def _seconds(runs: Sequence[Any]) -> float:
    return float(np.median([run.seconds for run in runs]))
