"""How large to draw while things move, so that the picture keeps up."""

import math

from real2sim.scene.lenses import Lens

BUDGET = 0.025
"""Seconds for a picture. The rest of a thirtieth of a second is the host's."""
FEWEST_PIXELS = 640 * 360
"""Below this, time goes to the Gaussians rather than to the pixels, and a smaller picture gains little."""


class Pace:
    """Each step down halves the pixels. It takes two pictures in a row to move, since one may be a hiccup."""

    def __init__(self) -> None:
        self._halvings = 0
        self._wish = 0

    def lens(self, full: Lens) -> Lens:
        pixels = full.width * full.height
        share = math.sqrt(min(1.0, max(0.5**self._halvings, FEWEST_PIXELS / pixels)))
        return full.resized(math.ceil(full.width * share), math.ceil(full.height * share))

    def record(self, full: Lens, seconds: float) -> None:
        """How long a picture through `lens(full)` took."""
        # Twice the pixels take less than twice as long, so a step up never calls for a step down.
        wish = 1 if seconds > BUDGET else -1 if seconds < BUDGET / 2 else 0
        if wish == self._wish:
            deepest = math.ceil(math.log2(max(1.0, full.width * full.height / FEWEST_PIXELS)))
            self._halvings, wish = max(0, min(self._halvings + wish, deepest)), 0
        self._wish = wish
