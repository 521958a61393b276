"""Finds what each patch is about to touch. The answer holds while nothing moves more than `MOST_TRAVEL`.

Bodies share no grid nodes, so nothing passes between them until their true surfaces meet.
"""

import warp as wp

from real2sim.physics.dynamics.contact import yielding
from real2sim.physics.dynamics.state import (
    BODY,
    BUCKETS,
    GROUND,
    OBSTACLE,
    TICK,
    Contact,
    Scene,
    Spot,
    Spring,
    among_obstacles,
    at_most,
    normal_of,
    over_ground,
)
from real2sim.physics.mpm import layout
from real2sim.physics.mpm.particles import read_matrix, read_vector, velocity_beside

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

MOST_TRAVEL = 0.05
"""Metres."""

_FACING = -0.3
"""The cosine between two patches' normals below which they can push on each other."""
_UP = wp.vec3(0.0, 0.0, 1.0)
_UPRIGHT, _ABREAST = 0.9, 0.45
"""A cosine, and metres in height between two vehicles' tyres."""
_GRAIN_RADIUS = 0.4
"""Of a grain of sand, as a share of a patch's."""
_SLACK = 0.004
"""Metres of gap within which a contact is kept, however it moves."""
_JOLT = 2.0
"""m/s by which a patch may speed up before the next search."""


@wp.func
def _reach(scene: Scene) -> float:
    """Metres from a patch within which it finds another, or an obstacle."""
    return wp.max(0.7 * scene.cell, 2.0 * MOST_TRAVEL)


@wp.func
def _bucket(cell: wp.vec3i) -> int:
    return (cell[0] * 1103 + cell[1] * 53 + cell[2] * 421) & (BUCKETS - 1)


@wp.func
def _cell(scene: Scene, place: wp.vec3) -> wp.vec3i:
    cells = place / (2.0 * _reach(scene))
    return wp.vec3i(int(wp.floor(cells[0])), int(wp.floor(cells[1])), int(wp.floor(cells[2])))


@wp.func
def _near_fixed(scene: Scene, b: int) -> bool:
    """Whether it may touch the ground or an obstacle."""
    return scene.outlooks[b].near_ground + scene.outlooks[b].near_obstacle > 0


@wp.func
def _points_in_use(scene: Scene, b: int) -> int:
    inside_too = scene.bodies[b].soft != 0 and (scene.bodies[b].granular != 0 or _near_fixed(scene, b))
    return wp.where(inside_too, scene.bodies[b].point_count, scene.bodies[b].patch_count)


@wp.func
def _expose(scene: Scene, b: int, o: int, thread: int) -> None:
    """Mark the points of body `b` whose particles are near the box of body `o`."""
    body, other = scene.bodies[b], scene.bodies[o]
    inward = wp.transpose(wp.quat_to_matrix(other.pose.turn))
    turn, shift = (
        inward * body.frame,
        inward * wp.vec3(body.pose.position - other.pose.position) - other.middle,
    )
    reach = _reach(scene) + other.unrest * TICK + 0.5 * scene.cell
    if (
        wp.length(wp.max(wp.abs(shift) - other.half_size, wp.vec3()))
        < wp.length(body.half_size) + wp.length(body.middle) + reach + body.unrest * TICK
    ):
        count = wp.where(body.granular, _points_in_use(scene, b), body.patch_count)
        for s in range(body.first_patch + thread, body.first_patch + count, scene.threads):
            inside = turn * read_vector(scene.state, scene.patches[s].particle, layout.POSITION) + shift
            if wp.max(wp.abs(inside) - other.half_size) < reach:
                scene.exposed[s] = 1


@wp.kernel
def clear(scene: Scene) -> None:
    for bucket in range(wp.tid(), BUCKETS, scene.threads):
        scene.buckets[bucket] = -1
    for b in range(wp.tid(), scene.clock[0].bodies, scene.threads):
        scene.blows[b, 0] = 0.0
    scene.contact_count[0] = 0


