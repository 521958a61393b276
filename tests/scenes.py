"""A small scene built in code: a road, a parked car, a moving van and a short-lived pedestrian."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.cameras import Exposure
from real2sim.scene.gaussians import Gaussians, harmonics_from_colours
from real2sim.scene.lenses import Lens
from real2sim.scene.model import Actor, Mesh, Scene, Vehicle
from real2sim.scene.poses import Trajectory, rigid
from real2sim.scene.rigs import RigCamera, RigLidar
from real2sim.scene.shadows import Sunlight, cast_shadow
from real2sim.scene.snapshot import Sky
from real2sim.scene.vehicles.bodywork import USUAL, Style
from real2sim.scene.vehicles.parts import Part

FRAME_TIMES = np.arange(11) * 0.103
FRAME_NUMBERS = tuple(range(20, 31))
LENS = Lens(161, 91, 120.0, 118.0, 83.25, 41.5)
EGO_FROM_CAMERA = rigid(Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), (0.0, 0.0, 1.6))
VAN_SPEED = 5.0
SUN = Sunlight((0.0, -(0.5**0.5), 0.5**0.5), 0.4)


def blobs(means, colour, scale=0.1, opacity=0.95):
    """Round Gaussians of one colour."""
    means = np.asarray(means, np.float32).reshape(-1, 3)
    count = len(means)
    return Gaussians(
        means,
        np.full((count, 3), scale, np.float32),
        np.tile(np.float32([1, 0, 0, 0]), (count, 1)),
        np.full(count, opacity, np.float32),
        harmonics_from_colours(np.tile(colour, (count, 1))),
    )


def random_gaussians(count, degree=1, waves=0, seed=0):
    random = np.random.default_rng(seed)
    return Gaussians(
        random.normal(size=(count, 3)).astype(np.float32),
        random.uniform(0.02, 0.3, (count, 3)).astype(np.float32),
        Rotation.random(count, random).as_quat(scalar_first=True).astype(np.float32),
        random.uniform(0.1, 1, count).astype(np.float32),
        random.normal(0, 0.4, (count, (degree + 1) ** 2, 3)).astype(np.float32),
        random.normal(0, 0.1, (count, waves, 3)).astype(np.float32) if waves else None,
    )


def box_shell(size, colour, spacing=0.2):
    """Gaussians over the faces of a box that stands on the origin."""
    lines = [np.linspace(-side / 2, side / 2, max(2, round(side / spacing) + 1)) for side in size]
    points = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 3)
    on_a_face = np.isclose(np.abs(points), np.divide(size, 2)).any(axis=1)
    return blobs(points[on_a_face] + (0, 0, size[2] / 2), colour, 0.55 * spacing)


def straight_path(start, speed=0.0, heading=0.0, times=FRAME_TIMES):
    """From `start` at `times[0]`, along `heading` degrees at `speed` m/s."""
    turn = Rotation.from_euler("z", heading, degrees=True)
    return Trajectory(times, rigid(turn, start + np.outer(times - times[0], turn.apply((speed, 0, 0)))))


def box_actor(label, track_id, size, trajectory, colour=(0.9, 0.1, 0.1)):
    return Actor(label, track_id, size, trajectory, box_shell(size, colour))


def road_of(height, length=40, width=16):
    """`height` takes x and y."""
    road = flat_road(length, width)
    x, y, _ = road.vertices.T
    return Mesh(np.column_stack([x, y, height(x, y)]), road.triangles)


def flat_road(length=40, width=16):
    """A grid of metre squares at z = 0, from x = -5."""
    x, y = np.meshgrid(np.arange(length + 1) - 5.0, np.arange(width + 1) - width / 2, indexing="ij")
    corner = (np.arange(length)[:, None] * (width + 1) + np.arange(width)).reshape(-1, 1)
    triangles = corner + np.array([0, width + 1, width + 2, 0, width + 2, 1])
    return Mesh(np.stack([x, y, 0 * x], axis=-1).reshape(-1, 3), triangles.reshape(-1, 3))


def small_scene(actors=None):
    """The ego drives along +x. Unless `actors` replaces them: red van_0, blue car_1, green pedestrian_2."""
    if actors is None:
        walk = straight_path((8, 3, 0), 1.0, -90, FRAME_TIMES[3:7])
        actors = (
            box_actor("van", "0", (4.4, 1.8, 2.0), straight_path((10, 0, 0), VAN_SPEED)),
            box_actor("car", "1", (4.0, 1.8, 1.4), straight_path((14, -4, 0), 0.0, 30), (0.1, 0.2, 0.9)),
            box_actor("pedestrian", "2", (0.6, 0.6, 1.8), walk, (0.1, 0.8, 0.2)),
        )
    road = flat_road()
    ground = blobs(road.vertices, (0.35, 0.35, 0.35))
    ground.scales[:] = (0.7, 0.7, 0.01)
    sky = np.linspace((0.3, 0.5, 0.9), (0.9, 0.9, 0.9), 16, dtype=np.float32)[:, None].repeat(32, axis=1)
    exposures = (Exposure(),) * len(FRAME_TIMES)
    right = rigid(translation=(0, -0.5, 0)) @ EGO_FROM_CAMERA
    return Scene(
        background=ground,
        sky=Sky(sky),
        road=road,
        actors=tuple(actors),
        ego=straight_path((0, 0, 0), 3.0),
        cameras=(
            RigCamera("front", LENS, EGO_FROM_CAMERA, exposures),
            RigCamera("right", LENS, right, exposures),
        ),
        lidars=(RigLidar("roof", rigid(translation=(0, 0, 1.9))),),
        frame_numbers=FRAME_NUMBERS,
        held_out_frames=(23, 27),
    )


def scene_with_a_vehicle():
    """Red van_0 alone, in the sun. Its green changed as it drove, and it is observed only at the back."""
    scene = small_scene()
    van, body = scene.actors[0], USUAL[Style.VAN].resized(*scene.actors[0].size)
    waves = np.zeros((len(van.gaussians), 2, 3), np.float32)
    waves[:, :, 1] = 0.8
    sources = np.digitize(van.gaussians.means[:, 0], (-0.7, 0.7)).astype(np.uint8) + 1
    gaussians = replace(van.gaussians, colour_waves=waves, provenance=sources)
    corners = np.array([(1, 0, 0), (-1, 1, 0), (-1, -1, 0), (0, 0, 1)], float)
    mesh = Mesh(corners, np.array([(0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)]))
    shadow = cast_shadow(gaussians.means, Sunlight())
    vehicle = Vehicle(body, mesh, {Part.PAINT: np.arange(1, 4), Part.UNDERSIDE: np.arange(1)}, SUN.shade)
    return replace(
        scene, actors=(replace(van, gaussians=gaussians, vehicle=vehicle, shadows={0.0: shadow}),), sun=SUN
    )
