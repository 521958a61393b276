"""Drop a jelly vehicle. It lands after 0.5 s, bounces a little, and rests on the road."""

from common import JELLY, Example, report

from real2sim import Move, SetMaterial, SetVelocity, Vector, edit_scene, simulate_scene

GRAVITY, FALL_TIME, DURATION = 9.81, 0.5, 3.0
HEIGHT = GRAVITY * FALL_TIME**2 / 2

example = Example.from_arguments(__doc__)
actor, time = example.actor, example.time

edits = (SetMaterial(actor, JELLY), Move(actor, Vector(z=HEIGHT)), SetVelocity(actor, Vector()))
edited = edit_scene(example.scene, edits, example.output / "drop_edits.usda")
simulation = simulate_scene(
    edited, example.output / "drop.usda", start=time, duration=DURATION, gravity=GRAVITY
)
example.film(simulation.layer, DURATION)

body = simulation.body(actor)
fall = (body.landing_time or float("inf")) - time
report(
    (abs(fall - FALL_TIME) < 0.05, f"from {HEIGHT:.2f} m it lands after {fall:.3f} s"),
    (0.01 < body.bounce_height < HEIGHT / 3, f"it bounces a little: {100 * body.bounce_height:.0f} cm"),
    (body.final_speed < 0.05, f"it comes to rest: {1000 * body.final_speed:.1f} mm/s after {DURATION:g} s"),
    (
        abs(body.final_clearance) < 0.01,
        f"it is on the road, within {1000 * abs(body.final_clearance):.1f} mm",
    ),
)