@wp.kernel
def place(scene: Scene) -> None:
    """Carry each patch with the material around its particle, and file those that may meet another body."""
    for index in range(scene.clock[0].close):
        b = scene.close[index]
        body = scene.bodies[b]
        shift, near_fixed = wp.vec3(body.pose.position - scene.clock[0].origin), _near_fixed(scene, b)
        for other in range(scene.clock[0].close):
            if other != index:
                _expose(scene, b, scene.close[other], wp.tid())
        for s in range(
            body.first_patch + wp.tid(), body.first_patch + _points_in_use(scene, b), scene.threads
        ):
            if not (near_fixed or scene.exposed[s] != 0):
                continue
            patch, spot = scene.patches[s], Spot()
            deformation = read_matrix(scene.state, patch.particle, layout.DEFORMATION)
            offset = at_most(deformation * patch.offset, 1.3 * wp.length(patch.offset))
            spot.body = b
            spot.arm = body.frame * (read_vector(scene.state, patch.particle, layout.POSITION) + offset)
            spot.velocity = body.pose.velocity + wp.cross(body.pose.spin, spot.arm)
            if body.soft:
                spot.velocity = body.frame * velocity_beside(scene.state, patch.particle, offset)
            if scene.exposed[s] != 0 and s < body.first_patch + body.patch_count:
                x, y, z = deformation[0], deformation[1], deformation[2]
                cofactors = wp.matrix_from_rows(wp.cross(y, z), wp.cross(z, x), wp.cross(x, y))
                spot.normal = body.frame * wp.normalize(cofactors * patch.normal)
                bucket = _bucket(_cell(scene, shift + spot.arm))
                spot.next_in_bucket = wp.atomic_exch(scene.buckets, bucket, s)
            spot.place = shift + spot.arm
            scene.spots[s] = spot


@wp.func
def _offer(scene: Scene, s: int, kind: int, contact: Contact, velocity: wp.vec3) -> None:
    """List a contact of patch `s` if it may close in time, and note how hard a blow it would be."""
    approach, listed = -wp.dot(velocity, contact.normal), contact
    listed.spring = 3 * s + kind
    travel = scene.clock[0].lookahead * approach
    if contact.depth + wp.max(travel, 0.0) + _SLACK + _JOLT * scene.clock[0].lookahead < 0.0:
        scene.springs[listed.spring].force = 0.0
        scene.springs[listed.spring].grip = wp.vec3()
        return
    listed.pushed.body = scene.spots[s].body
    listed.pushed.particle = scene.patches[s].particle
    scene.contacts[wp.atomic_add(scene.contact_count, 0, 1)] = listed
    if approach > 0.0 and contact.depth + travel > 0.0:
        # The speed at which each body, against a barrier, would have as much energy to lose.
        give = yielding(scene, listed.pushed, contact.normal) + yielding(scene, listed.other, contact.normal)
        for side in range(2):
            b = wp.where(side == 0, listed.pushed.body, listed.other.body)
            if b >= 0:
                wp.atomic_max(scene.blows, b, 0, approach / wp.sqrt(give * scene.bodies[b].mass))


@wp.func
def _against_fixed(spot: Spot, normal: wp.vec3, depth: float, friction: float) -> Contact:
    contact = Contact()
    contact.pushed.arm = spot.arm
    contact.other.body = -1
    contact.normal = normal
    contact.depth = depth
    contact.friction = friction
    return contact


@wp.func
def _find_obstacle(scene: Scene, s: int, spot: Spot, radius: float) -> None:
    """A patch remembers the side that it came from, so no wall is too thin to stop it."""
    spring, point = scene.springs[3 * s + OBSTACLE], among_obstacles(scene, spot.body, spot.arm)
    reach = _reach(scene) * wp.where(spring.force > 0.0, 3.0, 1.0)
    nearest = wp.mesh_query_point_no_sign(scene.obstacles, point, reach)
    if not nearest.result:
        scene.springs[3 * s + OBSTACLE] = Spring()
        return
    facet, outward = scene.facets[nearest.face], wp.mesh_eval_face_normal(scene.obstacles, nearest.face)
    away = point - wp.mesh_eval_position(scene.obstacles, nearest.face, nearest.u, nearest.v)
    distance = wp.length(away)
    normal = wp.where(distance > 2e-4, away / wp.max(distance, 1e-9), outward)
    agreement = wp.dot(normal, spring.normal)
    within = wp.where(facet.closed, wp.dot(normal, outward) < -0.9, spring.force > 0.0)
    side = wp.where(agreement < -0.3 or (agreement < 0.3 and within), -1.0, 1.0)
    scene.springs[3 * s + OBSTACLE].normal = normal * side
    friction = wp.sqrt(facet.friction * scene.bodies[spot.body].friction)
    contact = _against_fixed(spot, normal * side, radius - distance * side, friction)
    contact.culprit = -1 - facet.obstacle
    contact.carried = wp.mesh_eval_velocity(scene.obstacles, nearest.face, nearest.u, nearest.v)
    _offer(scene, s, OBSTACLE, contact, spot.velocity - contact.carried)


