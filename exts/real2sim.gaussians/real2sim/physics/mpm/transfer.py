"""The three kernels of an MLS-MPM substep (Hu et al. 2018), with quadratic B-splines, for all bodies at once.

They run on CUDA, and under Warp's tape. Off the tape, an output may be the same array as its input.
"""

import warp as wp

from real2sim.physics.mpm import layout
from real2sim.physics.mpm.law import elastic_stress, flow, limit_volume
from real2sim.physics.mpm.particles import (
    matter_at,
    read_matrix,
    read_strain,
    read_vector,
    state_at,
    write_matrix,
    write_vector,
)

# Loops are left to the C++ compiler: unrolled by Warp, they take several times as long to compile.
wp.set_module_options({"max_unroll": 0})


@wp.struct
class Grid:
    """Of one deforming body."""

    low: wp.vec3
    """Where its first node is."""
    shape: wp.vec3i
    first_node: int
    law: int
    body: int
    """Its row of the drives."""


@wp.struct
class Batch:
    grids: wp.array[Grid]
    blocks: wp.array[wp.vec2i]
    """Each block of particles to step, and its grid."""
    drives: wp.array2d[float]
    cell: float
    dt: float


@wp.func
def _cells(grid: Grid, cell: float, position: wp.vec3) -> wp.vec3:
    """From the first node. The stencil there is on the grid, whatever `position` is."""
    last = wp.vec3(grid.shape) - wp.vec3(1.501)
    return wp.min(wp.max((position - grid.low) / cell, wp.vec3(0.5)), last)


@wp.func
def _corner(cells: wp.vec3) -> wp.vec3i:
    return wp.vec3i(int(cells[0] - 0.5), int(cells[1] - 0.5), int(cells[2] - 0.5))


@wp.func
def _node(grid: Grid, node: wp.vec3i) -> int:
    return grid.first_node + (node[0] * grid.shape[1] + node[1]) * grid.shape[2] + node[2]


@wp.func
def _share(place: float, node: int) -> float:
    """That of one of three nodes, in a point `place` cells past the first."""
    if node == 1:
        return 0.75 - (place - 1.0) * (place - 1.0)
    beyond = place - 1.5 + 0.5 * float(node)
    return 0.5 * beyond * beyond


@wp.func
def _weight(place: wp.vec3, step: wp.vec3i) -> float:
    return _share(place[0], step[0]) * _share(place[1], step[1]) * _share(place[2], step[2])


@wp.func
def _driven(batch: Batch, grid: Grid, field: int) -> wp.vec3:
    row = batch.drives[grid.body]
    return wp.vec3(row[field], row[field + 1], row[field + 2])


@wp.func
def _sample(grid: Grid, velocities: wp.array[wp.vec4], corner: wp.vec3i, place: wp.vec3) -> wp.mat44:
    """The velocity's moments about `place`, with its mean as the last column.

    The tape does not replay a loop's sum, unless a function of its own returns that.
    """
    sums = wp.mat44()
    for neighbour in range(27):
        step = wp.vec3i(neighbour // 9, neighbour // 3 % 3, neighbour % 3)
        arm = wp.vec3(step) - place
        weighted = wp.vec4(arm[0], arm[1], arm[2], 1.0) * _weight(place, step)
        sums += wp.outer(velocities[_node(grid, corner + step)], weighted)
    return sums


@wp.kernel
def scatter(
    batch: Batch, matter: wp.array[float], state: wp.array[float], momenta_out: wp.array[wp.vec4]
) -> None:
    """Add each particle's momentum, the impulse of its stress, and its mass to a cleared grid."""
    row, lane = wp.tid()
    p, grid = batch.blocks[row][0] * 16 + lane, batch.grids[batch.blocks[row][1]]
    position, mass = read_vector(state, p, layout.POSITION), matter[matter_at(p, layout.MASS)]
    keep, swirl = batch.drives[grid.body, layout.KEEP], wp.skew(_driven(batch, grid, layout.SWIRL))
    push = _driven(batch, grid, layout.PUSH) - _driven(batch, grid, layout.DRIFT)
    velocity = read_vector(state, p, layout.VELOCITY) * keep + push + swirl * position
    gradient = read_matrix(state, p, layout.GRADIENT) * keep + swirl
    kick = 4.0 * batch.dt * matter[matter_at(p, layout.REST_VOLUME)] / batch.cell
    per_cell = gradient * (mass * batch.cell) - elastic_stress(matter, p, read_strain(state, p)) * kick
    cells = _cells(grid, batch.cell, position)
    corner = _corner(cells)
    place = cells - wp.vec3(corner)
    for neighbour in range(27):
        step = wp.vec3i(neighbour // 9, neighbour // 3 % 3, neighbour % 3)
        momentum = velocity * mass + per_cell * (wp.vec3(step) - place)
        share = wp.vec4(momentum[0], momentum[1], momentum[2], mass) * _weight(place, step)
        wp.atomic_add(momenta_out, _node(grid, corner + step), share)


@wp.kernel
def to_velocities(momenta: wp.array[wp.vec4], velocities_out: wp.array[wp.vec4]) -> None:
    momentum = momenta[wp.tid()]
    if momentum[3] > 1e-12:
        velocities_out[wp.tid()] = momentum / momentum[3]
    else:
        velocities_out[wp.tid()] = wp.vec4()


@wp.kernel
def gather(
    batch: Batch,
    matter: wp.array[float],
    state: wp.array[float],
    velocities: wp.array[wp.vec4],
    state_out: wp.array[float],
) -> None:
    """Give each particle the grid's velocity and its gradient, then move and strain it."""
    row, lane = wp.tid()
    p, grid = batch.blocks[row][0] * 16 + lane, batch.grids[batch.blocks[row][1]]
    position = read_vector(state, p, layout.POSITION)
    cells = _cells(grid, batch.cell, position)
    corner = _corner(cells)
    m = _sample(grid, velocities, corner, cells - wp.vec3(corner))
    velocity = wp.vec3(m[0, 3], m[1, 3], m[2, 3])
    moments = wp.mat33(m[0, 0], m[0, 1], m[0, 2], m[1, 0], m[1, 1], m[1, 2], m[2, 0], m[2, 1], m[2, 2])
    gradient = moments * (4.0 / batch.cell)
    identity, change, before = wp.identity(3, float), gradient * batch.dt, read_strain(state, p)
    half = change * (before + identity)
    trial = before + half + wp.transpose(half) + half * wp.transpose(change)
    volume = limit_volume(grid.law, state[state_at(p, layout.VOLUME)] * wp.determinant(identity + change))
    strain = flow(grid.law, matter, p, trial, volume)
    deformation = (identity + change) * read_matrix(state, p, layout.DEFORMATION)
    write_vector(state_out, p, layout.POSITION, position + velocity * batch.dt)
    write_vector(state_out, p, layout.VELOCITY, velocity + _driven(batch, grid, layout.DRIFT))
    write_matrix(state_out, p, layout.GRADIENT, gradient)
    write_vector(state_out, p, layout.STRAIN, wp.get_diag(strain))
    write_vector(state_out, p, layout.STRAIN + 3, wp.vec3(strain[0, 1], strain[0, 2], strain[1, 2]))
    write_matrix(state_out, p, layout.DEFORMATION, deformation)
    state_out[state_at(p, layout.VOLUME)] = volume
