"""Sequences that are too large to hold whole."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

_Item = TypeVar("_Item")


class LazyList(Sequence[_Item]):
    """Makes each item when it is asked for, and keeps the latest `kept`. Threads may share it."""

    def __init__(self, make: Callable[[int], _Item], count: int, kept: int) -> None:
        self._make, self._indices = lru_cache(kept)(make), range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: int) -> _Item:  # type: ignore[override]
        return self._make(self._indices[index])
