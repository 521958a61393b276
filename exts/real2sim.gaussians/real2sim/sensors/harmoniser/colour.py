"""A gain and a bias for each picture and channel, which bring it to the mean of its neighbours.

Neighbours are the other cameras, and the frames before and after. Each picture is taken to show
gain * (scene + offset). Matches give differences of log gains, and then of offsets, over a graph of pictures.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from real2sim.scene.cameras import Exposure
from real2sim.sensors.harmoniser.matching import Match, Swatch, match_of, swatch_of
from real2sim.sensors.harmoniser.redrawing import exposed
from real2sim.sensors.harmoniser.windows import windows
from real2sim.sensors.picture import Picture, drawn_colour, recoloured
from real2sim.support.arrays import Array

REACH = 2

_ANCHOR = 0.02
"""In cells: how firmly a picture keeps its own colour. It only fixes the mean of those that are matched."""
_MOST_LACKING, _SHOULDER = 8.0, 1.5
"""Levels by which darkened white is raised again, and the slope that the curve gains on the way there."""


@dataclass(frozen=True, eq=False)
class _Instant:
    pictures: dict[str, Picture]
    matches: list[tuple[int, str, str, Match]]
    """How many sets earlier the first picture is, its camera, and the second's, which is in this set."""


def evened(sets: Iterable[Mapping[str, Picture]]) -> Iterator[dict[str, Picture]]:
    for window in windows(_matched(sets), REACH, REACH):
        responses = _responses(window)
        yield {name: _corrected(picture, *responses[name]) for name, picture in window[0].pictures.items()}


def _matched(sets: Iterable[Mapping[str, Picture]]) -> Iterator[_Instant]:
    last: dict[str, Swatch] = {}
    for pictures in sets:
        now = {name: swatch_of(pictures[name]) for name in sorted(pictures)}
        matches = [(1, name, name, match_of(last[name], now[name])) for name in now if name in last]
        matches += [(0, one, other, match_of(now[one], now[other])) for one, other in combinations(now, 2)]
        last = now
        yield _Instant(
            dict(pictures), [(gap, one, other, match) for gap, one, other, match in matches if match]
        )


def _responses(window: dict[int, _Instant]) -> dict[str, tuple[Array, Array]]:
    """The gain and offset [3] of each camera in the middle set. Sets count less as they lie further."""
    nodes = [(step, name) for step, instant in window.items() for name in sorted(instant.pictures)]
    index = {node: number for number, node in enumerate(nodes)}
    edges = [
        (index[step - gap, one], index[step, other], match.weight * _say(step - gap / 2), match)
        for step, instant in window.items()
        for gap, one, other, match in instant.matches
        if step - gap in window
    ]
    gains, offsets = np.ones((len(nodes), 3)), np.zeros((len(nodes), 3))
    if edges:
        firsts, seconds, weights, matches = zip(*edges, strict=True)
        ends, own = np.array([firsts, seconds]), np.eye(len(nodes))
        differences = own[ends[1]] - own[ends[0]]
        weighted = differences.T * weights
        anchors = _ANCHOR * np.diag([_say(step) for step, _ in nodes])
        solver = np.linalg.solve(weighted @ differences + anchors, weighted)
        gains = np.exp(solver @ [match.log_gain for match in matches])
        first, second = np.stack([match.means for match in matches], axis=1) / gains[ends]
        offsets = solver @ (second - first)
    return {name: (gains[index[0, name]], offsets[index[0, name]]) for name in window[0].pictures}


def _say(step: float) -> float:
    return 1 - abs(step) / (REACH + 1)


def _corrected(picture: Picture, gain: Array, offset: Array) -> Picture:
    """What was clipped may have been any brighter. It stays white, or is drawn again if that would show."""
    drawn, levels = drawn_colour(picture), np.arange(256)[:, None]
    curve = levels / gain - offset
    lacking = (255 - curve[-1]).clip(min=0)
    if lacking.max() <= _MOST_LACKING or drawn.max() < 255:
        shoulder = lacking.clip(max=_MOST_LACKING) - _SHOULDER * (255 - levels)
        return recoloured(picture, _through(curve + shoulder.clip(min=0), drawn))
    own, rgb = picture.view.exposure, _through(curve, drawn)
    again = exposed(picture, Exposure(tuple(own.gain / gain), tuple(own.bias / gain - offset / 255)))
    return recoloured(picture, np.maximum(rgb, again, out=rgb, where=drawn == 255))


def _through(curve: Array, rgb: Array) -> Array:
    return cv2.LUT(rgb, np.rint(curve).clip(0, 255).astype(np.uint8)[:, None])
