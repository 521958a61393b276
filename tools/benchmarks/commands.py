"""The time and memory of whole commands, under a cap on both."""

import json
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from subprocess import TimeoutExpired
from tempfile import TemporaryFile
from typing import Any

import psutil

MOST_GIGABYTES, MOST_SECONDS = 8.0, 3600.0
_GLANCE = 0.05
"""Seconds between two readings of the memory."""
_GLANCES_PER_CENSUS = 20
"""To look for children reads every process of the machine, which would take time from the command."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    """The most that it and its children held."""
    result: Any
    """What it printed with `--json`."""


def family_of(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def gigabytes_of(family: list[psutil.Process]) -> float:
    total = 0
    for member in family:
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total / 1e9


def run(*command: object) -> Cost:
    words, peak, began = [str(word) for word in command], 0.0, time.perf_counter()
    with TemporaryFile() as printed, psutil.Popen(words, stdout=printed) as process:
        for glance in takewhile(lambda _: process.poll() is None, count()):
            if glance % _GLANCES_PER_CENSUS == 0:
                family = family_of(process)
            peak = max(peak, gigabytes_of(family))
            if peak > MOST_GIGABYTES or time.perf_counter() - began > MOST_SECONDS:
                process.kill()
                raise SystemExit(f"{words}: passed {MOST_GIGABYTES:g} GB or {MOST_SECONDS:g} s")
            with suppress(psutil.TimeoutExpired, TimeoutExpired):
                process.wait(_GLANCE)
        if process.returncode:
            raise SystemExit(f"{words}: failed")
        printed.seek(0)
        return Cost(time.perf_counter() - began, peak, json.load(printed) if "--json" in words else None)


def real2sim(*words: object) -> Cost:
    return run(sys.executable, "-m", "real2sim", *words, "--json")
