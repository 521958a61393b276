"""Colours, smooth lines and lettering, drawn into pictures [H, W, 3] uint8."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from real2sim.sensors.boxes import Box
from real2sim.sensors.classes import CLASS_COLOURS, CLASSES, class_of
from real2sim.support.arrays import Array

Colour = tuple[int, ...]

PAPER = (14, 16, 22)
_WHITENED = 0.25
_SHIFT = 4
"""Bits of a pixel to which OpenCV places a line."""
_PLATE = 0.6
"""How much the plate behind a text hides."""


def colour_of(box: Box) -> Colour:
    """That of its class, made bright enough for a thin line."""
    colour = np.array(CLASS_COLOURS[CLASSES[class_of(box.label)]])
    return tuple(np.rint(255 * (_WHITENED + (1 - _WHITENED) * colour / colour.max())).astype(int).tolist())


def draw_lines(picture: Array, lines: Array, colour: Colour, thickness: int = 1) -> None:
    """`lines` [L, P, 2] are image positions."""
    fixed = np.rint((lines - 0.5) * 2**_SHIFT).astype(np.int32)
    cv2.polylines(picture, list(fixed), False, colour, thickness, cv2.LINE_AA, _SHIFT)


def write_on(
    picture: Array, text: str, corner: tuple[int, int], size: int, colour: Colour = (255, 255, 255)
) -> None:
    """On a dark plate, whose top left is at `corner`. What does not fit is cut off."""
    letters, (left, top) = _letters(text[:80], size), corner
    under = picture[top : top + letters.shape[0], left : left + letters.shape[1]]
    letters = letters[: under.shape[0], : under.shape[1], None]
    under[:] = (1 - letters) * ((1 - _PLATE) * under + _PLATE * np.array(PAPER)) + letters * colour


@lru_cache(maxsize=256)
def _letters(text: str, size: int) -> Array:
    font, line = ImageFont.load_default(size), " ".join(text.split())
    plate = Image.new("L", (round(font.getlength(line)) + size, round(1.6 * size)))
    ImageDraw.Draw(plate).text((size / 2, plate.height / 2), line, 255, font, "lm")
    return np.asarray(plate) / 255
