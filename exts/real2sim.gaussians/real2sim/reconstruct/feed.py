"""Which photo each step learns from, made ready ahead of time where they do not all fit in memory."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from real2sim.compute.threads import thread_count
from real2sim.reconstruct.evidence import Evidence
from real2sim.reconstruct.model import Model
from real2sim.reconstruct.recording import Recording
from real2sim.reconstruct.schedule import downscale_at
from real2sim.reconstruct.targets import Target, make_target
from real2sim.support.arrays import Array

_BYTES_PER_PIXEL = 5
_MOST_AHEAD = 8
_MOST_FAVOUR = 2.0
"""Some error cannot be learned, such as that of something which moves without a track."""


class Feed:
    """Rounds of as many steps as there are photos. A photo's share of a round follows its error."""

    def __init__(self, model: Model, recording: Recording, evidence: Sequence[Evidence], seed: int) -> None:
        self._model, self._photos, self._evidence, self._seed = model, recording.photos, evidence, seed
        pixels = np.mean([photo.lens.width * photo.lens.height for photo in self._photos])
        kept = recording.kept(0.4, _BYTES_PER_PIXEL * pixels)
        self._target = lru_cache(kept)(self._make)
        self._ahead = 0 if kept >= len(self._photos) else min(thread_count(), _MOST_AHEAD)
        self._makers = ThreadPoolExecutor(_MOST_AHEAD)
        self._coming: dict[tuple[int, int], Future[Target]] = {}

    def next(self, progress: float) -> tuple[int, Target]:
        """The photo of the model's next step, and its target at the size that `progress` calls for."""
        model = self._model
        epoch, place = divmod(model.steps, len(self._photos))
        if not place:
            model.order = _drawn(model.errors, np.random.default_rng([self._seed, epoch]))
        (now, *later) = (
            (index, downscale_at(progress, self._photos[index].lens.width))
            for index in model.order[place : place + 1 + self._ahead].tolist()
        )
        coming, self._coming = self._coming, {}
        for key in later:
            self._coming[key] = coming.get(key) or self._makers.submit(self._target, *key)
        return now[0], coming[now].result() if now in coming else self._target(*now)

    def _make(self, index: int, downscale: int) -> Target:
        return make_target(self._photos[index], self._evidence[index], downscale)


def _drawn(errors: Array, random: np.random.Generator) -> Array:
    """One round's photos, in order. Each comes as often as its share says, give or take one."""
    shares = np.cumsum((errors / errors.mean()).clip(1 / _MOST_FAVOUR, _MOST_FAVOUR))
    picks = (np.arange(len(errors)) + random.uniform(0.01, 0.99)) * shares[-1] / len(errors)
    return random.permutation(np.searchsorted(shares, picks))
