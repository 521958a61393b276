"""One step of training: what it is given, what it minimises, and what it reports.

It draws a photo's view, compares, and moves the visible Gaussians and the sky by one step. `native_step`
does so in fused CPU kernels, and `autograd_step` in plain torch, for CUDA and as the other's twin.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from real2sim.reconstruct.parts import Part, Rules
from real2sim.reconstruct.targets import Target
from real2sim.render import table
from real2sim.render.shot import Data, Shot, dilation
from real2sim.support.arrays import Array

# The loss of a picture. Colour is compared after the photo's exposure, and is free to overshoot where the
# photo is clipped.
L1_WEIGHT = 0.8
SSIM_WEIGHT = 0.2
DEPTH_WEIGHT = 0.2
"""Of the mean over LiDAR returns of |drawn - measured| / (drawn + measured)."""
DEPTH_SOFTENING = 0.5
"""Metres added to that sum, which bounds the gradient where next to nothing is drawn."""
SKY_WEIGHT = 0.06
"""Of the mean over all pixels of alpha, where the guide says sky."""
SOLID_WEIGHT = 0.06
"""Likewise of 1 - alpha, where it says that there is a surface."""

SSIM_RADIUS = 3
"""The Gaussian window, of deviation 1.5, is cut to 7 pixels, and sees zeros past the image's edge."""
SSIM_WINDOW = np.exp(-(np.arange(-SSIM_RADIUS, SSIM_RADIUS + 1) ** 2) / 4.5)
SSIM_WINDOW /= SSIM_WINDOW.sum()
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2

# The loss of each visible Gaussian.
FOOTPRINT_WEIGHT = 1e-4
"""Of the share of the image in which it is blended. This is what a picture costs to draw, so it buys speed,
and favours a few opaque Gaussians over layers of haze. Past `FOOTPRINT_KNEE` it grows as a logarithm."""
FOOTPRINT_KNEE = 0.01
NEEDLE_WEIGHT = 2e-7
"""Of the logarithm of its longest scale over its second, past `NEEDLE_LOG_RATIO`."""
NEEDLE_LOG_RATIO = math.log(6.0)

SHOWING = 0.05
"""The pixels' worth from which a Gaussian counts as seen in a photo."""
WELL_SHOWN = 0.5
"""Under this worth its colours learn that much slower. Adam would otherwise give what is nearly hidden full
steps of noise, which show from another side."""
STAMP_LEAD = 10.0
"""Seconds added to a photo's time, which may be a little under 0."""

# Adam, without bias correction: these decay rates make a first step exactly one rate long.
MEAN_DECAY, SQUARE_DECAY, EPSILON_SQUARED = 0.9, 0.99, 1e-24
MIN_LOG_SCALE = math.log(2e-4)
MAX_SCALE_ANGLE = 0.1
"""Radians that one standard deviation may span from the nearest photo."""
MAX_OPACITY_LOGIT = 6.5
SHADOW_PACE = 3.0
"""How much faster opacity is learned where nothing else is. Each shadow is in only a few photos."""

# Weight decay, as in AdamW, for a calm part. An actor is seen from few sides and then turned, so its colours
# may vary only as far as the photos insist. That also leaves less in the waves, which other hosts ignore.
HARMONICS_DECAY = 2.0
WAVES_DECAY = 0.12
HUE_DECAY, BRIGHTNESS_DECAY = 0.5, 0.1
"""These two act on a colour's difference from the mean of its block, whose Gaussians are neighbours."""


@dataclass(frozen=True)
class Rates:
    """Step sizes."""

    mean: float
    """As a share of the least depth at which the Gaussian was seen."""
    log_scale: float
    rotation: float
    opacity_logit: float
    colour: float
    harmonics: float
    waves: float
    sky: float
    """For a texel in full view. It moves less the more it is covered, so hidden ones learn no noise."""

    def by_channel(self, rules: Rules) -> Array:
        layout = rules.layout
        rates = np.empty(layout.channels, np.float32)
        rates[table.MEAN], rates[table.LOG_SCALE] = self.mean, self.log_scale
        rates[table.ROTATION], rates[table.OPACITY_LOGIT] = self.rotation, self.opacity_logit
        rates[layout.harmonics], rates[layout.colour_waves] = self.harmonics, self.waves
        rates[table.FIRST_COLOUR : table.FIRST_COLOUR + 3] = self.colour
        if rules.learning != "all":
            rates[: table.FIRST_COLOUR if rules.learning == "colour" else None] = 0
        if rules.learning == "opacity":
            rates[table.OPACITY_LOGIT] = SHADOW_PACE * self.opacity_logit
        return rates


@dataclass(frozen=True, eq=False)
class Step:
    """`parts` and `sky` are changed in place. The other arrays are as in `Shot`."""

    parts: Sequence[Part]
    sky: Tensor
    camera_from_local: Array
    eyes: Array
    wave_weights: Array
    sky_from_camera: Array
    exposure: Array
    """Three gains, then three biases."""
    target: Target
    rates: Rates
    time: float
    """The photo's, in seconds."""
    pixel_angles: tuple[float, float]
    """As in `Placed`."""
    drift: Array | None

    @property
    def stamps(self) -> tuple[float, float]:
        """Above 0, and the greater the earlier the photo is, and the later."""
        return 1 / (self.time + STAMP_LEAD), self.time + STAMP_LEAD

    def shot(self, of_tensor: Callable[[Tensor], Data], of_array: Callable[[Array], Data]) -> Shot[Data]:
        return Shot(
            lens=self.target.lens,
            tables=[of_tensor(part.table) for part in self.parts],
            layouts=[part.rules.layout for part in self.parts],
            camera_from_local=of_array(self.camera_from_local),
            eyes=of_array(self.eyes),
            wave_weights=self.wave_weights,
            sky=of_tensor(self.sky),
            sky_from_camera=self.sky_from_camera,
            dilations=np.full(len(self.parts), dilation(self.target.lens, self.pixel_angles)),
            drift=self.drift,
        )

    @property
    def sky_gain(self) -> float:
        """What turns the gradient of a texel in full view into about 1."""
        lens = self.target.lens
        texel_pixels = lens.fx * lens.fy * (math.pi / self.sky.shape[0]) ** 2
        return 3 * lens.width * lens.height / texel_pixels


@dataclass(frozen=True, eq=False)
class Feedback:
    """The picture's loss, and its gradients for the values that live on the host."""

    loss: float
    camera_from_local: Array
    eyes: Array
    exposure: Array


Stepper = Callable[[Step], Feedback]
