"""Reading and writing one particle of the blocks in `layout`, in the Warp language."""

import warp as wp

from real2sim.physics.mpm.layout import GRADIENT, MATTER_FIELDS, STATE_FIELDS, STRAIN, VELOCITY


@wp.func
def state_at(p: int, field: int) -> int:
    return ((p >> 4) * STATE_FIELDS + field) * 16 + (p & 15)


@wp.func
def matter_at(p: int, field: int) -> int:
    return ((p >> 4) * MATTER_FIELDS + field) * 16 + (p & 15)


@wp.func
def read_vector(state: wp.array[float], p: int, field: int) -> wp.vec3:
    at = state_at(p, field)
    return wp.vec3(state[at], state[at + 16], state[at + 32])


@wp.func
def read_matrix(state: wp.array[float], p: int, field: int) -> wp.mat33:
    return wp.matrix_from_rows(
        read_vector(state, p, field), read_vector(state, p, field + 3), read_vector(state, p, field + 6)
    )


@wp.func
def read_strain(state: wp.array[float], p: int) -> wp.mat33:
    a, b = read_vector(state, p, STRAIN), read_vector(state, p, STRAIN + 3)
    return wp.mat33(a[0], b[0], b[1], b[0], a[1], b[2], b[1], b[2], a[2])


@wp.func
def write_vector(state: wp.array[float], p: int, field: int, value: wp.vec3) -> None:
    at = state_at(p, field)
    state[at] = value[0]
    state[at + 16] = value[1]
    state[at + 32] = value[2]


@wp.func
def write_matrix(state: wp.array[float], p: int, field: int, value: wp.mat33) -> None:
    write_vector(state, p, field, value[0])
    write_vector(state, p, field + 3, value[1])
    write_vector(state, p, field + 6, value[2])


@wp.func
def _add_vector(state: wp.array[float], p: int, field: int, value: wp.vec3) -> None:
    at = state_at(p, field)
    wp.atomic_add(state, at, value[0])
    wp.atomic_add(state, at + 16, value[1])
    wp.atomic_add(state, at + 32, value[2])


@wp.func
def velocity_beside(state: wp.array[float], p: int, offset: wp.vec3) -> wp.vec3:
    return read_vector(state, p, VELOCITY) + read_matrix(state, p, GRADIENT) * offset


@wp.func
def kick(state: wp.array[float], p: int, cell: float, offset: wp.vec3, change: wp.vec3) -> None:
    """Change a particle's velocity by an impulse at `offset` from it, whose moment goes to its gradient."""
    arm = offset * (4.0 / (cell * cell))
    _add_vector(state, p, VELOCITY, change)
    _add_vector(state, p, GRADIENT, arm * change[0])
    _add_vector(state, p, GRADIENT + 3, arm * change[1])
    _add_vector(state, p, GRADIENT + 6, arm * change[2])


@wp.func
def kick_gain(cell: float, offset: wp.vec3) -> float:
    """How many times `change` that kick changes the velocity at `offset`."""
    return 1.0 + 4.0 * wp.length_sq(offset) / (cell * cell)
