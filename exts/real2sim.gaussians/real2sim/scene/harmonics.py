"""The functions of direction that a Gaussian's `harmonics` are the coefficients of."""

import math

import numpy as np
from scipy.special import lpmv

from real2sim.support.arrays import Array


def harmonic_basis(directions: Array, degree: int) -> Array:
    """[N, K] real spherical harmonics at unit `directions` [N, 3], in the order and signs of 3DGS."""
    x, y, z = directions.T
    columns = []
    for band in range(degree + 1):
        for order in range(-band, band + 1):
            m = abs(order)
            weight = (2 * band + 1) / (4 * math.pi) * math.factorial(band - m) / math.factorial(band + m)
            around = (np.sin if order < 0 else np.cos)(m * np.arctan2(y, x))
            columns.append(math.sqrt(2 * weight if m else weight) * lpmv(m, band, z) * around)
    return np.column_stack(columns)
