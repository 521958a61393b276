"""What the kernels know of bodies. Vectors are along the world's axes, unless they are said not to be."""

import warp as wp

TICK = 0.005
"""Seconds. Motion is recorded, and deforming bodies are measured, this often."""
RIGID_SUBSTEPS = 4
"""In a tick, at least."""
MOST_TICKS = 10
"""That bodies which touch nothing go in one launch."""
SLEEP_TIME = 0.4
"""Seconds for which a body must have been still before it is left out."""

TILE_CELLS, TILE_WRAP = 32, 8
"""The ground is square tiles of heights. A body's table of those around it wraps after so many."""
GROUND, OBSTACLE, BODY = range(3)
"""What a patch can touch, one of each at a time."""
NOTED_TOUCHES = 8
BUCKETS = 4096
"""Of the hash table in which patches find one another."""


@wp.struct
class Pose:
    position: wp.vec3d
    """Of the centre of mass. All else is measured from there, so single precision holds anywhere."""
    turn: wp.quat
    """From the solid's axes to the world's."""
    velocity: wp.vec3
    spin: wp.vec3


@wp.struct
class Body:
    pose: Pose
    angular_momentum: wp.vec3
    frame: wp.mat33
    """From its particles' axes to the world's. It is `pose.turn` while the body is rigid."""
    mass: float
    inverse_inertia: wp.mat33
    """Along the solid's axes."""
    middle: wp.vec3
    half_size: wp.vec3
    """With `middle`, a box around it along the solid's axes."""
    friction: float
    lift: float
    """Metres by which the ground is raised for it."""
    soft: int
    """Whether its particles move on their own."""
    granular: int
    guided: int
    """Whether it keeps its velocity, off the ground, until something touches it."""
    damping: float
    """1/s at which its particles' motion fades toward the rigid one."""
    unrest: float
    """m/s: the most that any of them differs from that."""
    still: float
    """Seconds for which it has hardly moved."""
    first_patch: int
    patch_count: int
    point_count: int
    """Its patches, and after them the grains that stand in for its inside while it deforms."""
    wheeled: int
    grip: float
    ride_rate: float
    """rad/s at which it bounces on its springs."""
    ride_damping: float
    steering: float
    """Radians to the left."""
    throttle: float
    """m/s² that the engine asks of the tyres."""
    brake: float
    """m/s² that the brakes ask of them. More than the road gives locks the wheels."""


@wp.struct
class Wheel:
    """Front left, front right, rear left, rear right."""

    foot: wp.vec3
    """The bottom of the tyre when the vehicle stands, along the solid's axes."""
    mass: float
    """kg that it carries then."""
    deflection: wp.vec3
    """Metres by which the tread is dragged along the road."""


@wp.struct
class Patch:
    """A small flat piece of a body's true surface, as it was before any dent."""

    particle: int
    offset: wp.vec3
    normal: wp.vec3
    """Zero for a grain, which can be touched from any side."""
    radius: float


@wp.struct
class Spot:
    """Where a patch is now."""

    body: int
    arm: wp.vec3
    normal: wp.vec3
    velocity: wp.vec3
    place: wp.vec3
    """From `Clock.origin`."""
    next_in_bucket: int


@wp.struct
class Spring:
    """What a contact remembers, in newtons. Stiffness may then change without a jolt."""

    force: float
    grip: wp.vec3
    normal: wp.vec3


@wp.struct
class End:
    body: int
    """-1 for the ground or an obstacle."""
    particle: int
    arm: wp.vec3


@wp.struct
class Contact:
    pushed: End
    """Along the normal."""
    other: End
    spring: int
    normal: wp.vec3
    depth: float
    """Metres of overlap, or below zero of gap."""
    friction: float
    snag: wp.vec3
    """Zero, or a direction in which it dents the two bodies, but moves neither as a whole."""
    culprit: int
    """What to report: 0 for the ground, a body's number plus 1, or an obstacle's negated, less 1."""
    carried: wp.vec3
    """The velocity of an obstacle that moves."""
    velocity: wp.vec3
    """Of `pushed`, past the other."""
    closing: float
    """m/s: that part of its approach which the contact should stop."""
    pressing: int
    age: int
    """In substeps."""


@wp.struct
class Outlook:
    clear_time: float
    """Seconds within which its panels touch nothing."""
    closing: float
    """m/s at which it may be meeting another body or an obstacle."""
    near_ground: int
    near_obstacle: int


