"""A car's mesh: a body lofted through cross-sections, with wheels, mirrors and number plates."""

import numpy as np

from real2sim.support.arrays import Array
from real2sim.synthetic import car_paint
from real2sim.synthetic.car_shapes import CarShape
from real2sim.synthetic.materials import Colour, Label, Material
from real2sim.synthetic.meshes import (
    MeshBuilder,
    TexturedMesh,
    ball_grid,
    grid_normals,
    grid_triangles,
    lathe_grid,
)

_RUBBER = Material(Label.VEHICLE, (40, 40, 42))
_ARCH_GAP = 0.055
_BULGE = 0.07
"""How far each end swells beyond the last full cross-section."""
_FLANK_POINTS = 8
"""The points of half a cross-section that lie on the floor and the side, before those of the roof."""


def build_car(shape: CarShape, paint: Colour, rng: np.random.Generator) -> TexturedMesh:
    builder = MeshBuilder()
    _add_body(builder, shape, paint)
    half = shape.width / 2
    builder.box(
        (shape.axles[0] - 0.45, 0.28 - half, shape.clearance - 0.02),
        (shape.axles[1] + 0.45, half - 0.28, 2 * shape.wheel_radius + _ARCH_GAP),
        _RUBBER,
        0.15,
    )
    for low, high in shape.luggage:
        builder.box(low, high, Material(Label.VEHICLE, paint), 0.9)
    rim = Material(Label.VEHICLE, texture=car_paint.wheel_rim(int(rng.choice([5, 6, 8]))))
    for way in (-1, 1):
        for axle in shape.axles:
            _add_wheel(builder, np.array([axle, way * (half - 0.015), shape.wheel_radius]), rim)
        mirror = (shape.windscreen_foot[0] - 0.38, way * (half + 0.02), shape.waist + 0.08)
        builder.smooth(np.add(ball_grid((0.06, 0.11, 0.07), 6, 8), mirror), Material(Label.VEHICLE, paint))
    plate = Material(Label.VEHICLE, texture=car_paint.number_plate(rng))
    for x, z in ((shape.tail[0], shape.clearance + 0.42), (shape.nose[0], shape.clearance + 0.17)):
        right = np.sign(x) * 0.26
        builder.picture([(x, -right, z), (x, right, z), (x, right, z + 0.12), (x, -right, z + 0.12)], plate)
    return builder.finish()


def _add_body(builder: MeshBuilder, shape: CarShape, paint: Colour) -> None:
    grid = _loft(shape)
    normals = grid_triangles(grid_normals(grid))
    for axle in shape.axles:
        inside = (shape.wheel_radius + _ARCH_GAP) ** 2 - (grid[..., 0] - axle) ** 2
        arch = np.where(inside > 0, shape.wheel_radius + np.sqrt(np.abs(inside)), 0)
        grid[..., 2] = np.maximum(grid[..., 2], arch)
    corners = grid_triangles(grid)

    column = np.arange(grid.shape[1])
    from_floor = np.minimum(column, column[::-1])
    on_flank = grid_triangles(np.broadcast_to(from_floor < _FLANK_POINTS, grid.shape[:2])).all(axis=1)
    facing = normals.mean(axis=1)
    underside = on_flank & (facing[:, 2] < -0.75)
    side = on_flank & ~underside & (np.abs(facing[:, 1]) > np.abs(facing[:, 0]))
    ahead = corners[..., 0].mean(axis=1) > shape.roof_peak[0]
    builder.add(corners[underside], _RUBBER, openness=0.15)
    for chosen, picture, axis, span in (
        (side, car_paint.side, 0, shape.length),
        (~side & ~underside & ahead, car_paint.front, 1, shape.width),
        (~side & ~underside & ~ahead, car_paint.rear, 1, shape.width),
    ):
        left, bottom, right, top = car_paint.picture_bounds(shape, span)
        uvs = (corners[chosen][..., [axis, 2]] - (left, top)) / (right - left, bottom - top)
        openness = np.interp(corners[chosen][..., 2], (0.15, 0.9), (0.5, 0.95))
        material = Material(Label.VEHICLE, texture=picture(shape, paint))
        builder.add(corners[chosen], material, uvs=uvs, normals=normals[chosen], openness=openness)


