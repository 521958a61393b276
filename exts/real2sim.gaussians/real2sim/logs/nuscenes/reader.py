"""Where nuScenes' scenes are: in the tables of a version folder, which lies beside `samples`."""

import os
from functools import partial
from pathlib import Path

from real2sim.logs.model import DriveLog, Sequences
from real2sim.logs.nuscenes.tables import SceneRow, read_table
from real2sim.logs.records import unreadable
from real2sim.support.errors import InputError

_OWN_TABLES = ("sample_data.json", "calibrated_sensor.json", "sample_annotation.json")
_OWN_FOLDERS = ("samples/CAM_FRONT", "samples/LIDAR_TOP", "sweeps/CAM_FRONT", "sweeps/LIDAR_TOP")


def sequences(path: Path) -> Sequences:
    """The scenes of the data set's root, of a version folder, or of the folder of a table."""
    folder = path.parent if path.name in ("scene.json", *_OWN_TABLES) else path
    if _is_version(folder):
        versions = [folder]
    elif any((path / own).is_dir() for own in _OWN_FOLDERS):
        versions = sorted(filter(_is_version, path.glob("[!.]*/")))
    else:
        return {}
    found: Sequences = {}
    for version in versions:
        prefix = f"{version.name}/" if len(versions) > 1 else ""
        try:
            found |= {
                prefix + row.name: partial(_read, version, row) for row in read_table(version, SceneRow)
            }
        except InputError as error:
            found |= unreadable(str(error), prefix.rstrip("/"))
    lack = "lists no scene" if versions else "lacks nuScenes' folder of tables, such as v1.0-mini"
    return found or unreadable(f"{path}: {lack}")


def _is_version(folder: Path) -> bool:
    return any(os.path.isfile(folder / table) for table in _OWN_TABLES)  # noqa: PTH113 (it may be closed)


def _read(version: Path, scene: SceneRow) -> DriveLog:
    from real2sim.logs.nuscenes.scene import read_scene

    return read_scene(version, scene)
