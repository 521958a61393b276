"""Every body's motion as a whole. A deforming one has it too, so its momenta never change hands."""

import warp as wp

from real2sim.physics.dynamics.contact import release
from real2sim.physics.dynamics.state import RIGID_SUBSTEPS, TICK, Scene, asleep, at_most, spun_by
from real2sim.physics.dynamics.wheels import wheel_forces
from real2sim.physics.mpm import layout

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

_STILL = 0.025
"""m/s, of any corner."""
_ROLLING_LEVER = 0.2
"""The share of a body's least half-size by which the ground bears ahead of where it rolls.

Panels flex and limbs give. Without that, an overturned car would roll on like a barrel.
"""


@wp.func
def _write_drive(scene: Scene, b: int, field: int, value: wp.vec3) -> None:
    for axis in range(3):
        scene.drives[b, field + axis] = value[axis]


@wp.func
def _advance(scene: Scene, b: int, dt: float) -> None:
    """Its particles have already had its contacts' impulses, and get the rest through its drive."""
    body = scene.bodies[b]
    impulse, angular_impulse = scene.impulses[b, 0], scene.impulses[b, 1]
    change = scene.impulses[b, 2] / body.mass
    moment = scene.impulses[b, 3]
    if asleep(body):
        return
    if wp.length_sq(impulse) > 0.0:
        body.guided = 0
    if not body.guided:
        change -= wp.vec3(0.0, 0.0, scene.gravity * dt)
    if body.wheeled:
        forces = wheel_forces(scene, body, b, dt)
        change += wp.spatial_top(forces) * (dt / body.mass)
        moment += wp.spatial_bottom(forces) * dt
    pose = body.pose
    if not body.granular:
        resistance = _ROLLING_LEVER * wp.min(body.half_size) * wp.max(scene.impulses[b, 4][2], 0.0)
        moment -= at_most(body.angular_momentum, resistance)
    body.angular_momentum += moment + angular_impulse
    pose.velocity += change + impulse / body.mass
    pose.spin = spun_by(body, body.angular_momentum)
    if body.soft:
        keep, inward = 1.0 / (1.0 + body.damping * dt), wp.transpose(body.frame)
        scene.drives[b, layout.KEEP] = keep
        _write_drive(scene, b, layout.PUSH, inward * wp.lerp(pose.velocity, change, keep))
        _write_drive(scene, b, layout.SWIRL, inward * wp.lerp(pose.spin, spun_by(body, moment), keep))
        _write_drive(scene, b, layout.DRIFT, inward * pose.velocity)
    pose.position += wp.vec3d(pose.velocity * dt)
    # The spin half way through the turn. With the first one, a tumbling body would gain energy.
    body.pose.turn = wp.normalize(pose.turn + wp.quat(pose.spin, 0.0) * pose.turn * (0.25 * dt))
    midway = spun_by(body, body.angular_momentum)
    pose.turn = wp.normalize(pose.turn + wp.quat(midway, 0.0) * body.pose.turn * (0.5 * dt))
    if not body.soft:
        body.frame = wp.quat_to_matrix(pose.turn)
    corner = wp.length(pose.velocity) + wp.length(pose.spin) * wp.length(body.half_size)
    resting = (
        corner < _STILL and scene.gravity > 0.0 and body.throttle == 0.0 and body.soft + body.guided == 0
    )
    body.still = wp.where(resting, body.still + dt, 0.0)
    if asleep(body):
        pose.velocity = wp.vec3()
        pose.spin = wp.vec3()
        body.angular_momentum = wp.vec3()
    body.pose = pose
    scene.bodies[b] = body


@wp.kernel
def advance(scene: Scene) -> None:
    """One substep, after the contacts' own."""
    release(scene, wp.tid())
    for b in range(wp.tid(), scene.clock[0].bodies, scene.threads):
        _advance(scene, b, scene.clock[0].dt)
        for row in range(scene.impulses.shape[1]):
            scene.impulses[b, row] = wp.vec3()


@wp.kernel
def cruise(scene: Scene) -> None:
    """Whole ticks, in which nothing but wheels touches anything."""
    for b in range(wp.tid(), scene.clock[0].bodies, scene.threads):
        for tick in range(scene.clock[0].ticks):
            for _substep in range(RIGID_SUBSTEPS):
                _advance(scene, b, TICK / float(RIGID_SUBSTEPS))
            scene.history[b, tick] = scene.bodies[b].pose
