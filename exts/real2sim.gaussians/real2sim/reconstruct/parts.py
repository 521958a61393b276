"""The Gaussians under training: one table each for the background, the road and every actor."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from real2sim.compute.native import LANES
from real2sim.render import table
from real2sim.render.table import Layout
from real2sim.render.tensors import rows_of
from real2sim.scene.gaussians import Gaussians
from real2sim.support.arrays import Array

TENSORS = ("table", "moments", "statistics")
"""Those that every part has."""

# The channels of `Part.statistics`.
PULL, SIGHTINGS, WEIGHT, NEARNESS, EARLINESS, LATENESS, STATISTICS = range(7)
# The channels of `Part.anchors`, after those of a table's shape.
FREEDOM, HOME, ANCHOR_CHANNELS = range(table.FIRST_COLOUR, table.FIRST_COLOUR + 3)


@dataclass(frozen=True)
class Rules:
    """What a part's Gaussians may do."""

    layout: Layout
    max_scale: float = 1e3
    """Metres."""
    low: tuple[float, float, float] = (-1e9, -1e9, -1e9)
    """The corners of a box that holds their means."""
    high: tuple[float, float, float] = (1e9, 1e9, 1e9)
    calm: bool = False
    """Whether their colours are drawn to agree over time, direction and place."""
    learning: Literal["all", "colour", "opacity", "nothing"] = "all"


@dataclass(eq=False)
class Part:
    rules: Rules
    count: int
    table: Tensor
    """[blocks, channels, 16]: see `render.table`."""
    moments: Tensor
    """[blocks, 2 * channels, 16]: Adam's running mean and mean square of each channel in turn."""
    statistics: Tensor
    """[blocks, STATISTICS, 16]. Since the last densification: the summed pull on each centre, the steps that
    had it in view, and the most pixels' worth that it showed. Since the start: 1 / the least depth at which
    it was in view, and the greatest `Step.stamps` at which it showed."""
    anchors: Tensor | None = None
    """[blocks, ANCHOR_CHANNELS, 16], of a vehicle: each Gaussian's first shape, its freedom from 0 to 1, and
    the tile that it began on, or -1. See `vehicles.tether`. The road has them too: see `road`."""

    @classmethod
    def of(cls, seeds: Gaussians, rules: Rules, device: str, anchors: Array | None = None) -> "Part":
        rows = np.zeros((len(seeds), rules.layout.channels), np.float32)
        order = table.spatial_order(seeds.means)
        plain = table.to_rows(seeds.select(order))
        rows[:, : plain.shape[1]] = plain
        packed = torch.tensor(table.pack(rows), device=device)
        blocks, channels, _ = packed.shape
        moments, statistics = (
            packed.new_zeros(blocks, 2 * channels, LANES),
            packed.new_zeros(blocks, STATISTICS, LANES),
        )
        held = None if anchors is None else torch.tensor(table.pack(anchors[order]), device=device)
        return cls(rules, len(seeds), packed, moments, statistics, held)

    def column(self, source: Tensor, channel: int) -> Tensor:
        """[count] values of one channel of `table` or `statistics`."""
        return source[:, channel].flatten()[: self.count]

    def gathered(self, rows: Tensor) -> "Part":
        """A part of these rows, in this order."""
        padding = -len(rows) % LANES
        padded = torch.cat([rows, rows[-1:].expand(padding)] if padding else [rows]).view(-1, 1, LANES)

        def gather(source: Tensor) -> Tensor:
            # In this view, channel c of the row that starts at offset i is at [any, c, i]. One gather
            # through it is several times faster than indexing by block and lane.
            channels = source.shape[1]
            span = max(source.numel() - (channels - 1) * LANES, 0)
            by_offset = source.as_strided((len(padded), channels, span), (0, LANES, 1))
            offsets = padded // LANES * channels * LANES + padded % LANES
            return by_offset.gather(2, offsets.expand(-1, channels, -1))

        packed, moments, statistics = map(gather, (self.table, self.moments, self.statistics))
        if padding:
            packed[-1, table.OPACITY_LOGIT, -padding:] = table.HIDDEN_LOGIT
        anchors = None if self.anchors is None else gather(self.anchors)
        return Part(self.rules, len(rows), packed, moments, statistics, anchors)

    def means(self) -> Array:
        return rows_of(self.table[:, table.MEAN])[: self.count].cpu().numpy()

    def gaussians(self) -> Gaussians:
        return table.from_rows(rows_of(self.table)[: self.count].cpu().numpy(), self.rules.layout)
