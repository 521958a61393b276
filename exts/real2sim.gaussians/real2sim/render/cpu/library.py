"""The rasteriser's native sources, and the constants that they share with Python."""

import math
from pathlib import Path

from real2sim.compute.native import Library
from real2sim.render import interface, table
from real2sim.render.shot import DRIFT_TERMS
from real2sim.scene.gaussians import DC_BASIS

TILE = 32
PLANES = 5
"""Of a float image: red, green and blue over the sky, Σ weight * depth, and alpha."""

CONSTANTS = {
    "TILE": TILE,
    "PLANES": PLANES,
    "NEAR_PLANE": interface.NEAR_PLANE,
    "BLUR": interface.BLUR,
    "TANGENT_MARGIN": interface.TANGENT_MARGIN,
    "LOG_MIN_ALPHA": math.log2(interface.MIN_ALPHA),
    "MAX_ALPHA": interface.MAX_ALPHA,
    "MIN_TRANSMITTANCE": interface.MIN_TRANSMITTANCE,
    "SKY_SPACING": interface.SKY_SPACING,
    "SHUTTER_ROUNDS": interface.SHUTTER_ROUNDS,
    "SHUTTER_REACH": interface.SHUTTER_REACH,
    "MIN_OVERTAKING": interface.MIN_OVERTAKING,
    "DRIFT_TERMS": DRIFT_TERMS,
    "DC_BASIS": DC_BASIS,
    "MEAN": table.MEAN.start,
    "LOG_SCALE": table.LOG_SCALE.start,
    "ROTATION": table.ROTATION.start,
    "OPACITY_LOGIT": table.OPACITY_LOGIT,
    "FIRST_COLOUR": table.FIRST_COLOUR,
    "MAX_WAVES": table.MAX_WAVES,
}


def _sources(*names: str) -> list[Path]:
    shared = ("layout", "optics", "geometry", "harmonics", "tile")
    return [Path(__file__).with_name("native") / f"{name}.h" for name in (*shared, *names)]


BACKWARD_SOURCES = _sources("blend_backward", "project_backward")
"""For a library that ends the backward pass in a kernel of its own, built on `chunk_backward`."""

FORWARD = Library(
    "forward", _sources("project", "bin", "sky", "sort", "blend", "develop", "screen"), CONSTANTS
)
BACKWARD = Library("backward", _sources("blend_backward", "project_backward", "store_gradients"), CONSTANTS)
