"""Which photo each step learns from, made ready ahead of time where they do not all fit in memory."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from real2sim.compute.threads import thread_count
from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.schedule import downscale_at
from real2sim.reconstruct.targets import Target, make_target

_BYTES_PER_PIXEL = 5
_MOST_AHEAD = 8


class Feed:
    """Every photo once, in a shuffled order, and then again in another."""

    def __init__(self, recording: Recording, evidence: Sequence[Evidence], seed: int) -> None:
        self._photos, self._evidence, self._seed = recording.photos, evidence, seed
        pixels = np.mean([photo.lens.width * photo.lens.height for photo in self._photos])
        kept = recording.kept(0.4, _BYTES_PER_PIXEL * pixels)
        self._target = lru_cache(kept)(self._make)
        self._ahead = 0 if kept >= len(self._photos) else min(thread_count(), _MOST_AHEAD)
        self._makers = ThreadPoolExecutor(_MOST_AHEAD)
        self._coming: dict[int, Future[Target]] = {}

    def __call__(self, step: int, progress: float) -> tuple[int, Target]:
        """The photo's index, and its target at the size that `progress` calls for."""
        for later in set(range(step + 1, step + 1 + self._ahead)) - self._coming.keys():
            self._coming[later] = self._makers.submit(self._target, *self._choice(later, progress))
        if step in self._coming:
            self._coming.pop(step).result()
        index, downscale = self._choice(step, progress)
        return index, self._target(index, downscale)

    def _choice(self, step: int, progress: float) -> tuple[int, int]:
        epoch, place = divmod(step, len(self._photos))
        index = int(np.random.default_rng([self._seed, epoch]).permutation(len(self._photos))[place])
        return index, downscale_at(progress, self._photos[index].lens.width)

    def _make(self, index: int, downscale: int) -> Target:
        return make_target(self._photos[index], self._evidence[index], downscale)
