"""What crosses a picture without a flow of its own, and must not be taken for shimmer."""

from dataclasses import replace

import numpy as np

from real2sim.scene.cameras import Exposure
from real2sim.scene.snapshot import Sky, Snapshot
from real2sim.sensors.picture import Picture
from real2sim.support.arrays import Array

_GLARE = 1000.0
_BACKLIGHT = Sky(np.full((1, 1, 3), _GLARE, np.float32))
_STOPPED_DOWN = Exposure((1 / _GLARE,) * 3)


def moving_cover(picture: Picture) -> Array:
    """[H, W] uint8: how much of each pixel moving things and their shadows cover, with nothing before them.

    Labels leave out shadows, and whatever is as thin as a spoke. Against a glaring sky all of it is black.
    """
    parts = tuple(part for part in picture._snapshot.parts if part.twist is not None and part.twist.any())
    if not parts:
        return np.zeros(picture.depth.shape, np.uint8)
    view = replace(picture.view, exposure=_STOPPED_DOWN)
    return ~picture._moment.tools.renderer.render(Snapshot(parts, _BACKLIGHT), view).rgb[..., 0]


def has_rain(picture: Picture) -> bool:
    return picture._moment.weather.rain > 0