def _loft(shape: CarShape) -> Array:
    """The body's rings [R, C, 3], from the middle of the tail to the middle of the nose."""
    reach = shape.length / 2 - _BULGE - 0.005
    even = reach * np.sin(np.linspace(-1, 1, 44) * 1.2) / np.sin(1.2)
    arch = (shape.wheel_radius + _ARCH_GAP) * np.array([-1.02, *np.cos(np.linspace(3.1, 0.04, 11)), 1.02])
    clear = np.abs(even[:, None] - shape.axles).min(axis=1) > arch[-1] + 0.03
    x = np.sort(np.concatenate([even[clear], shape.axles[0] + arch, shape.axles[1] + arch]))[:, None]

    top = shape.top(x)
    floor = shape.clearance + 0.06 * np.clip((np.abs(x) - reach + 0.5) / 0.5, 0, 1)
    waist = np.minimum(shape.waist, top - 0.11)
    flank = np.hstack([floor + (waist - floor) * (0, 0.06, 0.25, 0.55, 0.83, 1), top - 0.085])
    flank_y = shape.half_width(flank) - (0.05, 0, 0, 0, 0, 0, 0.012)
    eave = flank_y[:, -1:]
    y = np.hstack([0 * x, flank_y, eave - (0.035, 0.11), eave * (0.55, 0.28, 0)])
    z = np.hstack([floor, flank, top - (0.052, 0.03, 0.013, 0.003, 0)])
    y *= 1 - 0.09 * np.abs(x / reach) ** 5
    rings = np.stack(np.broadcast_arrays(x, np.hstack([y, -y[:, -2::-1]]), np.hstack([z, z[:, -2::-1]])), -1)

    def cap(ring: Array) -> Array:
        """Rings that shrink from `ring` to its middle, bulging outward."""
        middle = np.array([ring[0, 0], 0, (ring[:, 2].min() + ring[:, 2].max()) / 2])
        steps = ((0.975, 0.45), (0.92, 0.78), (0.8, 0.93), (0.45, 0.99), (0.001, 1.0))
        outward = np.array([np.sign(middle[0]) * _BULGE, 0, 0])
        return np.array([middle + (ring - middle) * scale + outward * swell for scale, swell in steps])

    grid = np.concatenate([cap(rings[0])[::-1], rings, cap(rings[-1])])
    # Seen from above, the corners sweep back.
    overhang = np.clip((np.abs(grid[..., 0]) - reach + 0.45) / 0.5, 0, None)
    grid[..., 0] -= np.sign(grid[..., 0]) * 0.16 * overhang * np.abs(2 * grid[..., 1] / shape.width) ** 3
    return grid


def _add_wheel(builder: MeshBuilder, hub: Array, rim: Material) -> None:
    """A wheel whose outer face is centred on `hub`, whose height is its radius."""
    radius, outward = hub[2], np.sign(hub[1])
    rim_radius = 0.66 * radius
    axes = np.array([[1, 0, 0], [0, 0, -outward], [0, outward, 0]])
    tyre = [(0.01, -0.23), (radius - 0.03, -0.23), (radius, -0.19), (radius, -0.04), (radius - 0.035, 0)]
    builder.smooth(lathe_grid([*tyre, (rim_radius, -0.01)], 20) @ axes + hub, _RUBBER, 0.65)
    disc = grid_triangles(lathe_grid([(rim_radius, -0.01), (0, -0.025)], 20))
    builder.add(disc @ axes + hub, rim, uvs=disc[..., :2] / (2 * rim_radius) + 0.5, openness=0.75)
