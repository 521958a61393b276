"""The cameras that a job was asked for."""

import logging
from collections.abc import Sequence

from real2sim.sensors.suite import Sensors
from real2sim.support.errors import InputError
from real2sim.support.names import name_list

_GLIMPSE = 64
"""Pixels across."""
_LEAST_TRUST = 32
"""Of 255. Nothing that was recorded has less."""

_log = logging.getLogger(__name__)


def chosen_cameras(sensors: Sensors, names: Sequence[str] | None, *, needed: bool) -> tuple[str, ...]:
    """Those of `names`, or else all. To have none is an error if one is `needed`."""
    chosen = name_list(sensors.cameras if names is None else names)
    if needed and not chosen:
        if names is None:
            raise sensors._lacks("camera")
        raise InputError(f"{sensors.scene.source}: no camera was chosen")
    return chosen


def warn_of_unseen(sensors: Sensors, cameras: Sequence[str], time: float) -> None:
    """Of the untrained ones whose picture at `time` is mostly of what was never recorded."""
    if not (untrained := [name for name in cameras if name not in sensors.scene.trained_camera_names]):
        return
    moment = sensors.at(time)
    for camera in untrained:
        lens = sensors.scene.view(camera, time).lens
        size = _GLIMPSE, max(1, round(_GLIMPSE * lens.height / lens.width))
        picture = moment.picture(camera, size=size, labels=False)
        if (share := (picture.trust[~picture.mask] < _LEAST_TRUST).sum() / picture.mask.size) > 0.5:
            _log.warning(
                "%s: %.0f%% of what %s sees was never recorded; `render --outputs trust` shows where",
                sensors.scene.source,
                100 * share,
                camera,
            )
