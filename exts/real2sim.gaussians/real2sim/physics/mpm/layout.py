"""How particles lie in memory: in blocks of 16, each block a row of 16 floats for every field.

That fills a CPU's vectors, and lets neighbouring GPU threads read neighbouring addresses. A body's particles
are measured from its centre of mass, along axes that stay as they are for as long as it deforms.
"""

import math

import numpy as np

from real2sim.compute.native import LANES
from real2sim.scene.materials import Material, MaterialType
from real2sim.support.arrays import Array

POSITION, VELOCITY, GRADIENT, STRAIN, DEFORMATION, VOLUME, STATE_FIELDS = 0, 3, 6, 15, 21, 30, 31
"""What changes. The velocity's gradient (APIC's C) and the deformation F run row by row. The strain is the
elastic left Cauchy-Green tensor less I, as xx, yy, zz, xy, xz, yz. The volume is over the first volume."""

MASS, REST_VOLUME, SHEAR, LAME, STRENGTH, HARDENING, MATTER_FIELDS = range(7)
"""What does not. The strength is the greatest norm of stress: Pa for foam, deviatoric Pa for metal, and per
Pa of pressure for sand."""

KEEP, PUSH, SWIRL, DRIFT, DRIVE_FIELDS = 0, 1, 4, 7, 10
"""What acts on a body as a whole: each particle's velocity becomes keep * v + push + cross(swirl, x). The
drift is the velocity of the centre of mass, with which the grid moves."""

JELLY, METAL, FOAM, SAND = range(4)
LAWS = {
    MaterialType.RIGID: JELLY,
    MaterialType.JELLY: JELLY,
    MaterialType.METAL: METAL,
    MaterialType.FOAM: FOAM,
    MaterialType.SAND: SAND,
}
LEAST_VOLUME = 0.05
LOOSEST_SAND = 1.2
"""The most room that scattered sand remembers having gained, which it gives up before it bears load."""


def to_blocks(rows: Array) -> Array:
    """[blocks, fields, 16] from [fields, P]. The last particle is repeated to fill the last block."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % LANES)), mode="edge")
    return np.ascontiguousarray(padded.reshape(len(rows), -1, LANES).swapaxes(0, 1), np.float32)


def from_blocks(blocks: Array, first: int, fields: int, count: int) -> Array:
    """A copy [fields, count], from the field `first` on."""
    return blocks[:, first : first + fields].swapaxes(0, 1).copy().reshape(fields, -1)[:, :count]


def matter_blocks(matter: Array) -> Array:
    """As `to_blocks`. The particles that fill the last block weigh nothing, and bear nothing."""
    blocks = to_blocks(matter)
    blocks[-1, [MASS, REST_VOLUME], (matter.shape[1] - 1) % LANES + 1 :] = 0
    return blocks


def unstressed(positions: Array, deformations: Array, velocity: Array, spin: Array) -> Array:
    """Blocks of particles that move as one body, from `positions` [3, P] and `deformations` [3, 3, P]."""
    rows, swirl = np.zeros((STATE_FIELDS, positions.shape[1]), np.float32), np.cross(np.eye(3), spin)
    (a, b, c), (d, e, f), (g, h, i) = deformations
    rows[POSITION:VELOCITY] = positions
    rows[VELOCITY:GRADIENT] = velocity[:, None] + swirl @ positions
    rows[GRADIENT:STRAIN] = swirl.reshape(9, 1)
    rows[DEFORMATION:VOLUME] = deformations.reshape(9, -1)
    rows[VOLUME] = np.maximum(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g), LEAST_VOLUME)
    return to_blocks(rows)


def matter_of(material: Material) -> Array:
    """[MATTER_FIELDS] for a cubic metre of it."""
    ratio, sine = material.poissons_ratio, math.sin(math.radians(material.friction_angle))
    shear = material.youngs_modulus / (2 * (1 + ratio))
    strength = {
        # The Drucker-Prager cone through Mohr-Coulomb's triaxial compression.
        MaterialType.SAND: math.sqrt(2 / 3) * 6 * sine / (3 - sine),
        MaterialType.METAL: math.sqrt(2 / 3) * material.yield_stress,
    }.get(material.kind, material.yield_stress)
    return np.array(
        [material.density, 1, shear, 2 * shear * ratio / (1 - 2 * ratio), strength, material.hardening]
    )


def wave_speed(matter: Array) -> float:
    """m/s, of the fastest wave in `matter` [MATTER_FIELDS, ...]."""
    stiffness = np.maximum(matter[LAME], 0) + 2 * matter[SHEAR]
    return float(np.sqrt(np.max(stiffness * matter[REST_VOLUME] / matter[MASS])))
