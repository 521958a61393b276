"""Suspension and tyres. A wheel has no mass or spin of its own: it is a force on the body.

Each tread is a spring along the road, which rolling relaxes. That gives cornering stiffness at speed and a
firm hold at rest from one formula. Steering, throttle and brakes share one friction circle.
"""

import warp as wp

from real2sim.physics.dynamics.state import (
    Body,
    Scene,
    among_obstacles,
    at_most,
    normal_of,
    over_ground,
)

ROLLING_RESISTANCE = 0.01
"""As a share of the load."""

_TRAVEL, _BUMP_STOP = 0.07, 16.0
"""Metres of compression past which the spring is so many times stiffer."""
_ROLL_BAR = 1.0
"""What an anti-roll bar adds to the springs' stiffness in roll, as a share of that."""
_MOST_DAMPING = 60.0
"""m/s² from a damper, whose valve opens at a kerb."""
_TREAD_RATE, _TREAD_DAMPING = 26.0, 0.45
"""rad/s at which the vehicle would rock on its treads, and that motion's share of critical damping."""
_FRONT_CORNERING, _REAR_CORNERING = 130.0, 190.0
"""m/s² sideways for each radian of slip. More at the rear makes it understeer, and so stable."""
UNDERSTEER = 1 / _FRONT_CORNERING - 1 / _REAR_CORNERING
"""Radians of steering that each m/s² of cornering takes, beside what the curve itself does."""
_TYRE_HEIGHT = 0.4
"""Metres above its foot from which a wheel looks down for an obstacle to stand on."""


@wp.func
def _footing(scene: Scene, b: int, arm: wp.vec3) -> wp.vec4:
    """As `over_ground`, but a ramp or a platform counts too."""
    ground = over_ground(scene, b, arm)
    if scene.outlooks[b].near_obstacle:
        start = among_obstacles(scene, b, arm) + wp.vec3(0.0, 0.0, _TYRE_HEIGHT)
        hit = wp.mesh_query_ray(scene.obstacles, start, wp.vec3(0.0, 0.0, -1.0), 2.0 * _TYRE_HEIGHT)
        if hit.result:
            up = hit.normal * wp.sign(hit.normal[2])
            height = (hit.t - _TYRE_HEIGHT) * up[2]
            if up[2] > 0.6 and height < ground[3]:
                return wp.vec4(up[0], up[1], up[2], height)
    return ground


@wp.func
def _load(scene: Scene, body: Body, sunk: float, opposite: float, sinking: float) -> float:
    """m/s² from a suspension that has `sunk` below its standing height, as has the `opposite` one."""
    stiffness = body.ride_rate * body.ride_rate
    droop = scene.gravity / stiffness
    if sunk <= -droop:
        return 0.0
    twist = 0.5 * _ROLL_BAR * (sunk - wp.max(opposite, -droop))
    spring = stiffness * (droop + sunk + twist + _BUMP_STOP * wp.max(sunk - _TRAVEL, 0.0))
    damping = 2.0 * body.ride_damping * body.ride_rate * wp.where(sunk > _TRAVEL, 3.0, 1.0)
    return wp.max(spring + wp.clamp(damping * sinking, -_MOST_DAMPING, _MOST_DAMPING), 0.0)


@wp.func
def _traction(
    scene: Scene, body: Body, b: int, w: int, normal: wp.vec3, velocity: wp.vec3, load: float, dt: float
) -> wp.vec3:
    """m/s² along the road from wheel `w`, whose foot has that `velocity`."""
    across_body = wp.vec3(0.0, 1.0, 0.0)
    if w < 2:
        across_body[0] = -wp.tan(body.steering)
    axle = wp.quat_rotate(body.pose.turn, across_body)
    ahead = wp.normalize(wp.cross(axle, normal))
    left = wp.cross(normal, ahead)
    grip, stiffness = scene.road_friction * body.grip * load, _TREAD_RATE * _TREAD_RATE
    # The brakes and the engine share their work among the wheels as the load is shared.
    share = load / wp.max(scene.gravity, 1.0)
    holding = body.brake * share + ROLLING_RESISTANCE * load
    before = scene.wheels[b, w].deflection
    along, across = wp.dot(before, ahead), wp.dot(before, left)
    rolling, slipping = wp.dot(velocity, ahead), wp.dot(velocity, left)
    relaxing = 0.0
    if holding < grip:
        relaxing = wp.abs(rolling) * stiffness / wp.where(w < 2, _FRONT_CORNERING, _REAR_CORNERING)
    dragged = (across + slipping * dt) / (1.0 + relaxing * dt)
    pulled = wp.clamp(along + rolling * dt, -holding / stiffness, holding / stiffness)
    scene.wheels[b, w].deflection = at_most(ahead * pulled + left * dragged, grip / stiffness)
    damping = 2.0 * _TREAD_DAMPING * _TREAD_RATE
    braking = wp.clamp(stiffness * pulled + damping * rolling, -holding, holding)
    cornering = stiffness * dragged + damping * (dragged - across) / dt
    if holding >= grip:
        # A locked tyre has no direction of its own.
        braking = stiffness * pulled + damping * rolling
    return at_most(ahead * (body.throttle * share - braking) - left * cornering, grip)


@wp.func
def wheel_forces(scene: Scene, body: Body, b: int, dt: float) -> wp.spatial_vector:
    """The force of all four, and its moment about the centre of mass."""
    force, moment = wp.vec3(), wp.vec3()
    for axle in range(2):
        left = wp.quat_rotate(body.pose.turn, scene.wheels[b, 2 * axle].foot)
        right = wp.quat_rotate(body.pose.turn, scene.wheels[b, 2 * axle + 1].foot)
        under_left, under_right = _footing(scene, b, left), _footing(scene, b, right)
        for side in range(2):
            w, arm = 2 * axle + side, wp.where(side == 0, left, right)
            under, opposite = wp.where(side == 0, under_left, under_right), under_left[3] + under_right[3]
            normal, velocity = normal_of(under), body.pose.velocity + wp.cross(body.pose.spin, arm)
            load = _load(scene, body, -under[3], under[3] - opposite, -wp.dot(velocity, normal))
            if load > 0.0:
                push = normal * load + _traction(scene, body, b, w, normal, velocity, load, dt)
                force += push * scene.wheels[b, w].mass
                moment += wp.cross(arm, push) * scene.wheels[b, w].mass
            else:
                scene.wheels[b, w].deflection = wp.vec3()
    return wp.spatial_vector(force, moment)
