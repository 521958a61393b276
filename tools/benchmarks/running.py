"""One benchmark, from its module to its rows."""

import sys
from importlib import import_module
from pathlib import Path

import cpuinfo

from real2sim.compute.devices import start_warp
from real2sim.compute.threads import thread_count
from real2sim.support.files import save_bytes
from tools.benchmarks import table
from tools.benchmarks.bench import Bench

_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}


def rows_file(bench: Bench) -> Path:
    return bench.root / bench.name / "rows.md"


def measure(bench: Bench) -> None:
    start_warp()
    figures = []
    for figure in import_module(f"tools.benchmarks.{bench.name}").measure(bench):
        print(bench.name, *figure.cells(), sep=" | ", file=sys.stderr, flush=True)
        figures.append(figure)
    save_bytes(table.block(bench.name, _machine(), figures).encode(), rows_file(bench))


def _machine() -> str:
    facts = cpuinfo.get_cpu_info()
    vectors = [name for flag, name in _VECTORS.items() if flag in facts.get("flags", ())][:1]
    cards = [device.name for device in start_warp().get_cuda_devices()[:1]]
    cores = "1 core" if thread_count() == 1 else f"{thread_count()} cores"
    return ", ".join([f"{cores} of {facts.get('brand_raw', facts['arch'])}", *vectors, *cards])