@wp.func
def _facing_patch(scene: Scene, spot: Spot) -> int:
    """The nearest one of another body that faces `spot`, or -1."""
    corner = _cell(scene, spot.place - wp.vec3(_reach(scene)))
    nearest, least = int(-1), _reach(scene) * _reach(scene)
    for neighbour in range(8):
        s = scene.buckets[_bucket(corner + wp.vec3i(neighbour >> 2, (neighbour >> 1) & 1, neighbour & 1))]
        while s >= 0:
            if scene.spots[s].body != spot.body:
                distance = wp.length_sq(scene.spots[s].place - spot.place)
                facing = wp.dot(scene.spots[s].normal, spot.normal) <= _FACING * wp.length_sq(spot.normal)
                if distance < least and facing:
                    nearest, least = s, distance
            s = scene.spots[s].next_in_bucket
    return nearest


@wp.func
def _up(scene: Scene, b: int) -> wp.vec3:
    return wp.quat_rotate(scene.bodies[b].pose.turn, _UP)


@wp.func
def _tyre_level(scene: Scene, b: int) -> float:
    """Above `Clock.origin`."""
    return float(scene.bodies[b].pose.position[2] - scene.clock[0].origin[2]) + scene.wheels[b, 0].foot[2]


@wp.func
def _snag(scene: Scene, a: int, b: int) -> bool:
    """Whether they are vehicles on one road, which push each other only along it.

    Real ones catch on each other's beams and wheels, where smooth wedges of foam would ride up.
    """
    upright = wp.min(_up(scene, a)[2], _up(scene, b)[2]) > _UPRIGHT
    abreast = wp.abs(_tyre_level(scene, a) - _tyre_level(scene, b)) < _ABREAST
    crumpling = (
        scene.bodies[a].wheeled * scene.bodies[b].wheeled * scene.bodies[a].soft * scene.bodies[b].soft
    )
    return crumpling == 1 and upright and abreast


@wp.func
def _find_body(scene: Scene, s: int, spot: Spot) -> None:
    t = _facing_patch(scene, spot)
    if t >= 0:
        other, contact = scene.spots[t], Contact()
        gap, normal = other.place - spot.place, wp.normalize(other.normal - spot.normal)
        depth = wp.dot(gap, normal)
        if wp.length(gap - normal * depth) < wp.max(scene.patches[s].radius, scene.patches[t].radius):
            if _snag(scene, spot.body, other.body):
                contact.snag = wp.normalize(_up(scene, spot.body) + _up(scene, other.body))
            # Both take the impulse at one point, which keeps angular momentum too.
            contact.pushed.arm = spot.arm + 0.5 * gap
            contact.other.body = other.body
            contact.other.particle = scene.patches[t].particle
            contact.other.arm = other.arm - 0.5 * gap
            contact.normal = normal
            contact.depth = depth
            contact.culprit = other.body + 1
            contact.friction = wp.sqrt(scene.bodies[spot.body].friction * scene.bodies[other.body].friction)
            _offer(scene, s, BODY, contact, spot.velocity - other.velocity)
            return
    scene.springs[3 * s + BODY] = Spring()


@wp.kernel
def find(scene: Scene) -> None:
    for index in range(scene.clock[0].close):
        b = scene.close[index]
        body, outlook = scene.bodies[b], scene.outlooks[b]
        friction = wp.where(body.granular, body.friction, wp.sqrt(body.friction * scene.road_friction))
        for s in range(
            body.first_patch + wp.tid(), body.first_patch + _points_in_use(scene, b), scene.threads
        ):
            radius = 0.0
            if body.granular and s >= body.first_patch + body.patch_count:
                radius = _GRAIN_RADIUS * scene.patches[s].radius
            if outlook.near_ground:
                ground = over_ground(scene, b, scene.spots[s].arm)
                contact = _against_fixed(scene.spots[s], normal_of(ground), radius - ground[3], friction)
                _offer(scene, s, GROUND, contact, scene.spots[s].velocity)
            if outlook.near_obstacle:
                _find_obstacle(scene, s, scene.spots[s], radius)
            if scene.exposed[s]:
                _find_body(scene, s, scene.spots[s])
                scene.exposed[s] = 0
