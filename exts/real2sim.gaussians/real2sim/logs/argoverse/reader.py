"""Where an Argoverse 2 log is: in a folder of its own, named by a UUID."""

from functools import partial
from pathlib import Path

from real2sim.logs.model import DriveLog, Sequences

_OWN_ENTRIES = (
    "city_SE3_egovehicle.feather",
    "calibration/egovehicle_SE3_sensor.feather",
    "sensors/cameras/ring_front_center",
)


def sequences(path: Path) -> Sequences:
    """`path`, if it is a log's folder, complete or not."""
    return {"": partial(_read, path)} if any((path / entry).exists() for entry in _OWN_ENTRIES) else {}


def _read(folder: Path) -> DriveLog:
    from real2sim.logs.argoverse.log import read_sensor_log

    return read_sensor_log(folder)
