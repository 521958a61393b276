"""Shimmer, removed by a few rounds of descent on the flow-warped difference between each two frames."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from real2sim.compute.native import Library, Structs
from real2sim.compute.threads import thread_count
from real2sim.sensors.flow import Flow
from real2sim.sensors.harmoniser.redrawing import moving_cover, through_weather, without_weather
from real2sim.sensors.harmoniser.windows import windows
from real2sim.sensors.normals import padded_width
from real2sim.sensors.picture import Picture, drawn_colour, recoloured
from real2sim.support.arrays import Array

STEPS = 1.2, 0.6, 0.34, 0.26
"""Near Chebyshev's. Together they leave under a tenth of a faint flicker that repeats within six frames."""
REACH = len(STEPS)
STRONGEST = 8.0
"""Levels. A greater difference pulls no harder, as most of those come from a depth that is a little off."""
CONSTANTS = {
    # The difference, in levels, from which two pixels are taken to show different things.
    "LEAST_TOLERANCE": 10.0,
    "TOLERANCE_PER_LEVEL": 0.12,
    "TOLERANCE_PER_CONTRAST": 4.0,
    "MOST_TOLERANCE": 160.0,
    # The same for `moving_cover`.
    "COVER_TOLERANCE": 6.0,
    "TOLERANCE_PER_COVER": 0.25,
    # Levels by which a pixel may leave the range of the nine colours that were drawn around it.
    "MARGIN": 3.0,
    # The parameter of Keys' cubic.
    "CUBIC": -0.6,
}

_BORDER = 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_LIBRARY = Library(
    "steady", [Path(__file__).with_name("native") / "steady.h"], {"BORDER": _BORDER, **CONSTANTS}
)


@dataclass(frozen=True, eq=False)
class _Draft:
    """A picture between rounds. Arrays are laid out as `steady.h` says."""

    picture: Picture
    clear: Array | None
    """What is steadied in its place, as a streak of rain is in one frame alone, like shimmer."""
    low: Array
    high: Array
    colour: Array
    flows: tuple[Flow, Flow] | None = None
    """To the next frame and back, from the first round on."""

    def native(self) -> Array:
        """It points into this draft's arrays."""
        lens, draft = self.picture.view.lens, Structs(_LIBRARY, "Draft")
        draft.set(low=self.low, high=self.high, colour=self.colour)
        draft.set(width=lens.width, height=lens.height, pitch=self.colour.shape[1])
        return draft.array


def steadied(sets: Iterable[Mapping[str, Picture]], strength: float) -> Iterator[dict[str, Picture]]:
    drafts: Iterator[dict[str, _Draft]] = (
        {name: _first_draft(picture) for name, picture in pictures.items()} for pictures in sets
    )
    comparison = Structs(_LIBRARY, "Comparison")
    comparison.set(strongest=strength * STRONGEST)
    for step in STEPS:
        # Two frames pull on each other twice: along the flow to the later, and along that to the earlier.
        drafts = _round(drafts, comparison, step / 2 * strength * STRONGEST)
    return ({name: _finished(draft) for name, draft in last.items()} for last in drafts)


def _first_draft(picture: Picture) -> _Draft:
    clear = without_weather(picture)
    rgba = cv2.cvtColor(drawn_colour(picture) if clear is None else clear, cv2.COLOR_RGB2RGBA)
    rgba[..., 3] = moving_cover(picture)
    rgba = _bordered(rgba, cv2.BORDER_REPLICATE)
    images = cv2.erode(rgba, _NEIGHBOURS), cv2.dilate(rgba, _NEIGHBOURS), rgba
    low, high, colour = (image.view(np.uint32)[..., 0] for image in images)
    return _Draft(picture, clear, low, high, colour)


def _round(
    sets: Iterable[dict[str, _Draft]], comparison: Structs, levels: float
) -> Iterator[dict[str, _Draft]]:
    pulls: dict[str, list[Array]] = defaultdict(list)
    for window in windows(sets, 0, 1):
        later = window.get(1, {})
        drafts = {name: _with_flows(draft, later.get(name)) for name, draft in window[0].items()}
        earlier_pulls, pulls = pulls, defaultdict(list)
        links = []
        for name, draft in drafts.items():
            if draft.flows:
                ends = (draft, earlier_pulls[name]), (later[name], pulls[name])
                links += [(*ends, draft.flows[0]), (*ends[::-1], draft.flows[1])]
        _compare(comparison, links)
        yield {name: _descended(draft, earlier_pulls.pop(name, []), levels) for name, draft in drafts.items()}


def _with_flows(draft: _Draft, later: _Draft | None) -> _Draft:
    if draft.flows or later is None:
        return draft
    return replace(draft, flows=(_flow(draft.picture, later.picture), _flow(later.picture, draft.picture)))


def _flow(source: Picture, target: Picture) -> Flow:
    flow = source.flow_to(target)
    images = flow.vectors, flow.visible.view(np.uint8)
    return Flow(*(_bordered(image, cv2.BORDER_CONSTANT) for image in images))


_End = tuple[_Draft, list[Array]]
"""Of a link: a draft, and the pulls on it."""


def _compare(comparison: Structs, links: list[tuple[_End, _End, Flow]]) -> None:
    """Add a pull to both ends of each link."""
    if not links:
        return
    structs, workers = Structs(_LIBRARY, "Link", len(links)), min(thread_count(), len(links))
    for number, ((source, on_source), (target, on_target), flow) in enumerate(links):
        on_source.append(np.empty_like(source.colour))
        on_target.append(np.empty_like(target.colour))
        structs.set(number, source=source.native(), target=target.native(), **vars(flow))
        structs.set(number, source_pull=on_source[-1], target_pull=on_target[-1])
    each = 4 * max(target.colour.size for _, (target, _), _ in links)
    comparison.reserve("sums", workers * each)
    comparison.set(links=structs.array, sums_per_worker=each)
    _LIBRARY.run("compare", comparison, len(links), workers)


def _descended(draft: _Draft, pulls: list[Array], levels: float) -> _Draft:
    lens, colour = draft.picture.view.lens, np.empty_like(draft.colour)
    structs, descent = Structs(_LIBRARY, "Pull", len(pulls)), Structs(_LIBRARY, "Descent")
    for number, pull in enumerate(pulls):
        structs.set(number, pixels=pull)
    descent.set(
        draft=draft.native(), pulls=structs.array, pull_count=len(pulls), levels=levels, colour=colour
    )
    _LIBRARY.run("descend_row", descent, lens.height, thread_count())
    right = _BORDER + lens.width
    colour[:_BORDER], colour[-_BORDER:] = colour[_BORDER], colour[-_BORDER - 1]
    colour[:, :_BORDER], colour[:, right:] = colour[:, [_BORDER]], colour[:, [right - 1]]
    return replace(draft, colour=colour)


def _bordered(image: Array, kind: int) -> Array:
    right = padded_width(image.shape[1]) - image.shape[1] + _BORDER
    return cv2.copyMakeBorder(image, _BORDER, _BORDER, _BORDER, right, kind)


def _finished(draft: _Draft) -> Picture:
    picture, drawn = draft.picture, drawn_colour(draft.picture)
    inner = draft.colour[_BORDER:-_BORDER, _BORDER : _BORDER + drawn.shape[1], None]
    rgb = cv2.cvtColor(inner.view(np.uint8), cv2.COLOR_RGBA2RGB)
    if draft.clear is not None:
        rgb = through_weather(drawn, draft.clear, rgb)
    return recoloured(picture, rgb)
