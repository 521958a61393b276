"""PLY to USDZ, as whole commands, against NVIDIA's usd-convert-gsplat. The two take turns.

python -m tools.benchmarks.converting PATH/TO/usd-convert-gsplat
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from real2sim import inspect_path
from real2sim.assets.splats.decoding import write_ply
from real2sim.scene.gaussians import Gaussians


def write_scan(path: Path, count: int) -> None:
    """Random Gaussians of degree 3."""
    random = np.random.default_rng(0)
    means, sizes, turns, harmonics = (
        random.standard_normal((count, *shape), np.float32) for shape in ((3,), (3,), (4,), (16, 3))
    )
    gaussians = Gaussians(20 * means, np.exp(sizes - 4), turns, random.random(count), harmonics / 4)
    with path.open("wb") as file:
        write_ply(gaussians, None, file)


def measure(command: list[str | Path], output: Path) -> dict[str, float]:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_memory_mb": usage.ru_maxrss / 1024,
        "output_mb": output.stat().st_size / 2**20,
    }


def main(peer: Path, count: int = 1_000_000, rounds: int = 3) -> None:
    with TemporaryDirectory() as folder:
        source, ours, theirs = (Path(folder, name) for name in ("scan.ply", "ours.usdz", "theirs.usdz"))
        write_scan(source, count)
        commands: dict[str, list[str | Path]] = {
            "real2sim": [sys.executable, "-m", "real2sim", "convert", source, ours],
            "usd-convert-gsplat": [peer, "-i", source, "-o", theirs],
        }
        runs: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
        for _ in range(rounds):
            for name, command in commands.items():
                runs[name].append(measure(command, Path(command[-1])))
        if (written := inspect_path(ours).gaussians) != count:  # type: ignore[union-attr]
            raise SystemExit(f"our package holds {written} of {count} Gaussians")
    medians = {
        name: {key: round(statistics.median(run[key] for run in each), 2) for key in each[0]}
        for name, each in runs.items()
    }
    print(json.dumps({"gaussians": count, "rounds": rounds, **medians}, indent=2))


if __name__ == "__main__":
    typer.run(main)
