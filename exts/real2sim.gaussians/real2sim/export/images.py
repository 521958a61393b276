"""The files that one rendered frame can be saved as."""

import io
import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from real2sim.render.interface import Frame
from real2sim.scene.provenance import TINTS
from real2sim.stage.schema import safe_name
from real2sim.support.errors import InputError
from real2sim.support.files import atomic_output

_PLAIN_FOLDER_NAME = re.compile(r"\w[\w.-]{0,59}")


class Output(StrEnum):
    RGB = "rgb"
    """8-bit PNG."""
    DEPTH = "depth"
    """float32 `.npy`, in metres along the axis (a fisheye's or f-theta's ray), and 0 where nothing is."""
    INSTANCE = "instance"
    """16-bit PNG of actors' instance numbers, and 0 for no actor."""
    ALPHA = "alpha"
    """8-bit PNG of how much the Gaussians cover."""
    PROVENANCE = "provenance"
    """8-bit PNG with a palette: 1 for observed, 2 for mirrored, 3 for inferred, and 0 for the sky."""
    TRUST = "trust"
    """8-bit PNG: 255 for what was recorded from about there, down to 0 for what never was."""

    @classmethod
    def _missing_(cls, value: object) -> "Output":
        raise InputError(f"output {value!r}: choose from {', '.join(cls)}")

    def path(self, camera_folder: Path, number: int) -> Path:
        return camera_folder / self.value / f"{number:06d}{'.npy' if self is Output.DEPTH else '.png'}"


def camera_folders(cameras: Sequence[str], output: Path) -> dict[str, Path]:
    """A folder for each camera: its name, or the last part of its path, made safe only where it must be."""
    names: dict[str, str] = {}
    for camera in cameras:
        name = camera.rpartition("/")[2] if camera.startswith("/") else camera
        unused = name.lower() not in map(str.lower, names.values())
        names[camera] = (
            name if unused and _PLAIN_FOLDER_NAME.fullmatch(name) else safe_name(name, names.values())
        )
    return {camera: output / name for camera, name in names.items()}


def save_output(frame: Frame, output: Output, path: Path) -> None:
    pixels = getattr(frame, output.value)
    if output is Output.DEPTH:
        stream = io.BytesIO()
        np.save(stream, pixels)
        content = stream.getbuffer()
    elif output is Output.PROVENANCE:
        image, stream = Image.fromarray(pixels), io.BytesIO()
        image.putpalette(np.rint(255 * np.array([(0, 0, 0), *TINTS.values()])).astype(np.uint8).tobytes())
        image.save(stream, "png", bits=8)
        content = stream.getbuffer()
    else:
        if output is Output.RGB:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        elif output is Output.ALPHA:
            pixels = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
        content = cv2.imencode(".png", pixels)[1]
    # Written by Python, since OpenCV and NumPy do not say why a write failed.
    try:
        with atomic_output(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
