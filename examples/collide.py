"""Two jelly vehicles at 3.5 m/s run into two standing ones, without gravity."""

import numpy as np
from common import JELLY, Example, report

from real2sim import Duplicate, Move, SetMaterial, SetVelocity, Vector, edit_scene, simulate_scene

SPEED, LANE, GAP, DURATION = 3.5, 3.0, 1.0, 1.0

example = Example.from_arguments(__doc__)
actor, time = example.actor, example.time

edits = (
    SetMaterial(actor, JELLY),
    Move(actor, Vector(z=1.0)),  # Clear of the road, which its tyres would grip.
    Duplicate(actor, Vector(lengths=1, forward=GAP), name="standing_0", time=time, standing=True),
    Duplicate(actor, Vector(lengths=1, forward=GAP, left=LANE), name="standing_1", time=time, standing=True),
    SetVelocity(actor, Vector(forward=SPEED), time=time),
    Duplicate(actor, Vector(left=LANE), name="second", time=time),
)
edited = edit_scene(example.scene, edits, example.output / "collide_edits.usda")
simulation = simulate_scene(edited, example.output / "collide.usda", start=time, duration=DURATION, gravity=0)
example.film(simulation.layer, DURATION)

checks = []
for striker, struck in ((actor, "standing_0"), ("second", "standing_1")):
    body = simulation.body(struck)
    pushed = striker in body.touched and body.final_speed > simulation.body(striker).final_speed
    checks.append((pushed, f"{striker} sends {struck} off at {body.final_speed:.2f} m/s, faster than itself"))
masses = np.array([body.mass for body in simulation.bodies])
before = np.array([body.initial_velocity for body in simulation.bodies])
after = np.array([body.final_velocity for body in simulation.bodies])
change = np.linalg.norm(masses @ (after - before)[:, :2]) / np.linalg.norm(masses @ before)
kept = (masses @ after**2).sum() / (masses @ before**2).sum()
report(
    *checks,
    (change < 0.02, f"momentum along the road is kept, to {change:.2%}"),
    (kept < 1, f"no energy is gained: {kept:.0%} of it is left as motion"),
)
