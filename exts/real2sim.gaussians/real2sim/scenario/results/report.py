"""The results of a scenario's runs, for programs: JSON, Parquet and JUnit XML."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import pyarrow as pa
from pyarrow import parquet

from real2sim.scenario.loop.scores import Outcome
from real2sim.scenario.sweeps.running import RunResult
from real2sim.support.files import atomic_output

FORMAT, VERSION = "real2sim-report", 1
REPORT_FILES = "report.json", "runs.parquet", "junit.xml", "report.html"

_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_COLUMN_TYPES = {
    int: pa.int64(),
    bool: pa.bool_(),
    float: pa.float64(),
    float | None: pa.float64(),
    str: pa.string(),
    str | None: pa.string(),
    tuple[str, ...]: pa.list_(pa.string()),
}


@dataclass(frozen=True)
class Gap:
    """Two runs of a search, by their indices, between which the boundary lies."""

    passed: int
    failed: int


@dataclass(frozen=True)
class Report:
    folder: Path
    name: str
    policy: str
    seed: int
    runs: tuple[RunResult, ...]
    boundary: tuple[Gap, ...]
    """Of each search, the narrowest first."""
    resumed: int
    """How many of the runs an earlier call had finished."""
    seconds: float

    @property
    def passed(self) -> bool:
        """Whether every run did."""
        return all(run.passed for run in self.runs)

    @property
    def counts(self) -> dict[str, int]:
        """Of each outcome, and of the runs that collided."""
        found = Counter(run.outcome for run in self.runs)
        return {each.value: found[each.value] for each in Outcome} | {
            "collided": sum(r.collided for r in self.runs)
        }

    def document(self) -> dict[str, Any]:
        """What `report.json` holds."""
        head = {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "policy": self.policy,
            "seed": self.seed,
        }
        lists = {
            "boundary": [asdict(gap) for gap in self.boundary],
            "runs": [asdict(run) for run in self.runs],
        }
        return head | {"passed": self.passed, "counts": self.counts} | lists


def worst_first(runs: Iterable[RunResult]) -> list[RunResult]:
    """The hardest collisions, then other failures, errors, invalid runs, and the narrowest passes."""
    order = Outcome.FAILED, Outcome.ERROR, Outcome.INVALID, Outcome.PASSED

    def rank(run: RunResult) -> tuple[float, ...]:
        margin = math.inf if run.min_ttc is None else run.min_ttc
        return order.index(Outcome(run.outcome)), -(run.impact_speed or 0.0), margin, run.index

    return sorted(runs, key=rank)


def write_report(report: Report) -> None:
    from real2sim.scenario.results.page import report_page

    document, table, junit, page = (report.folder / name for name in REPORT_FILES)
    with atomic_output(document) as partial:
        partial.write_text(json.dumps(report.document(), indent=1, allow_nan=False) + "\n", encoding="utf-8")
    with atomic_output(table) as partial, partial.open("wb") as file:
        parquet.write_table(_table(report), file)
    with atomic_output(junit) as partial:
        ElementTree(_junit(report)).write(partial, encoding="utf-8", xml_declaration=True)
    with atomic_output(page) as partial:
        partial.write_text(report_page(report), encoding="utf-8", errors="replace")


def shown(value: Any) -> str:
    """A value of a sweep."""
    return (
        value if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else json.dumps(value)
    )


def _table(report: Report) -> pa.Table:
    """A column for each field, and one named `values.PATH` for each that varied."""
    kinds = {field.name: _COLUMN_TYPES[field.type] for field in fields(RunResult) if field.name != "values"}  # type: ignore[index]
    columns = {
        name: pa.array([getattr(run, name) for run in report.runs], kind) for name, kind in kinds.items()
    }
    for path in report.runs[0].values:
        values = [run.values[path] for run in report.runs]
        alike = {type(value) for value in values} in ({float}, {bool})
        columns[f"values.{path}"] = pa.array(values if alike else list(map(shown, values)))
    return pa.table(
        {"index": columns.pop("index")} | columns, metadata={"format": FORMAT, "version": str(VERSION)}
    )


def _junit(report: Report) -> Element:
    """An invalid run is an error too: as a skipped test it would let a build pass."""
    counts = report.counts
    totals: dict[str, Any] = {
        "tests": len(report.runs),
        "failures": counts["failed"],
        "errors": counts["error"] + counts["invalid"],
    }

    def element(parent: Element | None, tag: str, text: str = "", **attributes: object) -> Element:
        clean = {name: _NOT_IN_XML.sub("\ufffd", str(value)) for name, value in attributes.items()}
        made = Element(tag, clean) if parent is None else SubElement(parent, tag, clean)
        made.text = _NOT_IN_XML.sub("\ufffd", text) or None
        return made

    root = element(None, "testsuites", **totals)
    suite = element(
        root, "testsuite", name=report.name, time=round(sum(r.seconds for r in report.runs), 3), **totals
    )
    element(element(suite, "properties"), "property", name=f"{FORMAT}-version", value=VERSION)
    for run in report.runs:
        values = "".join(f" {path}={shown(value)}" for path, value in run.values.items())
        name = f"{run.index:06d} {Path(run.scene).name}{values}"
        case = element(suite, "testcase", classname=report.name, name=name, time=run.seconds)
        if not run.passed:
            tag = "failure" if run.outcome == Outcome.FAILED else "error"
            element(case, tag, run.command, type=run.outcome, message="; ".join(run.reasons))
    indent(root)
    return root
