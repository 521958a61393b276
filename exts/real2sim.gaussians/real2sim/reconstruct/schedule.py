"""What changes as training goes on. Everything is a function of its progress, from 0 to 1."""

from real2sim.reconstruct.step import Rates

DENSIFICATIONS = 20
"""Evenly spaced until `DENSIFY_UNTIL`."""
DENSIFY_UNTIL = 0.75
FIT_VEHICLES_AT = 0.2
"""Until then their Gaussians are free, while their paths settle."""
TETHER_EVERY, PRESS_EVERY = 6, 8
"""Steps."""
CLEARINGS = 5, 10, 15
"""The densifications that begin by removing floaters."""
BEND_FROM = 0.03

_BUDGET_REACHED = 0.7
_DOWNSCALES = ((0.08, 4), (0.45, 2), (float("inf"), 1))
"""Until each progress, the factor by which photos are shrunk. Coarse steps are quick and see further."""
_MIN_WIDTH = 200


def downscale_at(progress: float, width: int) -> int:
    factor = next(factor for until, factor in _DOWNSCALES if progress < until)
    while factor > 1 and width < factor * _MIN_WIDTH:
        factor //= 2
    return factor


def rates_at(progress: float) -> Rates:
    settling = max(0.0, (progress - 0.7) / 0.3)
    shape, colour = 3**-settling, 10**-settling
    return Rates(
        mean=8e-4 * 12**-progress,
        log_scale=0.02 * shape,
        rotation=0.02 * shape,
        opacity_logit=0.05 * shape,
        colour=0.04 * colour,
        harmonics=0.005 * colour,
        waves=0.02 * colour,
        sky=0.01 * colour,
    )


def pose_pace_at(progress: float) -> float:
    """The share of their full rates at which poses and exposures move."""
    return 10**-progress


def gaussians_at(progress: float, seeds: int, budget: int) -> int:
    return round(seeds + (budget - seeds) * min(1.0, progress / _BUDGET_REACHED))
