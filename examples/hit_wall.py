"""Drive a jelly vehicle into a wall at 0.5 and at 2.5 m/s. The faster blow deforms it more."""

import numpy as np
from common import JELLY, Example, report

from real2sim import AddWall, SetMaterial, SetVelocity, Vector, edit_scene, simulate_scene

DURATION = 3.0

example = Example.from_arguments(__doc__)
actor, time = example.actor, example.time

results = {}
for speed in (0.5, 2.5):
    edits = (
        SetMaterial(actor, JELLY),
        SetVelocity(actor, Vector(forward=speed), time=time),
        AddWall(Vector(forward=0.3 * speed), actor=actor, time=time, width=3.5, name="barrier"),
    )
    name = f"wall_{100 * speed:.0f}"
    edited = edit_scene(example.scene, edits, example.output / f"{name}_edits.usda")
    simulation = simulate_scene(edited, example.output / f"{name}.usda", start=time, duration=DURATION)
    example.film(simulation.layer, DURATION)
    results[speed] = simulation.body(actor)

slow, fast = results.values()
onward = np.dot(fast.final_velocity, fast.initial_velocity) / fast.initial_speed
report(
    *(
        (
            any(path.endswith("/barrier") for path in body.touched),
            f"at {speed} m/s it meets the wall, and deforms by up to {1000 * body.peak_deformation:.1f} mm",
        )
        for speed, body in results.items()
    ),
    (
        fast.peak_deformation > 2 * slow.peak_deformation,
        f"the faster blow deforms it {fast.peak_deformation / slow.peak_deformation:.1f} times as much",
    ),
    (onward < 0.05, f"the wall stops it: it ends at {onward:.2f} m/s forward"),
    (fast.final_deformation < 0.005, f"jelly springs back, to within {1000 * fast.final_deformation:.1f} mm"),
)
