"""The scene of a barrier test: a marked floor, two cameras, and a vehicle that stands ready."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.reconstruct.vehicles.livery import Livery, sheen
from real2sim.reconstruct.vehicles.skin import Patches, Skin, Tiles
from real2sim.scene.cameras import Exposure
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.scene.lenses import Lens
from real2sim.scene.model import Actor, Mesh, Scene, Vehicle
from real2sim.scene.poses import Trajectory, looking_at
from real2sim.scene.rigs import RigCamera
from real2sim.scene.shadows import Sunlight
from real2sim.scene.snapshot import Sky
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.mesh import body_mesh
from real2sim.scene.vehicles.parts import Part
from real2sim.stage.actors import StageActor

_SUN = Sunlight((-0.3, -0.5, 0.66**0.5), 0.3)
_PAINT = (0.6, 0.27, 0.06)
_STEP = 0.035
_FLOOR_REACH, _FLOOR_STEP = 14.0, 0.125
_STANDING = Trajectory(np.zeros(1), np.eye(4)[None])


def painted_vehicle(body: Bodywork) -> Actor:
    skin = Skin.of(body, _STEP)
    livery = Livery.of(skin, np.zeros_like(skin.points), np.zeros(len(skin.points)), _SUN)
    livery.materials[[Part.PAINT, Part.BUMPERS, Part.LOAD]] = _PAINT
    colours = replace(livery, most_light=np.inf).on(skin, _SUN)
    # Large tiles could not fold.
    tiles = Tiles(skin, np.zeros(len(colours), int), np.zeros(len(colours), int))
    means, scales, rotations, normals = tiles.discs()
    patches = Patches(means, normals, tiles.areas, tiles.mean(skin.parts))
    columns = (
        means,
        scales,
        rotations,
        np.full(len(means), 0.98),
        sheen(tiles.mean(colours), normals, patches.parts, 1),
    )
    gaussians = Gaussians(*(np.asarray(column, np.float32) for column in columns))
    return Actor("vehicle", "0", body.size, _STANDING, gaussians, Vehicle(body, *body_mesh(body), _SUN.shade))


def borrowed_vehicle(actor: StageActor, gaussians: Gaussians) -> Actor:
    """With its label, size and bodywork, and none of its motion."""
    body = actor.bodywork()
    vehicle = Vehicle(body, *body_mesh(body), _SUN.shade) if body else None
    return Actor(actor.label, "0", actor.size, _STANDING, replace(gaussians, colour_waves=None), vehicle)


def crash_hall(vehicle: Actor, barrier: float, seconds: float) -> Scene:
    """The vehicle faces along x, and the cameras watch the place `barrier` metres that way."""
    length, _, height = vehicle.size
    middle, lens = (
        np.array([barrier - 0.35 * length, 0, 0.4 * height]),
        Lens(960, 540, 1000.0, 1000.0, 480.0, 270.0),
    )
    times = np.linspace(0, seconds, round(seconds * 30) + 1)
    cameras = tuple(
        RigCamera(name, lens, looking_at(middle, turn, 1.65 * length), (Exposure(),) * len(times))
        for name, turn in zip(
            ("side", "above"), Rotation.from_euler("ZY", [(90, 4), (70, 35)], degrees=True), strict=True
        )
    )
    corners = 10 * _FLOOR_REACH * np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    sky = (
        np.linspace((0.55, 0.64, 0.78), (0.62, 0.62, 0.62), 8, dtype=np.float32)
        .repeat(8, axis=0)
        .reshape(8, 8, 3)
    )
    return Scene(
        background=_floor(barrier),
        sky=Sky(sky),
        road=Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)])),
        actors=(vehicle,),
        ego=Trajectory(times, np.repeat(np.eye(4)[None], len(times), axis=0)),
        cameras=cameras,
        lidars=(),
        frame_numbers=tuple(range(len(times))),
        sun=_SUN,
    )


def _floor(barrier: float) -> Gaussians:
    """Squares of a metre."""
    line = np.arange(-_FLOOR_REACH, _FLOOR_REACH, _FLOOR_STEP) + _FLOOR_STEP / 2
    x, y = (each.ravel() for each in np.meshgrid(line, line))
    grey = 0.56 + 0.05 * ((np.floor(x) + np.floor(y)) % 2)
    columns = (
        np.column_stack([x + barrier, y, 0 * x]),
        np.tile((0.6 * _FLOOR_STEP, 0.6 * _FLOOR_STEP, 1e-3), (len(x), 1)),
        np.tile((1, 0, 0, 0), (len(x), 1)),
        np.ones(len(x)),
        harmonics_from_colours(np.outer(grey, (1, 1, 1))),
    )
    return Gaussians(*(np.asarray(column, np.float32) for column in columns))
