"""Which part of a vehicle each point of its surface belongs to."""

from collections.abc import Iterator
from enum import IntEnum
from functools import reduce

import numpy as np

from real2sim.scene.vehicles.bodywork import Bodywork, Style
from real2sim.scene.vehicles.surface import ARCH_GAP, Faces, faces_at
from real2sim.support.arrays import Array


class Part(IntEnum):
    PAINT = 0
    GLASS = 1
    TYRES = 2
    RIMS = 3
    HEADLAMPS = 4
    TAIL_LAMPS = 5
    BUMPERS = 6
    UNDERSIDE = 7
    TRIM = 8
    """Grilles, window frames, handles and the gaps between panels."""
    PLATES = 9
    LOAD = 10
    """A truck's box, or luggage on a roof."""


def part_shares(body: Bodywork, points: Array, blur: float) -> Array:
    """[N, parts] how much of a spot `blur` metres wide, at each of `points` [N, 3], is of each part."""
    shares = np.zeros((len(Part), len(points)), np.float32)
    shares[Part.PAINT] = 1
    for part, outside in _regions(faces_at(body, points)):
        rows = np.flatnonzero(outside < blur / 2)
        cover = np.minimum(0.5 - outside[rows] / blur, 1)
        shares[:, rows] *= 1 - cover
        shares[part, rows] += cover
    return shares.T


def _regions(at: Faces) -> Iterator[tuple[Part, Array]]:
    """Parts, each over those before it, and about how far outside each the points are."""
    body = at.body
    front_axle, rear_axle = body.axles
    between_axles = _within(at.x, rear_axle - body.wheel_radius, front_axle + body.wheel_radius)
    yield Part.BUMPERS, _all(at.z - body.clearance - 0.33, -between_axles)
    yield from _doors(at)
    yield from _windows(at)
    if body.luggage or body.style is Style.TRUCK:
        yield Part.LOAD, at.load - 0.012
    yield from _front(at)
    yield from _rear(at)
    yield Part.UNDERSIDE, np.minimum(-at.floor - 0.045, at.arches - 0.03)
    if body.style is Style.PICKUP:
        yield Part.UNDERSIDE, at.bed - 0.015
    if body.style is Style.TRUCK:
        under_load = _all(at.z - 2 * body.wheel_radius - ARCH_GAP - 0.03, at.x - body.cabin_end - 0.02)
        yield Part.UNDERSIDE, under_load
    yield from _wheels(at)


def _doors(at: Faces) -> Iterator[tuple[Part, Array]]:
    body = at.body
    pillar = body.cowl - body.doors
    hinge = min(body.cowl - body.sweep, body.axles[0] - body.wheel_radius - 0.12)
    rear_door = max(pillar - 1.0, body.cabin_end + 0.05)
    on_side = _all(0.8 - at.across, at.z - at.shoulder, body.clearance + 0.1 - at.z)
    gaps = reduce(np.minimum, (np.abs(at.x - x) for x in (hinge, pillar, rear_door)))
    yield Part.TRIM, _all(on_side, gaps + 0.003)
    handles = np.minimum(np.abs(at.x - pillar - 0.2), np.abs(at.x - rear_door - 0.2))
    yield Part.TRIM, _all(on_side, handles - 0.09, np.abs(at.z - at.shoulder + 0.17) - 0.008)


def _windows(at: Faces) -> Iterator[tuple[Part, Array]]:
    body = at.body
    outside_cabin = at.mirrors < 0.02
    if body.style is Style.TRUCK:
        outside_cabin = outside_cabin | (at.x < body.cabin_end + 0.05)
    above = np.where(outside_cabin, 1, at.shoulder - at.z)
    glazed_to = body.cowl - body.glazing * (body.cowl - body.cabin_end)
    tall = max(0.0, body.roof - body.belt - 0.5)
    eaves = 0.25 * tall
    pillars = at.windscreen + 0.09, at.rear_screen + 0.12
    sides = _rounded(above + body.sill, at.roof + eaves + 0.075, *pillars, glazed_to - at.x)
    # A screen ends where the roof becomes the nearer face, however shallow it is.
    windscreen, rear_screen = (
        _rounded(
            above + foot,
            at.roof - face + eaves + 0.025,
            at.cabin_side + pillar,
            np.abs(face + 0.05) - 0.1,
            radius=0.03,
        )
        for face, foot, pillar in ((at.windscreen, 0.02, 0.075), (at.rear_screen, 0.04, 0.1))
    )
    glass = reduce(np.minimum, (sides, windscreen, rear_screen))
    yield Part.TRIM, glass - 0.012
    yield Part.GLASS, glass + 0.012
    pane = 1.35 if body.style is Style.BUS else max(0.9, 0.29 * (body.cowl - body.cabin_end))
    behind_door = body.cowl - body.doors - at.x
    to_pillar = np.abs(behind_door - pane * np.round(behind_door / pane).clip(min=0))
    framed = Part.PAINT if body.style in (Style.VAN, Style.TRUCK) else Part.TRIM
    yield framed, _all(sides - 0.03, to_pillar - 0.04)


def _front(at: Faces) -> Iterator[tuple[Part, Array]]:
    body = at.body
    half, level = body.width / 2, min(body.nose - 0.1, body.clearance + 0.6)
    ahead = -at.front - 0.2
    yield Part.TRIM, _rounded(ahead, at.y - 0.44 * half, np.abs(at.z - level + 0.015) - 0.065)
    yield Part.TRIM, _rounded(ahead, at.y - 0.62 * half, np.abs(at.z - body.clearance - 0.14) - 0.045)
    lamps = _rounded(ahead, 0.5 * half - at.y, np.abs(at.z - level) - 0.062)
    yield Part.TRIM, lamps - 0.014
    yield Part.HEADLAMPS, lamps + 0.006
    yield Part.PLATES, _all(ahead, at.y - 0.26, np.abs(at.z - body.clearance - 0.25) - 0.05)


def _rear(at: Faces) -> Iterator[tuple[Part, Array]]:
    body = at.body
    level, behind = min(body.deck - 0.2, body.clearance + 0.7), -at.rear - 0.14
    if body.style is Style.TRUCK:
        level = 2 * body.wheel_radius + 0.25
    yield Part.TAIL_LAMPS, _rounded(behind, 0.3 * body.width - at.y, np.abs(at.z - level) - 0.04 * body.width)
    yield Part.PLATES, _all(behind, at.y - 0.26, np.abs(at.z - level + 0.13) - 0.055)


def _wheels(at: Faces) -> Iterator[tuple[Part, Array]]:
    radius = at.body.wheel_radius
    wheel = at.wheels - 0.015
    yield Part.TYRES, wheel
    rim = _all(wheel, at.from_hub - 0.64 * radius, at.body.width / 2 - 0.1 - at.y)
    yield Part.RIMS, rim
    turn = np.arctan2(at.z - radius, at.from_axle) % (2 * np.pi / 5) - np.pi / 5
    between_spokes = (np.abs(turn) - np.pi / 5) * at.from_hub + 0.033
    yield Part.TRIM, _all(rim, between_spokes, at.from_hub - 0.55 * radius, 0.2 * radius - at.from_hub)


def _within(values: Array, low: float, high: float) -> Array:
    return np.maximum(low - values, values - high)


def _all(*outsides: Array) -> Array:
    return reduce(np.maximum, outsides)


def _rounded(*outsides: Array, radius: float = 0.05) -> Array:
    """As `_all`, with round corners."""
    beyond = np.sqrt(sum(np.square(np.maximum(each + radius, 0)) for each in outsides))
    return beyond + np.minimum(_all(*outsides) + radius, 0) - radius
