"""The kernel that carries Gaussians with a deforming lattice, in the Warp language."""

import warp as wp

from real2sim.scene.gaussians import DC_BASIS

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

LEAST_STRETCH, MOST_STRETCH = 0.35, 2.0
"""A Gaussian stays within these, so that none becomes a needle or leaves a hole."""

_UNDISTURBED = 2e-3
"""The change of the deformation gradient below which a Gaussian only moves."""
_FOLD_ONSET, _FOLD_GROWTH = 0.05, 3.5
"""Panels begin to buckle at that strain, and their folds grow so fast with it."""
_GLOSS = 0.16
"""The difference in display value between a panel that mirrors the sky, and one that mirrors the road."""
_CREVICE = 0.45
"""The share of the light that the bottom of a deep fold loses."""


@wp.struct
class Rider:
    """One Gaussian, in the solid's frame."""

    mean: wp.vec3
    axes: wp.mat33
    """Its rows are the scaled axes."""
    place: wp.vec3
    """In the lattice, whose sites are at whole numbers."""
    normal: wp.vec3
    fold: float
    """From -1 to 1: how far out it lies where the panel has buckled."""
    fold_slope: wp.vec3
    on_wheel: int
    """Whether it only goes along the road with its hub, whose `place` it has. A wheel stays round."""


@wp.struct
class Look:
    body_from_solid: wp.mat33
    spacing: wp.vec3
    fold_height: float
    """Metres."""
    sun: wp.vec3
    """Toward it, as long as its light is strong beside the sky's."""
    directions: wp.array[wp.vec3]
    """Where harmonics are sampled to turn them."""
    from_samples: wp.array2d[float]


@wp.func
def _squaring(rows: wp.mat33) -> wp.mat33:
    """The least turn that, from the left, makes `rows` perpendicular: one-sided Jacobi."""
    a, b, c = rows[0], rows[1], rows[2]
    u, v, w = wp.vec3(1.0, 0.0, 0.0), wp.vec3(0.0, 1.0, 0.0), wp.vec3(0.0, 0.0, 1.0)
    for _pair in range(9):
        aa, bb, ab = wp.dot(a, a), wp.dot(b, b), wp.dot(a, b)
        tangent = 0.0
        # Rounding errors alone must not spin the axes of a round Gaussian.
        if wp.abs(ab) > 1e-5 * wp.sqrt(aa) * wp.sqrt(bb):
            ratio = 0.5 * (bb - aa) / ab
            tangent = wp.sign(ratio) / (wp.abs(ratio) + wp.sqrt(ratio * ratio + 1.0))
        cosine = 1.0 / wp.sqrt(1.0 + tangent * tangent)
        first, first_turn = (a - b * tangent) * cosine, (u - v * tangent) * cosine
        a = (b + a * tangent) * cosine
        u = (v + u * tangent) * cosine
        b = c
        v = w
        c = first
        w = first_turn
    return wp.matrix_from_rows(u, v, w)


@wp.func
def _frame(rows: wp.mat33) -> wp.mat33:
    """Right-handed unit rows, from perpendicular ones."""
    first = wp.normalize(rows[0] + wp.vec3(1e-12, 0.0, 0.0))
    third = wp.normalize(wp.cross(first, wp.normalize(rows[1]) + wp.vec3(0.0, 1e-7, 2e-7)))
    return wp.matrix_from_rows(first, wp.cross(third, first), third)


@wp.func
def _lengths(rows: wp.mat33) -> wp.vec3:
    return wp.vec3(wp.length(rows[0]), wp.length(rows[1]), wp.length(rows[2]))


@wp.func
def _colour(harmonics: wp.array2d[wp.vec3], g: int, d: wp.vec3) -> wp.vec3:
    """Its higher bands, toward `d`."""
    x, y, z, h = d[0], d[1], d[2], harmonics[g]
    xx, yy, zz = x * x, y * y, z * z
    colour = (h[2] * z - h[1] * y - h[3] * x) * 0.48860251
    if harmonics.shape[1] > 4:
        colour += (h[4] * (x * y) - h[5] * (y * z) - h[7] * (x * z) + h[8] * (0.5 * (xx - yy))) * 1.09254843
        colour += h[6] * (0.31539157 * (3.0 * zz - 1.0))
    if harmonics.shape[1] > 9:
        colour -= (h[9] * (y * (3.0 * xx - yy)) + h[15] * (x * (xx - 3.0 * yy))) * 0.59004359
        colour += (h[10] * (x * y) + h[14] * (0.5 * (xx - yy))) * (2.89061144 * z)
        colour -= (h[11] * y + h[13] * x) * (0.45704580 * (5.0 * zz - 1.0))
        colour += h[12] * (0.37317633 * z * (5.0 * zz - 3.0))
    return colour


@wp.func
def _light(look: Look, normal: wp.vec3) -> float:
    return 0.62 + 0.38 * normal[2] + wp.max(wp.dot(normal, look.sun), 0.0)


