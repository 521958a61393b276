"""Rendered sequences made steady in time, and even in colour across cameras."""

from collections.abc import Iterable, Iterator, Mapping

from real2sim.sensors.harmoniser import colour, shimmer
from real2sim.sensors.picture import Picture
from real2sim.support.errors import InputError

__all__ = ["REACH", "harmonised"]

REACH = colour.REACH + shimmer.REACH
"""Sets to either side on which a result depends. No more than that are read ahead."""


def harmonised(
    sets: Iterable[Mapping[str, Picture]], *, strength: float = 1.0
) -> Iterator[dict[str, Picture]]:
    """One set for each of `sets`, which hold one instant's pictures by camera, in the order of time.

    Only colour changes, and a camera's noise is added afterward. To resume at set n with the same bytes,
    start at n - `REACH` and drop that many results. With less `strength` less shimmer is removed, and at 0
    only gains and biases change.
    """
    if not 0 <= strength <= 1:
        raise InputError(f"strength {strength:g}: must be from 0 to 1")
    evened = colour.evened(sets)
    return shimmer.steadied(evened, strength) if strength else evened
