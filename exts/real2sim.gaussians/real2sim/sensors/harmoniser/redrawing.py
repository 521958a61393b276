"""A picture's scene drawn again, for what neither its colour nor its labels hold."""

from dataclasses import replace

import cv2
import numpy as np

from real2sim.scene.cameras import Exposure
from real2sim.scene.snapshot import Sky, Snapshot
from real2sim.scene.weather import CLEAR
from real2sim.sensors.picture import Picture
from real2sim.support.arrays import Array

_GLARE = 1000.0
_BACKLIGHT = Sky(np.full((1, 1, 3), _GLARE, np.float32))
_STOPPED_DOWN = Exposure((1 / _GLARE,) * 3)
_WINDOW = 15, 15
_LEAST_VARIANCE, _MOST_SHOWN = 2.0, 1.5


def moving_cover(picture: Picture) -> Array:
    """[H, W] uint8: how much of each pixel moving things and their shadows cover, with nothing before them.

    Labels leave out shadows, and whatever is as thin as a spoke. Against a glaring sky all of it is black.
    """
    parts = tuple(part for part in picture._snapshot.parts if part.twist is not None and part.twist.any())
    if not parts:
        return np.zeros(picture.depth.shape, np.uint8)
    view = replace(picture.view, exposure=_STOPPED_DOWN)
    return ~picture._moment.tools.renderer.render(Snapshot(parts, _BACKLIGHT), view).rgb[..., 0]


def exposed(picture: Picture, exposure: Exposure) -> Array:
    """[H, W, 3] uint8: its `drawn_colour` under another exposure."""
    moment, view = picture._moment, replace(picture.view, exposure=exposure)
    return moment.tools.painter.render(picture._snapshot, view, moment._conditions).rgb


def without_weather(picture: Picture) -> Array | None:
    """[H, W, 3] uint8 with no rain, lamps, fog or reflections, or None if the weather is clear."""
    if picture._moment.weather == CLEAR:
        return None
    view = replace(picture.view, exposure=Exposure())
    return picture._moment.tools.renderer.render(picture._snapshot, view).rgb


def through_weather(drawn: Array, clear: Array, changed: Array) -> Array:
    """`drawn`, with what `changed` in its `clear` picture, as far as that picture's contrast shows in it."""
    seen, source = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32) for rgb in (drawn, clear))
    mean = cv2.blur(source, _WINDOW)
    covariance = cv2.blur(source * seen, _WINDOW) - mean * cv2.blur(seen, _WINDOW)
    variance = cv2.blur(source * source, _WINDOW) - mean * mean
    shown = (covariance / (variance + _LEAST_VARIANCE)).clip(0, _MOST_SHOWN)
    change = cv2.subtract(changed, clear, dtype=cv2.CV_32F) * shown[..., None]
    return cv2.add(change, drawn, dtype=cv2.CV_8U)