@wp.func
def _mirrored_sky(normal: wp.vec3) -> float:
    return wp.smoothstep(-0.35, 0.55, normal[2])


@wp.kernel
def carry(
    look: Look,
    riders: wp.array[Rider],
    displacements: wp.array3d[wp.vec3],
    slopes: wp.array3d[wp.mat33],
    harmonics: wp.array2d[wp.vec3],
    means_out: wp.array[wp.vec3],
    scales_out: wp.array[wp.vec3],
    rotations_out: wp.array[wp.vec4],
    harmonics_out: wp.array2d[wp.vec3],
) -> None:
    """All outputs but the means begin as the undeformed values."""
    g = wp.tid()
    rider, identity = riders[g], wp.identity(3, float)
    last = wp.vec3(float(slopes.shape[0] - 1), float(slopes.shape[1] - 1), float(slopes.shape[2] - 1))
    inside = wp.min(wp.max(rider.place, wp.vec3()), last - wp.vec3(1e-3))
    i, j, k = int(inside[0]), int(inside[1]), int(inside[2])
    within = inside - wp.vec3(float(i), float(j), float(k))
    moved, slope = wp.vec3(), wp.mat33()
    for corner in range(8):
        step = wp.vec3i(corner >> 2, (corner >> 1) & 1, corner & 1)
        shares = wp.abs(wp.vec3(1.0) - wp.vec3(step) - within)
        weight = shares[0] * shares[1] * shares[2]
        moved += displacements[i + step[0], j + step[1], k + step[2]] * weight
        slope += slopes[i + step[0], j + step[1], k + step[2]] * weight
    # The true surface is half a site beyond the outermost particles.
    beyond = wp.min(wp.max(rider.place - inside, wp.vec3(-0.5)), wp.vec3(0.5))
    moved += slope * wp.cw_mul(beyond, look.spacing)
    if rider.on_wheel:
        moved = wp.vec3(moved[0], moved[1], 0.0)
    means_out[g] = look.body_from_solid * (rider.mean + moved)
    if rider.on_wheel != 0 or wp.ddot(slope, slope) < _UNDISTURBED * _UNDISTURBED:
        return

    gradient = identity + slope
    stretch = wp.transpose(gradient) * gradient - identity
    folded = 0.0
    if look.fold_height > 0.0:
        folded = wp.clamp(_FOLD_GROWTH * (0.5 * wp.sqrt(wp.ddot(stretch, stretch)) - _FOLD_ONSET), 0.0, 1.0)
        folded = folded * (2.0 - folded)
        outward = wp.normalize(gradient * rider.normal + rider.normal * 0.3) * (folded * look.fold_height)
        means_out[g] = look.body_from_solid * (rider.mean + moved + outward * rider.fold)
        gradient += wp.outer(outward, rider.fold_slope)
    before = _squaring(wp.transpose(gradient))
    stretched = before * wp.transpose(gradient)
    after = _frame(stretched)
    bounded = wp.min(wp.max(_lengths(stretched), wp.vec3(LEAST_STRETCH)), wp.vec3(MOST_STRETCH))

    axes = rider.axes * wp.transpose(before) * wp.diag(bounded) * after * wp.transpose(look.body_from_solid)
    turn = _squaring(axes)
    # Turning its first axes among themselves leaves it as it was, and gives the next shape a head start.
    riders[g].axes = turn * rider.axes
    scales_out[g] = _lengths(turn * axes)
    rotation = wp.quat_from_matrix(wp.transpose(_frame(turn * axes)))
    rotations_out[g] = wp.vec4(rotation[3], rotation[0], rotation[1], rotation[2])

    normal = wp.normalize(wp.cw_div(before * rider.normal, bounded) * after)
    light = (
        _light(look, normal)
        / _light(look, rider.normal)
        * (1.0 - _CREVICE * folded * wp.max(0.4 - rider.fold, 0.0) / 1.4)
    )
    gain = wp.clamp(wp.pow(light, 1.0 / 2.2), 0.5, 1.35)
    gloss = _GLOSS * (_mirrored_sky(normal) - _mirrored_sky(rider.normal))
    colour = wp.vec3(0.5) + harmonics[g, 0] * DC_BASIS
    gloss *= wp.min(3.0 * wp.max(colour), 1.0)
    harmonics_out[g, 0] = (colour * gain + wp.vec3(gloss - 0.5)) / DC_BASIS
    for band in range(1, harmonics.shape[1]):
        harmonics_out[g, band] = wp.vec3()
    back = look.body_from_solid * wp.transpose(before) * after * wp.inverse(look.body_from_solid)
    for sample in range(look.directions.shape[0]):
        seen = _colour(harmonics, g, wp.normalize(back * look.directions[sample])) * gain
        for band in range(1, harmonics.shape[1]):
            harmonics_out[g, band] = harmonics_out[g, band] + seen * look.from_samples[band - 1, sample]
