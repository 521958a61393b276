"""Where a PandaSet sequence is: in a numbered folder of its own."""

from functools import partial
from pathlib import Path

from real2sim.logs.model import DriveLog, Sequences

_OWN_ENTRIES = ("lidar/00.pkl.gz", "lidar/00.pkl", "annotations/cuboids", "camera/front_camera/poses.json")


def sequences(path: Path) -> Sequences:
    """`path`, if it is a sequence's folder, complete or not."""
    has_poses = (path / "lidar/poses.json").exists() and (path / "lidar/timestamps.json").exists()
    is_log = has_poses or any((path / entry).exists() for entry in _OWN_ENTRIES)
    return {"": partial(_read, path)} if is_log else {}


def _read(folder: Path) -> DriveLog:
    from real2sim.logs.pandaset.sequence import read_sequence

    return read_sequence(folder)
