"""Find Waymo segments. The libraries that read them load only when one is read."""

from functools import partial
from pathlib import Path

from real2sim.logs.model import DriveLog, Sequences

COMPONENTS = (
    "vehicle_pose",
    "camera_calibration",
    "camera_image",
    "lidar_calibration",
    "lidar",
    "lidar_pose",
    "lidar_box",
)
"""The folders of a v2 split that are read."""


def sequences(path: Path) -> Sequences:
    """A v1 file or those in a folder; the segments of a v2 split or of one of its components, or a file's."""
    if path.is_file():
        if path.suffix.lower() == ".tfrecord":
            return {"": partial(_read_v1, path)}
        split = path.absolute().parent.parent
        is_part = path.suffix == ".parquet" and path.stem in _segments(split)
        return {"": partial(_read_v2, split, path.stem)} if is_part else {}
    if records := _files(path, ".tfrecord"):
        return {file.stem: partial(_read_v1, file) for file in records}
    split = path.absolute().parent if path.absolute().name in COMPONENTS else path
    return {name: partial(_read_v2, split, name) for name in _segments(split)}


def _files(folder: Path, suffix: str) -> list[Path]:
    files = folder.iterdir() if folder.is_dir() else ()
    return sorted(file for file in files if file.suffix.lower() == suffix and not file.name.startswith("."))


def _segments(split: Path) -> list[str]:
    # Other layouts have a `lidar` folder too.
    folders = (split / component for component in COMPONENTS if component != "lidar")
    return sorted({file.stem for folder in folders for file in _files(folder, ".parquet")})


def _read_v1(path: Path) -> DriveLog:
    from real2sim.logs.waymo.v1 import read_segment

    return read_segment(path)


def _read_v2(split: Path, name: str) -> DriveLog:
    from real2sim.logs.waymo.v2 import read_segment

    return read_segment(split, name)
