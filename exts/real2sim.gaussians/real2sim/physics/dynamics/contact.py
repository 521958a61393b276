"""The contacts' impulses in one substep. They push and never pull, and rub as Coulomb says.

Each contact is a spring and a damper, as stiff as the substep allows. Those that press on one rigid body, or
on one particle, share its mass, so any number of them stay stable.
"""

import warp as wp

from real2sim.physics.dynamics.state import NOTED_TOUCHES, End, Scene, at_most, spun_by
from real2sim.physics.mpm import layout
from real2sim.physics.mpm.particles import kick, kick_gain, matter_at, read_vector, velocity_beside

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

SPRING, DAMPER = 0.4, 0.8
"""The shares of an approach that each stops in one substep. Rigid bodies then rebound at about 0.15."""

_PARTING_SPEED, _PARTING_RATE, _SLOP = 0.1, 20.0, 0.001
"""An overlap of more than the slop, in metres, fades at that rate in 1/s, and at no more than that m/s."""


@wp.func
def _offset(scene: Scene, end: End) -> wp.vec3:
    """From its particle, along the particles' axes."""
    return end.arm * scene.bodies[end.body].frame - read_vector(scene.state, end.particle, layout.POSITION)


@wp.func
def _velocity(scene: Scene, end: End) -> wp.vec3:
    if end.body < 0:
        return wp.vec3()
    if scene.bodies[end.body].soft:
        return scene.bodies[end.body].frame * velocity_beside(scene.state, end.particle, _offset(scene, end))
    return scene.bodies[end.body].pose.velocity + wp.cross(scene.bodies[end.body].pose.spin, end.arm)


@wp.func
def yielding(scene: Scene, end: End, normal: wp.vec3) -> float:
    """m/s along `normal` for each unit of impulse there, were the body rigid."""
    if end.body < 0:
        return 0.0
    lever = wp.cross(end.arm, normal)
    return 1.0 / scene.bodies[end.body].mass + wp.dot(lever, spun_by(scene.bodies[end.body], lever))


@wp.func
def _shared_yielding(scene: Scene, end: End, normal: wp.vec3) -> wp.vec2:
    """The same along `normal`, and at most across it, when all that share the mass push alike."""
    if end.body < 0:
        return wp.vec2()
    if scene.bodies[end.body].soft:
        gain = kick_gain(scene.cell, _offset(scene, end)) * float(scene.particle_sharers[end.particle])
        return wp.vec2(gain / scene.matter[matter_at(end.particle, layout.MASS)])
    first = wp.normalize(
        wp.cross(normal, wp.where(wp.abs(normal[2]) < 0.7, wp.vec3(0, 0, 1), wp.vec3(1, 0, 0)))
    )
    across = yielding(scene, end, first) + yielding(scene, end, wp.cross(normal, first))
    return wp.vec2(yielding(scene, end, normal), across) * float(scene.sharers[end.body])


@wp.func
def _share(scene: Scene, end: End, count: int) -> None:
    if end.body >= 0:
        wp.atomic_add(scene.sharers, end.body, count)
        wp.atomic_add(scene.particle_sharers, end.particle, count)


@wp.func
def _strike(scene: Scene, end: End, impulse: wp.vec3, snag: wp.vec3, culprit: int) -> None:
    if end.body < 0:
        return
    wp.atomic_add(scene.impulses, end.body, 0, impulse)
    wp.atomic_add(scene.impulses, end.body, 1, wp.cross(end.arm, impulse))
    wp.atomic_add(scene.blows, end.body, 1, wp.length(impulse))
    if culprit != 0:
        scene.touches[end.body, culprit & (NOTED_TOUCHES - 1)] = culprit
    else:
        wp.atomic_add(scene.impulses, end.body, 4, impulse)
    if scene.bodies[end.body].soft:
        wp.atomic_sub(scene.impulses, end.body, 2, snag * wp.dot(impulse, snag))
        wp.atomic_sub(scene.impulses, end.body, 3, wp.cross(end.arm, snag) * wp.dot(impulse, snag))
        change = impulse * scene.bodies[end.body].frame / scene.matter[matter_at(end.particle, layout.MASS)]
        kick(scene.state, end.particle, scene.cell, _offset(scene, end), change)


@wp.kernel
def feel(scene: Scene) -> None:
    """Bring each contact up to date, and count those that press."""
    dt = scene.clock[0].dt
    for c in range(wp.tid(), scene.contact_count[0], scene.threads):
        contact = scene.contacts[c]
        own = _velocity(scene, contact.pushed)
        contact.velocity = own - _velocity(scene, contact.other) - contact.carried
        approach = -wp.dot(contact.velocity, contact.normal)
        if contact.age > 0:
            contact.depth += approach * dt
            if contact.other.body >= 0:
                own -= 0.5 * contact.velocity
                contact.other.arm += (own - scene.bodies[contact.other.body].pose.velocity) * dt
            contact.pushed.arm += (own - scene.bodies[contact.pushed.body].pose.velocity) * dt
        contact.age += 1
        parting = wp.clamp((contact.depth - _SLOP) * _PARTING_RATE, 0.0, _PARTING_SPEED)
        contact.closing = approach + wp.min(contact.depth, 0.0) / dt + parting
        contact.pressing = wp.where(contact.closing > 0.0 or scene.springs[contact.spring].force > 0.0, 1, 0)
        scene.contacts[c] = contact
        if contact.pressing:
            _share(scene, contact.pushed, 1)
            _share(scene, contact.other, 1)


@wp.kernel
def press(scene: Scene) -> None:
    dt = scene.clock[0].dt
    for c in range(wp.tid(), scene.contact_count[0], scene.threads):
        if scene.contacts[c].pressing:
            contact = scene.contacts[c]
            spring, normal = scene.springs[contact.spring], contact.normal
            give = _shared_yielding(scene, contact.pushed, normal) + _shared_yielding(
                scene, contact.other, normal
            )
            stopping = contact.closing / (give[0] * dt)
            spring.force = wp.max(spring.force + SPRING * stopping, 0.0)
            force = wp.max(spring.force + DAMPER * stopping, 0.0)
            # Without a spring along the surface too, a body at rest would creep down a slope.
            drag = (normal * wp.dot(contact.velocity, normal) - contact.velocity) / (give[1] * dt)
            held = spring.grip - normal * wp.dot(spring.grip, normal) + drag * SPRING
            spring.grip = at_most(held, contact.friction * force)
            scene.springs[contact.spring] = spring
            if force > 0.0:
                impulse = (normal * force + at_most(held + drag * DAMPER, contact.friction * force)) * dt
                _strike(scene, contact.pushed, impulse, contact.snag, contact.culprit)
                _strike(scene, contact.other, -impulse, contact.snag, contact.pushed.body + 1)


@wp.func
def release(scene: Scene, first: int) -> None:
    """Take back what `feel` counted."""
    for c in range(first, scene.contact_count[0], scene.threads):
        if scene.contacts[c].pressing:
            _share(scene, scene.contacts[c].pushed, -1)
            _share(scene, scene.contacts[c].other, -1)
