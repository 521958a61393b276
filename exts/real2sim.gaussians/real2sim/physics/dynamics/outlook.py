"""How long each body can go before its box could touch anything. Until then, no patch is looked at."""

import warp as wp

from real2sim.physics.dynamics.state import (
    MOST_TICKS,
    TICK,
    Body,
    Outlook,
    Scene,
    among_obstacles,
    asleep,
    over_ground,
)

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

_HORIZON = (MOST_TICKS + 1) * TICK
_MARGIN = 0.02
"""Metres."""
_SURPRISE = 1.0
"""m/s that tyres, springs and gravity may add within the horizon."""
_WHEEL_REACH = 0.6
"""Metres under its box in which a vehicle's wheels may meet an obstacle."""


@wp.func
def _reach(body: Body, axes: wp.mat33, direction: wp.vec3) -> float:
    """Half the width of its box along `direction`. The box's `axes` are rows."""
    return wp.dot(wp.abs(axes * direction), body.half_size)


@wp.func
def _flailing(body: Body) -> float:
    """m/s by which its surface may move otherwise than its centre."""
    return wp.length(body.pose.spin) * (wp.length(body.half_size) + wp.length(body.middle)) + body.unrest


@wp.func
def _time_to_close(gap: float, approach: float, flailing: float) -> float:
    return (gap - _MARGIN) / (wp.max(approach, 0.0) + flailing + _SURPRISE)


@wp.func
def _clear_of_body(body: Body, axes: wp.mat33, other: Body) -> float:
    """Seconds for which the normal of some face parts the two boxes."""
    other_axes = wp.transpose(wp.quat_to_matrix(other.pose.turn))
    apart = wp.vec3(other.pose.position - body.pose.position) + other.middle * other_axes - body.middle * axes
    velocity, flailing = body.pose.velocity - other.pose.velocity, _flailing(body) + _flailing(other)
    longest = float(0.0)
    for face in range(6):
        normal = wp.where(face < 3, axes[face % 3], other_axes[face % 3])
        normal *= wp.sign(wp.dot(normal, apart))
        gap = wp.dot(normal, apart) - _reach(body, axes, normal) - _reach(other, other_axes, normal)
        longest = wp.max(longest, _time_to_close(gap, wp.dot(normal, velocity), flailing))
    return longest


@wp.func
def _clear_of_triangle(body: Body, axes: wp.mat33, corners: wp.mat33, speed: float) -> float:
    """Its `corners` are rows, from the middle of the box, and move at up to that `speed`."""
    across = wp.normalize(wp.cross(corners[1] - corners[0], corners[2] - corners[0]))
    longest = float(0.0)
    for face in range(8):
        normal = wp.where(face < 6, axes[face % 3], across) * wp.where(face % 2 == 0, 1.0, -1.0)
        gap = wp.min(corners * normal) - _reach(body, axes, normal)
        longest = wp.max(
            longest, _time_to_close(gap, wp.dot(normal, body.pose.velocity), _flailing(body) + speed)
        )
    return longest


@wp.func
def _clear_of_ground(scene: Scene, b: int, body: Body, axes: wp.mat33) -> float:
    """From points over its box, where they are and where they are going."""
    soonest = float(_HORIZON)
    for point in range(30):
        along, across, up = float(point // 6) * 0.5, float(point // 2 % 3), float(point % 2) * 2.0
        arm = (body.middle + wp.cw_mul(wp.vec3(along, across, up) - wp.vec3(1.0), body.half_size)) * axes
        travel = (body.pose.velocity + wp.cross(body.pose.spin, arm)) * _HORIZON
        gap = over_ground(scene, b, arm)[3]
        approach = (gap - over_ground(scene, b, arm + travel)[3]) / _HORIZON
        soonest = wp.min(soonest, _time_to_close(gap, approach, body.unrest))
    return soonest


@wp.func
def _with_obstacles(scene: Scene, b: int, body: Body, axes: wp.mat33, outlook: Outlook) -> Outlook:
    speed = wp.length(body.pose.velocity) + _flailing(body)
    middle = among_obstacles(scene, b, body.middle * axes)
    spans = wp.vec3(
        _reach(body, axes, wp.vec3(1.0, 0.0, 0.0)),
        _reach(body, axes, wp.vec3(0.0, 1.0, 0.0)),
        _reach(body, axes, wp.vec3(0.0, 0.0, 1.0)) + _WHEEL_REACH,
    ) + wp.vec3((speed + scene.obstacle_speed + _SURPRISE) * _HORIZON + _MARGIN)
    result = outlook
    for face in wp.mesh_query_aabb(scene.obstacles, middle - spans, middle + spans):
        corners = wp.matrix_from_rows(
            wp.mesh_get_point(scene.obstacles, 3 * face) - middle,
            wp.mesh_get_point(scene.obstacles, 3 * face + 1) - middle,
            wp.mesh_get_point(scene.obstacles, 3 * face + 2) - middle,
        )
        moving = float(0.0)
        for corner in range(3):
            moving = wp.max(moving, wp.length(wp.mesh_get_velocity(scene.obstacles, 3 * face + corner)))
        if moving > 0.0:
            scene.bodies[b].still = 0.0
        clear = _clear_of_triangle(body, axes, corners, moving)
        result.near_obstacle = 1
        result.clear_time = wp.min(result.clear_time, clear)
        result.closing = wp.max(result.closing, wp.where(clear < TICK, speed + moving, 0.0))
    return result


@wp.kernel
def look_ahead(scene: Scene) -> None:
    """It also wakes a body that anything moving comes near, and starts the tick's tallies afresh."""
    count = scene.clock[0].bodies
    for b in range(wp.tid(), count, scene.threads):
        body, outlook = scene.bodies[b], Outlook()
        axes = wp.transpose(wp.quat_to_matrix(body.pose.turn))
        outlook.clear_time = _HORIZON
        for o in range(count):
            other = scene.bodies[o]
            speed = wp.length(body.pose.velocity - other.pose.velocity) + _flailing(body) + _flailing(other)
            reach = wp.length(body.half_size) + wp.length(other.half_size) + (speed + _SURPRISE) * _HORIZON
            apart = wp.length(wp.vec3(other.pose.position - body.pose.position))
            near = apart < reach + wp.length(body.middle) + wp.length(other.middle)
            if near and o != b and not (asleep(body) and asleep(other)):
                clear = _clear_of_body(body, axes, other)
                outlook.clear_time = wp.min(outlook.clear_time, clear)
                if clear < TICK:
                    outlook.closing = wp.max(outlook.closing, speed)
                    if other.still == 0.0 and asleep(body):
                        scene.bodies[b].still = TICK
        if scene.obstacles != wp.uint64(0) and (scene.obstacle_speed > 0.0 or not asleep(scene.bodies[b])):
            outlook = _with_obstacles(scene, b, body, axes, outlook)
        if not (asleep(scene.bodies[b]) or body.guided != 0):
            clear = _clear_of_ground(scene, b, body, axes)
            outlook.clear_time = wp.min(outlook.clear_time, clear)
            outlook.near_ground = wp.where(clear < 2.0 * TICK, 1, 0)
        scene.outlooks[b] = outlook
        scene.blows[b, 1] = 0.0
        for slot in range(scene.touches.shape[1]):
            scene.touches[b, slot] = 0
