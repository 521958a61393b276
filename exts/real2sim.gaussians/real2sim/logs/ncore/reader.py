from pathlib import Path

from real2sim.logs.model import Sequences


def sequences(path: Path) -> Sequences:
    return {}
