"""A walking figure, made of rigid limbs that swing."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array
from real2sim.synthetic.actors import Part
from real2sim.synthetic.materials import Colour, Label, Material
from real2sim.synthetic.meshes import MeshBuilder, TexturedMesh, ball_grid, lathe_grid

SIZE = (0.9, 0.6, 1.77)
"""Of the box that holds a full stride."""
SPEED = 1.2
"""Metres per second."""

STRIDES_PER_SECOND = 0.92
_THIGH, _SHIN = 0.44, 0.48
_COATS = ((204, 62, 48), (226, 170, 48), (44, 110, 170))
_SKINS = ((228, 180, 150), (176, 122, 88), (112, 76, 56))
_TROUSERS, _DARK = (52, 64, 92), (48, 36, 30)


def build_pedestrian(rng: np.random.Generator) -> tuple[Part, ...]:
    coat, skin = _COATS[rng.integers(len(_COATS))], _SKINS[rng.integers(len(_SKINS))]
    torso = lathe_grid([(0.01, 0.82), (0.19, 0.84), (0.17, 1.1), (0.2, 1.36), (0.17, 1.46), (0.05, 1.52)])
    body = _mesh(
        (torso * (0.68, 1, 1), coat),
        (lathe_grid([(0.05, 1.48), (0.045, 1.6)]), skin),
        (_ball((0.095, 0.08, 0.115), (0.015, 0, 1.64)), skin),
        (_ball((0.1, 0.088, 0.1), (-0.01, 0, 1.67)), _DARK),
        (_ball((0.09, 0.14, 0.2), (-0.17, 0, 1.24)), (96, 88, 70)),
    )
    arm = _mesh(
        (lathe_grid([(0.035, -0.55), (0.048, -0.28), (0.058, -0.03), (0.01, 0.04)]), coat),
        (_ball((0.04, 0.028, 0.06), (0, 0, -0.59)), skin),
    )
    thigh = _mesh(
        (lathe_grid([(0.02, -_THIGH - 0.05), (0.062, -_THIGH), (0.08, -0.1), (0.06, 0.0)]), _TROUSERS)
    )
    shin = _mesh(
        (lathe_grid([(0.045, 0.06 - _SHIN), (0.06, -0.14), (0.06, 0.0)]), _TROUSERS),
        (_ball((0.13, 0.05, 0.045), (0.05, 0, 0.045 - _SHIN)), _DARK),
    )
    limbs = ((arm, _arm), (thigh, _thigh), (shin, _shin))
    return Part(body), *(Part(mesh, partial(joint, side)) for mesh, joint in limbs for side in (-1, 1))


def _ball(radii: tuple[float, float, float], centre: tuple[float, float, float]) -> Array:
    return np.add(ball_grid(radii), centre)


def _mesh(*shapes: tuple[Array, Colour]) -> TexturedMesh:
    builder = MeshBuilder()
    for grid, colour in shapes:
        builder.smooth(grid, Material(Label.PEDESTRIAN, colour), 0.85)
    return builder.finish()


def _phase(side: int, time: float) -> float:
    return 2 * np.pi * STRIDES_PER_SECOND * time + side * np.pi / 2


def _hinge(position: tuple[float, float, float], swing: float) -> Array:
    """A joint at `position` whose limb has swung forward by `swing` radians."""
    return rigid(Rotation.from_euler("y", -swing), position)


def _arm(side: int, time: float) -> Array:
    return _hinge((0, side * 0.215, 1.42), -0.35 * np.sin(_phase(side, time)))


def _thigh(side: int, time: float) -> Array:
    return _hinge((0, side * 0.09, _THIGH + _SHIN), 0.3 * np.sin(_phase(side, time)))


def _shin(side: int, time: float) -> Array:
    """The knee bends while the leg swings forward."""
    return _thigh(side, time) @ _hinge((0, 0, -_THIGH), -0.75 * max(0.0, np.cos(_phase(side, time))) ** 2)
