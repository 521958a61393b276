"""A reconstructed scene: what reconstruction makes and the stage stores."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from real2sim.scene.gaussians import Gaussians
from real2sim.scene.poses import Trajectory
from real2sim.scene.rigs import RigCamera, RigLidar
from real2sim.scene.shadows import Sunlight
from real2sim.scene.snapshot import Sky
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.parts import Part
from real2sim.support.arrays import Array

BOX_CORNERS = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0.0, 1.0))))
"""[8, 3] of an actor's box in its own frame, as shares of its size, from the lowest to the highest."""


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array
    """[V, 3] metres."""
    triangles: Array
    """[F, 3] indices, anticlockwise from outside."""


@dataclass(frozen=True, eq=False)
class Collider:
    """Something that stops bodies, and never gives way."""

    path: str
    mesh: Mesh
    """In the world."""
    friction: float
    closed: bool
    """Whether it has an inside, from which bodies are pushed out."""
    velocities: Array | float = 0.0
    """[V, 3] m/s, of its vertices."""


@dataclass(frozen=True, eq=False)
class Vehicle:
    """What an actor has beside its Gaussians, if it was fitted with a bodywork."""

    body: Bodywork
    mesh: Mesh
    parts: dict[Part, Array]
    """The indices of each part's triangles."""
    shade: float
    """The `Sunlight.shade` that it casts."""


@dataclass(frozen=True, eq=False)
class Actor:
    """A tracked object. Its frame has x forward, y left, and its origin on the ground under its centre."""

    label: str
    """Its class, in lower case: car, van, truck, cyclist, pedestrian and so on."""
    track_id: str
    size: tuple[float, float, float]
    """Length, width and height of its box, in metres."""
    trajectory: Trajectory
    """One pose for each frame that it was tracked in. Its colour phase runs from the first to the last."""
    gaussians: Gaussians
    vehicle: Vehicle | None = None
    shadows: dict[float, Gaussians] = field(default_factory=dict)
    """What it did to the road as it was recorded, by time, in its own frame. They differ either in opacity
    or, if it bends, in their means."""
    bent: dict[float, Array] = field(default_factory=dict)
    """The means [N, 3] of its Gaussians by time, if it is not rigid."""


@dataclass(frozen=True, eq=False)
class Scene:
    background: Gaussians
    sky: Sky
    road: Mesh
    actors: tuple[Actor, ...]
    ego: Trajectory
    """One pose for each frame. Its times are the frames' times, and start at 0."""
    cameras: tuple[RigCamera, ...]
    lidars: tuple[RigLidar, ...]
    frame_numbers: tuple[int, ...]
    """Each frame's index in the log."""
    held_out_frames: tuple[int, ...] = ()
    """The frame numbers whose images and sweeps reconstruction never read."""
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Where the world's origin lies in the log's map coordinates, in metres."""
    sun: Sunlight = field(default_factory=Sunlight)
    pixel_angles: tuple[float, float] = (0.0, 0.0)
    """See `Placed.pixel_angles`."""
    fine_ego: Trajectory | None = None
    """`ego` with poses between and around the frames too, where the log has them."""
    unseen: Gaussians | None = None
    """Surfaces that the LiDAR met and no picture shows, as `unseen_surfaces` makes them."""
