"""Which runs a scenario asks for. Each has a seed of its own, from which its random values are drawn."""

import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from real2sim.scenario.document import Scenario
from real2sim.scenario.format import MAX_RUNS, Axis, SweepEntry
from real2sim.support.errors import InputError

MAX_SEED = 2**31 - 1

Values = dict[str, Any]
"""Of a scenario, by their paths."""


@dataclass(frozen=True)
class Case:
    index: int
    scene: Path
    seed: int
    values: Values


def sweep_of(scenario: Scenario) -> SweepEntry:
    return scenario._document.sweep or SweepEntry()


def run_count(scenario: Scenario, scenes: int) -> int:
    """A search may end sooner. It refuses too many, before anything of that size is made."""
    sweep = sweep_of(scenario)
    count = (
        scenes * sweep.runs * math.prod(axis.steps or len(axis.values or "1") for axis in sweep.vary.values())
    )
    if count > MAX_RUNS:
        raise InputError(f"{scenario._source}: sweep: asks for {count:,} runs, and the limit is {MAX_RUNS:,}")
    return count


def grid_of(scenario: Scenario) -> list[Values]:
    listed = {path: values for path, axis in sweep_of(scenario).vary.items() if (values := _listed(axis))}
    return [dict(zip(listed, point, strict=True)) for point in itertools.product(*listed.values())]


def case_seed(seed: int, index: int) -> int:
    """The first run has the sweep's own."""
    return int(np.random.SeedSequence([seed, index]).generate_state(1)[0]) % MAX_SEED if index else seed


def planned_cases(scenario: Scenario, scenes: list[Path], seed: int) -> Iterator[Case]:
    """Scene by scene, so that a worker seldom has to load another."""
    points = itertools.product(scenes, grid_of(scenario), range(sweep_of(scenario).runs))
    for index, (scene, point, _) in enumerate(points):
        yield Case(index, scene, own := case_seed(seed, index), drawn_values(scenario, own) | point)


def drawn_values(scenario: Scenario, seed: int) -> Values:
    """A value for every path that varies. One path's does not depend on which others there are."""
    values = {}
    for path, axis in sweep_of(scenario).vary.items():
        share = np.random.default_rng([seed, zlib.crc32(path.encode(errors="replace"))]).random()
        values[path] = value_at(axis, share)
    return values


def telling_values(scenario: Scenario) -> Iterator[Values]:
    """Changes of one path each, which between them show whatever is wrong with the values of a sweep."""
    for path, axis in sweep_of(scenario).vary.items():
        options = axis.values or axis.choice
        for value in map(typed, options) if options else (value_at(axis, share) for share in (0.0, 1.0)):
            yield {path: value}


def value_at(axis: Axis, share: float) -> Any:
    """The one below which that share of its values lie. A normal one is cut off at four deviations."""
    if axis.uniform:
        return _short(axis.uniform[0] + share * (axis.uniform[1] - axis.uniform[0]))
    if axis.normal:
        mean, deviation = axis.normal
        low, high = np.clip(
            axis.within or (-math.inf, math.inf), mean - 4 * deviation, mean + 4 * deviation
        ).tolist()
        first, last = map((law := NormalDist(mean, deviation)).cdf, (low, high))
        return _short(
            float(np.clip(law.inv_cdf(first + share * (last - first)), *(axis.within or (low, high))))
        )
    options = _listed(axis) or [typed(each) for each in axis.choice or ()]
    return options[min(int(share * len(options)), len(options) - 1)]


def typed(value: Any) -> Any:
    """Text that spells a number is one."""
    try:
        return (
            _short(float(value)) if isinstance(value, str | float) and math.isfinite(float(value)) else value
        )
    except ValueError:
        return value


def _short(value: float) -> float:
    """So that it can be read, and typed to repeat a run."""
    return float(f"{value:.6g}") if abs(value) < 1000 else round(value, 3)


def _listed(axis: Axis) -> list[Any]:
    if axis.between and axis.steps:
        return [_short(value) for value in np.linspace(*axis.between, axis.steps).tolist()]
    return [typed(each) for each in axis.values or ()]
