"""A picture that was developed on the CPU, as a layer over a host's own."""

from typing import Any

import cv2
import numpy as np

from real2sim.render.interface import Frame, on_host
from real2sim.scene.cameras import View
from real2sim.scene.shadows import GAMMA
from real2sim.scene.weather import Weather
from real2sim.sensors.weather.palette import palette_of
from real2sim.support.arrays import Array


def opaque(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)


def over_meshes(frame: Frame, view: View, occluder: Any, weather: Weather) -> Array:
    """As `Presenter.present` gives it, with a veil that dims the meshes and fogs them by their depth."""
    assert frame.alpha is not None and frame.depth is not None
    pixels, size = opaque(frame.rgb), (view.lens.width, view.lens.height)
    meshes = cv2.resize(on_host(occluder), size, interpolation=cv2.INTER_NEAREST_EXACT)
    there = (meshes > 0) & np.isfinite(meshes)
    distances, depths, palette = meshes[there], frame.depth[there], palette_of(weather)
    cover = np.where((depths > 0) & (depths <= distances), frame.alpha[there], 0)[:, None]

    # One alpha cannot add fog to a mesh in linear light, so this is exact for one of middle grey.
    through, grey = np.exp(-weather.extinction * distances)[:, None], 0.5
    seen = (grey**GAMMA * palette.light * through + palette.horizon * (1 - through)) ** (1 / GAMMA)
    kept = np.minimum(palette.light.min() ** (1 / GAMMA) * through, seen.min(axis=1, keepdims=True) / grey)
    veil = 255 * (seen - kept * grey) * view.exposure.gain
    alpha = 1 - (1 - cover) * kept
    colour = (cover * frame.rgb[there] + (1 - cover) * veil) / alpha.clip(min=1e-6)
    pixels[there] = np.column_stack([colour, 255 * alpha]).round().clip(0, 255)
    return pixels
