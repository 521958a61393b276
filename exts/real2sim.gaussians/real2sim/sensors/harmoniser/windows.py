"""A window that slides over a stream."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

_Item = TypeVar("_Item")


def windows(items: Iterable[_Item], behind: int, ahead: int) -> Iterator[dict[int, _Item]]:
    """For each item, it and up to so many others, by how many places later they come."""
    stream = iter(items)
    past: deque[_Item] = deque(maxlen=behind)
    coming = deque(islice(stream, ahead + 1))
    while coming:
        yield dict(enumerate((*past, *coming), -len(past)))
        past.append(coming.popleft())
        coming.extend(islice(stream, 1))
