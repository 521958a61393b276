"""How each material answers to strain, in the Warp language.

All four are compressible neo-Hookean solids, written in the elastic left Cauchy-Green tensor b = Fe Feᵀ:

    Kirchhoff stress = mu (b - I) + lambda ln(det Fe) I

Plastic flow shrinks b toward a multiple of I, so no step needs a singular value or polar decomposition.
A strain here is b - I, which keeps its digits in a stiff material.
"""

import warp as wp

from real2sim.physics.mpm.layout import (
    FOAM,
    HARDENING,
    JELLY,
    LAME,
    LEAST_VOLUME,
    LOOSEST_SAND,
    METAL,
    SAND,
    SHEAR,
    STRENGTH,
)
from real2sim.physics.mpm.particles import matter_at


@wp.func
def _norm(tensor: wp.mat33) -> float:
    return wp.sqrt(wp.ddot(tensor, tensor) + 1e-24)


@wp.func
def _squared_volume(strain: wp.mat33) -> float:
    return wp.max(wp.determinant(strain + wp.identity(3, float)), 1e-4)


@wp.func
def elastic_stress(matter: wp.array[float], p: int, strain: wp.mat33) -> wp.mat33:
    lame = matter[matter_at(p, LAME)]
    tension = 0.5 * lame * wp.log(_squared_volume(strain))
    if lame < 0.0:
        # A negative Poisson's ratio would otherwise let a crushed part pull itself down to nothing.
        tension = wp.clamp(tension, 0.3 * lame, -0.3 * lame)
    return strain * matter[matter_at(p, SHEAR)] + wp.identity(3, float) * tension


@wp.func
def limit_volume(law: int, volume: float) -> float:
    """What a particle remembers of `volume`, its volume over its first volume."""
    if law == SAND:
        return wp.clamp(volume, LEAST_VOLUME, LOOSEST_SAND)
    return wp.max(volume, LEAST_VOLUME)


@wp.func
def _crush(matter: wp.array[float], p: int, strain: wp.mat33, volume: float) -> wp.mat33:
    hardening = wp.exp(-matter[matter_at(p, HARDENING)] * wp.log(wp.min(volume, 1.0)))
    limit = matter[matter_at(p, STRENGTH)] * hardening
    return strain * (limit / wp.max(_norm(elastic_stress(matter, p, strain)), limit))


@wp.func
def _slide(law: int, matter: wp.array[float], p: int, strain: wp.mat33, volume: float) -> wp.mat33:
    """Metal and sand flow at constant volume, so all of their change in volume is elastic."""
    identity, stiffness = wp.identity(3, float), matter[matter_at(p, SHEAR)]
    limit = matter[matter_at(p, STRENGTH)]
    if law == SAND:
        if volume >= 1.0:
            return wp.mat33()
        limit = limit * (matter[matter_at(p, LAME)] + stiffness * 2.0 / 3.0) * (1.0 - volume)
    distortion = strain - identity * (wp.trace(strain) / 3.0)
    shear = stiffness * _norm(distortion)
    if shear <= limit and law == METAL:
        return strain
    relieved = strain - distortion * (1.0 - wp.clamp(limit / shear, 0.0, 1.0))
    scale = wp.cbrt(volume * volume / _squared_volume(relieved))
    return relieved * scale + identity * (scale - 1.0)


@wp.func
def flow(law: int, matter: wp.array[float], p: int, strain: wp.mat33, volume: float) -> wp.mat33:
    """What remains of the trial `strain` once the material has yielded."""
    if law == JELLY:
        return strain
    if law == FOAM:
        return _crush(matter, p, strain, volume)
    return _slide(law, matter, p, strain, volume)
