"""What a format has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from real2sim.export.datasets.folder import Item, Table
from real2sim.export.datasets.platform import Platform
from real2sim.export.datasets.truth import FrameTruth, Sample
from real2sim.export.timeline import Timeline

EPOCH = datetime(2020, 1, 1, 12, tzinfo=UTC)
"""The date of the scene's time 0, where a format needs one."""


@dataclass(frozen=True, eq=False)
class Plan:
    platform: Platform
    timeline: Timeline
    cameras: tuple[str, ...]
    chosen: bool
    """Whether those cameras were asked for by name."""
    fingerprint: str


class Layout(ABC):
    """Making one chooses the sensors, and changes those that it cannot describe."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.cameras: dict[str, str] = {}
        self.lidars: dict[str, str] = {}
        """What the format calls each of those that it takes."""
        self.offset = (0.0, 0.0, 0.0)
        """See `Contents.offset`."""
        self.notes: list[str] = []
        """Where it departs from what was asked for."""

    @abstractmethod
    def frame(self, sample: Sample) -> tuple[list[Item], dict[str, Any]]:
        """Its files, and its `FrameTruth.labels`."""

    @abstractmethod
    def tables(self, frames: Sequence[FrameTruth]) -> Iterator[Table]:
        """`frames` are read from their files each time that they are used."""
