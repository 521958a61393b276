"""Shimmer, removed by a few rounds of descent on the flow-warped difference between each two frames."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from real2sim.compute.native import Library, Structs
from real2sim.compute.threads import thread_count
from real2sim.sensors.flow import Flow
from real2sim.sensors.harmoniser.passing import has_rain, moving_cover
from real2sim.sensors.harmoniser.windows import windows
from real2sim.sensors.normals import padded_width
from real2sim.sensors.picture import Picture, drawn_colour, recoloured
from real2sim.support.arrays import Array

STEPS = 0.9, 0.41, 0.265
"""Chebyshev's, which leave at most an eighth of any flicker whose period is under six frames."""
REACH = len(STEPS)
PULL = 10.0
"""Levels. A greater difference pulls no harder, as most of those come from a depth that is a little off."""
LIMITS = {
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
}

_BORDER = 2
_NO_RESIDUAL = 0x808080
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_STREAK = 5
"""Pixels across a median that a streak of rain does not pass."""
_LIBRARY = Library("steady", [Path(__file__).with_name("native") / "steady.h"], {"BORDER": _BORDER, **LIMITS})


@dataclass(frozen=True, eq=False)
class _Draft:
    """A picture between rounds. Arrays are laid out as `steady.h` says."""

    picture: Picture
    low: Array
    high: Array
    colour: Array
    flows: tuple[Flow, Flow] | None = None
    """To the next frame and back, from the first round on."""


@dataclass(frozen=True, eq=False)
class _Side:
    """One picture's view of its difference from another."""

    draft: _Draft
    flow: Flow
    residuals: Array


_Pair = tuple[_Side, _Side]
"""A picture's own side, and the other's."""


def steadied(sets: Iterable[Mapping[str, Picture]], strength: float) -> Iterator[dict[str, Picture]]:
    drafts: Iterator[dict[str, _Draft]] = (
        {name: _first_draft(picture) for name, picture in pictures.items()} for pictures in sets
    )
    for step in STEPS:
        drafts = _round(drafts, strength * PULL, step)
    return ({name: _finished(draft) for name, draft in last.items()} for last in drafts)


def _first_draft(picture: Picture) -> _Draft:
    rgba = cv2.cvtColor(drawn_colour(picture), cv2.COLOR_RGB2RGBA)
    rgba[..., 3] = moving_cover(picture)
    rgba = _bordered(rgba, cv2.BORDER_REPLICATE)
    images = cv2.erode(rgba, _NEIGHBOURS), cv2.dilate(rgba, _NEIGHBOURS), rgba
    low, high, colour = (image.view(np.uint32)[..., 0] for image in images)
    return _Draft(picture, low, high, colour)


def _round(sets: Iterable[dict[str, _Draft]], pull: float, step: float) -> Iterator[dict[str, _Draft]]:
    behind: dict[str, _Pair] = {}
    for window in windows(sets, 0, 1):
        drafts, later, ahead = window[0], window.get(1, {}), {}
        for name in filter(later.__contains__, drafts):
            one, other = drafts[name], later[name]
            there, back = one.flows or (_flow(one, other), _flow(other, one))
            ahead[name] = _compared(one, other, there, pull), _compared(other, one, back, pull)
        results = {
            name: _descended(draft, behind.get(name), ahead.get(name), pull, step)
            for name, draft in drafts.items()
        }
        behind = {name: (other, one) for name, (one, other) in ahead.items()}
        yield results


def _flow(source: _Draft, target: _Draft) -> Flow:
    flow = source.picture.flow_to(target.picture)
    return Flow(
        *(_bordered(image, cv2.BORDER_CONSTANT) for image in (flow.vectors, flow.visible.view(np.uint8)))
    )


def _compared(draft: _Draft, other: _Draft, flow: Flow, pull: float) -> _Side:
    side = _Side(draft, flow, np.full_like(draft.colour, _NO_RESIDUAL))
    _run("compare_row", draft, [(side, other, other.colour)], pull=pull)
    return side


def _descended(draft: _Draft, behind: _Pair | None, ahead: _Pair | None, pull: float, step: float) -> _Draft:
    colour, width = np.empty_like(draft.colour), draft.picture.view.lens.width
    links = [(own, other.draft, other.residuals) for own, other in filter(None, (behind, ahead))]
    _run("descend_row", draft, links, steadied=colour, pull=pull, step=step)
    colour[:_BORDER], colour[-_BORDER:] = colour[_BORDER], colour[-_BORDER - 1]
    colour[:, :_BORDER], colour[:, _BORDER + width :] = colour[:, [_BORDER]], colour[:, [_BORDER + width - 1]]
    return replace(draft, colour=colour, flows=(ahead[0].flow, ahead[1].flow) if ahead else None)


def _run(kernel: str, draft: _Draft, others: list[tuple[_Side, _Draft, Array]], **fields: object) -> None:
    """Each of `others` is the draft's own side of a pair, the other draft, and the image of it to sample."""
    links, arguments = Structs(_LIBRARY, "Link", len(others)), Structs(_LIBRARY, "Round")
    for number, (side, other, image) in enumerate(others):
        lens = other.picture.view.lens
        links.set(number, **vars(side.flow), residuals=side.residuals, other=image)
        links.set(number, other_pitch=image.shape[1], other_width=lens.width, other_height=lens.height)
    lens = draft.picture.view.lens
    arguments.set(low=draft.low, high=draft.high, colour=draft.colour, width=lens.width, **fields)
    arguments.set(pitch=draft.colour.shape[1], links=links.array, link_count=len(others))
    _LIBRARY.run(kernel, arguments, lens.height, thread_count())


def _bordered(image: Array, kind: int) -> Array:
    right = padded_width(image.shape[1]) - image.shape[1] + _BORDER
    return cv2.copyMakeBorder(image, _BORDER, _BORDER, _BORDER, right, kind)


def _finished(draft: _Draft) -> Picture:
    picture, drawn = draft.picture, drawn_colour(draft.picture)
    inner = draft.colour[_BORDER:-_BORDER, _BORDER : _BORDER + drawn.shape[1], None]
    rgb = cv2.cvtColor(inner.view(np.uint8), cv2.COLOR_RGBA2RGB)
    if has_rain(picture):
        # A streak is in one frame alone, as shimmer is, so only changes that are broader than one are made.
        change = cv2.medianBlur(cv2.addWeighted(rgb, 1, drawn, -1, 128), _STREAK)
        rgb = cv2.addWeighted(drawn, 1, change, 1, -128)
    return recoloured(picture, rgb)
