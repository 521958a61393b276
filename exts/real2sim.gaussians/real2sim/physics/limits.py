"""What a simulation refuses, before any time is spent on it."""

import logging
import math

import numpy as np

from real2sim.physics.dynamics.state import TICK
from real2sim.physics.mpm.layout import matter_of, wave_speed
from real2sim.physics.solid import lattice_shape
from real2sim.physics.solver import substeps_per_tick
from real2sim.scene.materials import BOX_FILL, AnyMaterial, Material, MaterialType, Size
from real2sim.stage.colliders import unsupported_physics
from real2sim.stage.read import SceneStage
from real2sim.support.errors import InputError

MAX_PARTICLES = 2_000_000
"""In one actor."""
MAX_SUBSTEPS = 2_000
"""In a tick of 5 ms. A sedan takes 15, and solid steel 300."""
MAX_DURATION = 3600.0
MAX_SIZE = 50.0
"""Metres."""
MAX_SPEED = 150.0
"""m/s."""

_log = logging.getLogger(__name__)


def check_simulation(
    scene: SceneStage, *, start: float, duration: float, gravity: float, cell: float
) -> None:
    """Every actor is checked, since any of them may be hit."""
    for name, value, low, high, unit in (
        ("start", start, 0.0, scene.duration + 1e-6, "s, where the scene ends"),
        ("duration", duration, TICK, MAX_DURATION, "s"),
        ("gravity", gravity, 0.0, 1000.0, "m/s², and acts downward"),
        ("cell", cell, 0.001, 2.0, "m"),
    ):
        if not low <= value <= high:
            raise InputError(f"{scene.source}: {name} {value:g} must be from {low:g} to {high:.4g} {unit}")
    for remark in unsupported_physics(scene.stage):
        _log.warning("%s: %s", scene.source, remark)
    for actor in scene.actors:
        where = f"{scene.source}: actor {actor.name}"
        if not all(0 < side < math.inf for side in actor.size):
            raise InputError(f"{where} has the size {actor.size}, which no solid can fill")
        speed = float(np.linalg.norm(actor.velocity(start)))
        check_body(where, actor.size_in_world(start), actor.material(), speed, cell)


def check_body(where: str, size: Size, material: AnyMaterial, speed: float, cell: float) -> None:
    if max(size) > MAX_SIZE:
        raise InputError(f"{where} measures {max(size):,.0f} m, and the limit is {MAX_SIZE:g}")
    if (particles := lattice_shape(np.array(size), cell).prod()) > MAX_PARTICLES:
        raise InputError(
            f"{where} needs {particles:,.0f} particles at a cell of {cell:g} m, and the limit is "
            f"{MAX_PARTICLES:,}; use a larger cell"
        )
    if speed > MAX_SPEED:
        raise InputError(f"{where} moves at {speed:,.0f} m/s, and the limit is {MAX_SPEED:g}")
    if (substeps := substeps_per_tick(waves := _waves(material, size), cell)) > MAX_SUBSTEPS:
        raise InputError(
            f"{where} needs {substeps:,} substeps in each {1000 * TICK:g} ms for its waves of "
            f"{waves:,.0f} m/s, and the limit is {MAX_SUBSTEPS:,}; "
            "lower its Young's modulus or Poisson's ratio, or raise its mass"
        )


def _waves(material: AnyMaterial, size: Size) -> float:
    """About the m/s of its fastest, with the density that its mass gives it."""
    if material.name == MaterialType.RIGID or not all(size):
        return 0.0
    parts = [material] if isinstance(material, Material) else list(material.zones.values())
    lightness = max(part.density for part in parts) * BOX_FILL * math.prod(size) / material.nominal_mass(size)
    return max(wave_speed(matter_of(part)) for part in parts) * math.sqrt(lightness)