@wp.struct
class Facet:
    """One triangle of an obstacle."""

    obstacle: int
    friction: float
    closed: int
    """Whether its back is the inside of something."""


@wp.struct
class Clock:
    """What changes between launches."""

    dt: float
    ticks: int
    bodies: int
    close: int
    """How many bodies are touching, or about to."""
    lookahead: float
    """Seconds until contacts are next looked for."""
    origin: wp.vec3d
    """Some place near those bodies."""


@wp.struct
class Scene:
    """Each kernel is launched with `threads`, and loops over its work in strides of that."""

    threads: int
    gravity: float
    cell: float
    ground_spacing: float
    road_friction: float
    clock: wp.array[Clock]
    bodies: wp.array[Body]
    wheels: wp.array2d[Wheel]
    outlooks: wp.array[Outlook]
    history: wp.array2d[Pose]
    drives: wp.array2d[float]
    impulses: wp.array2d[wp.vec3]
    """From contacts, in this substep: linear and angular; the same that snags take back; and the ground's."""
    blows: wp.array2d[float]
    """The hardest blow foreseen, in m/s; and the sum of its contacts' impulses in this tick."""
    touches: wp.array2d[int]
    sharers: wp.array[int]
    """How many contacts press on each rigid body."""
    particle_sharers: wp.array[int]
    state: wp.array[float]
    matter: wp.array[float]
    patches: wp.array[Patch]
    spots: wp.array[Spot]
    exposed: wp.array[int]
    """Whether each is near another body's box, during a search."""
    springs: wp.array[Spring]
    close: wp.array[int]
    buckets: wp.array[int]
    contacts: wp.array[Contact]
    contact_count: wp.array[int]
    tiles: wp.array3d[float]
    tiles_around: wp.array3d[int]
    obstacles: wp.uint64
    """A `wp.Mesh`, or 0."""
    obstacle_origin: wp.vec3d
    obstacle_speed: float
    """Of their fastest corner."""
    facets: wp.array[Facet]


@wp.func
def asleep(body: Body) -> bool:
    return body.still >= SLEEP_TIME


@wp.func
def at_most(vector: wp.vec3, length: float) -> wp.vec3:
    return vector * wp.min(length / wp.max(wp.length(vector), 1e-12), 1.0)


@wp.func
def spun_by(body: Body, moment: wp.vec3) -> wp.vec3:
    """The change of spin from an angular impulse."""
    return wp.quat_rotate(body.pose.turn, body.inverse_inertia * wp.quat_rotate_inv(body.pose.turn, moment))


@wp.func
def over_ground(scene: Scene, b: int, arm: wp.vec3) -> wp.vec4:
    """The ground's normal under a point of body `b`, and how far along it the point stands."""
    point = scene.bodies[b].pose.position + wp.vec3d(arm)
    cells = point * wp.float64(1.0 / scene.ground_spacing)
    i, j = int(wp.floor(cells[0])), int(wp.floor(cells[1]))
    u, v = float(cells[0] - wp.float64(i)), float(cells[1] - wp.float64(j))
    tile = scene.tiles_around[b, (i >> 5) & (TILE_WRAP - 1), (j >> 5) & (TILE_WRAP - 1)]
    i, j = i & (TILE_CELLS - 1), j & (TILE_CELLS - 1)
    corner = scene.tiles[tile, i, j]
    along_x, along_y = scene.tiles[tile, i + 1, j] - corner, scene.tiles[tile, i, j + 1] - corner
    twist = scene.tiles[tile, i + 1, j + 1] - corner - along_x - along_y
    normal = wp.normalize(wp.vec3(-along_x - twist * v, -along_y - twist * u, scene.ground_spacing))
    rise = (
        float(point[2] - wp.float64(corner)) - scene.bodies[b].lift - along_x * u - (along_y + twist * u) * v
    )
    return wp.vec4(normal[0], normal[1], normal[2], rise * normal[2])


@wp.func
def normal_of(plane: wp.vec4) -> wp.vec3:
    return wp.vec3(plane[0], plane[1], plane[2])


@wp.func
def among_obstacles(scene: Scene, b: int, arm: wp.vec3) -> wp.vec3:
    """A point of body `b`, in their mesh's frame."""
    return wp.vec3(scene.bodies[b].pose.position - scene.obstacle_origin) + arm
