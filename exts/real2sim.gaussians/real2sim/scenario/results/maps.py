"""Where a sweep's runs passed and failed, as the marks and ticks of some charts."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from real2sim.scenario.results.report import shown
from real2sim.scenario.sweeps.running import RunResult
from real2sim.support.arrays import Array

MOST_MARKS = 3000

_MOST_AXES, _MOST_TICKS = 4, 12
_LONGEST_TTC = 5.0
_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class Scale:
    name: str
    shares: Array
    """[N] where each run lies along it, from 0 to 1."""
    ticks: list[tuple[float, str]]
    step: float
    """The share between two of its values, if it has few, or else 0."""


@dataclass(frozen=True, eq=False)
class Chart:
    across: Scale
    up: Scale
    marks: list[tuple[float, float, RunResult]]


def charts_of(runs: Sequence[RunResult]) -> list[Chart]:
    """For each pair of the values that tell most about the outcome, or for one against the margin."""
    if len(runs) < 2:
        return []
    runs = runs[:: 1 + (len(runs) - 1) // MOST_MARKS]
    columns = {path: [run.values[path] for run in runs] for path in runs[0].values}
    short = len({Path(run.scene).name for run in runs}) == len({run.scene for run in runs})
    columns["scene"] = [Path(run.scene).name if short else run.scene for run in runs]
    scales = [_scale(name, values) for name, values in columns.items() if len(set(map(shown, values))) > 1]
    passed = np.array([run.passed for run in runs], float)
    scales = sorted(scales, key=lambda scale: -_explained(scale, passed))[:_MOST_AXES]
    scales = scales or [_scale("run", [float(run.index) for run in runs])]
    if len(scales) == 1:
        margins = [_LONGEST_TTC if run.min_ttc is None else min(run.min_ttc, _LONGEST_TTC) for run in runs]
        scales.append(_scale(f"least time to collision (s, up to {_LONGEST_TTC:g})", [*margins, 0.0, 1.0]))
    charts = []
    for across, up in itertools.combinations(scales, 2):
        places = np.column_stack([across.shares[: len(runs)], up.shares[: len(runs)]])
        if len(np.unique(places, axis=0)) < len(
            places
        ):  # Runs that differ in other values would hide each other.
            places += np.random.default_rng(0).uniform(-0.25, 0.25, places.shape) * (across.step, up.step)
        charts.append(
            Chart(across, up, [(x, y, run) for (x, y), run in zip(places.tolist(), runs, strict=True)])
        )
    return charts


def _scale(name: str, values: list[Any]) -> Scale:
    if all(isinstance(value, float) for value in values):
        distinct = np.unique(values)
        low, span = distinct[0], np.ptp(distinct)
        step = float(np.diff(distinct).min() / span) if len(distinct) <= _MOST_TICKS else 0.0
        margin = max(_MARGIN, min(step, 0.5) / 3)
        marks = distinct if step > 0.08 else MaxNLocator(6).tick_values(low, low + span)

        def placed(value: Any) -> Any:
            return margin + (1 - 2 * margin) * (value - low) / span

        ticks = [(float(placed(mark)), f"{mark:g}") for mark in marks if 0 <= placed(mark) <= 1]
        return Scale(name, placed(np.array(values)), ticks, step * (1 - 2 * margin))
    rows = {label: row for row, label in enumerate(dict.fromkeys(map(shown, values)))}
    ticks = [((row + 0.5) / len(rows), label) for label, row in rows.items()][:: 1 + len(rows) // _MOST_TICKS]
    return Scale(
        name, (np.array([rows[shown(value)] for value in values]) + 0.5) / len(rows), ticks, 1 / len(rows)
    )


def _explained(scale: Scale, passed: Array) -> float:
    """The variance of the outcome between bands of that value."""
    bands = (scale.shares * 8).astype(int)
    return float(np.var((np.bincount(bands, passed) / np.maximum(np.bincount(bands), 1))[bands]))
