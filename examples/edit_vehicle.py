"""Move a vehicle into the next lane, turn it by 15°, and copy it two lengths ahead. Each edit is a layer."""

import numpy as np
from common import Example, report

from real2sim import Duplicate, Move, Rotate, SceneStage, Vector, edit_scene, render_scene

LANE = 3.5

example = Example.from_arguments(__doc__)
actor, time, output = example.actor, example.time, example.output

moved = edit_scene(example.scene, [Move(actor, Vector(left=LANE), time=time)], output / "moved.usda")
turned = edit_scene(example.scene, [Rotate(actor, 15, time=time)], output / "turned.usda")
copy = Duplicate(actor, Vector(lengths=2), name="twin", time=time)
copied = edit_scene(example.scene, [copy], output / "copied.usda")

recorded = SceneStage.open(example.scene)
frame = recorded.frame_numbers[int(np.abs(recorded.frame_times - time).argmin())]
for name, layer in {"recorded": example.scene, "moved": moved, "turned": turned, "copied": copied}.items():
    render_scene(layer, output / name, cameras=[example.camera], frames=slice(frame, frame + 1))
    print(f"Wrote a picture under {output / name}")


def from_recorded(scene: SceneStage, name: str) -> np.ndarray:
    """An actor's pose, as seen from where the vehicle was recorded."""
    return np.linalg.solve(
        recorded.actor(actor).world_from_body(time), scene.actor(name).world_from_body(time)
    )


# Its height is left out, since that goes up and down with the road.
shift = from_recorded(SceneStage.open(moved), actor)[:2, 3]
turn = from_recorded(SceneStage.open(turned), actor)
degrees = np.degrees(np.arctan2(turn[1, 0], turn[0, 0]))
lengths = from_recorded(SceneStage.open(copied), "twin")[:2, 3] / recorded.actor(actor).size[0]
report(
    (np.allclose(shift, (0, LANE), atol=0.01), f"the vehicle is {shift[1]:.2f} m to the left of its lane"),
    (abs(degrees - 15) < 0.1, f"it has turned by {degrees:.1f}°"),
    (np.allclose(turn[:2, 3], 0, atol=0.01), "it has turned on the spot"),
    (np.allclose(lengths, (2, 0), atol=0.01), f"its copy is {lengths[0]:.2f} lengths ahead"),
    (np.allclose(from_recorded(SceneStage.open(copied), actor), np.eye(4)), "copying has not moved it"),
)
