"""Who is in the street, and how they move."""

from functools import partial
from itertools import cycle

import numpy as np
from scipy.spatial.transform import Rotation

from real2sim.scene.poses import rigid
from real2sim.support.arrays import Array
from real2sim.synthetic import car_shapes, pedestrian, plan
from real2sim.synthetic.actors import Motion, Part, StreetActor
from real2sim.synthetic.car_shapes import CarShape
from real2sim.synthetic.cars import build_car
from real2sim.synthetic.materials import Colour

_LEAD_PAINTS = ((190, 30, 34), (214, 96, 28), (34, 92, 186))
_PAINTS = (
    (228, 228, 226), (170, 176, 184), (34, 58, 112), (36, 38, 44), (52, 108, 92),
    (226, 184, 62), (108, 156, 190), (116, 34, 48), (196, 184, 160),
)  # fmt: skip
_BESIDE_PAINTS = ((28, 74, 70), (52, 60, 78))
"""Dark, so that the lead car stands out and the shadows of trees pass quietly over its neighbour."""
_PARKING = (4.0, 60.0)
"""The stretch of x in which cars park."""
_NO_PARKING = 5.5
"""Metres from the middle of the crossing to the nearest parked car's centre."""


def build_traffic(rng: np.random.Generator, odd: bool = False) -> tuple[Motion, list[StreetActor]]:
    """The ego's motion, and the actors, whose ids count from "0".

    They are the lead car, the car in the next lane, the oncoming car, the pedestrian, and then parked cars.
    With `odd`, all but the first two have `ODD_SHAPES`.
    """
    actors: list[StreetActor] = []
    paints = cycle([_PAINTS[index] for index in rng.permutation(len(_PAINTS))])
    choice = car_shapes.ODD_SHAPES if odd else car_shapes.SHAPES
    shapes = cycle([choice[index] for index in rng.permutation(len(choice))])

    def add_car(shape: CarShape, paint: Colour, motion: Motion) -> None:
        body = Part(build_car(shape, paint, rng), footprint=(shape.length, shape.width))
        size = (shape.length, shape.width, max([shape.height, *(high[2] for _, high in shape.luggage)]))
        actors.append(StreetActor(str(len(actors)), shape.label, size, (body,), motion))

    speed = rng.uniform(5.3, 5.7)
    lead = partial(_drive, rng.uniform(11.0, 12.0), 0.0, speed + rng.uniform(-0.1, 0.1), 0.0)
    add_car(car_shapes.SEDAN, _LEAD_PAINTS[rng.integers(len(_LEAD_PAINTS))], lead)
    beside = partial(_drive, rng.uniform(14.0, 16.0), -plan.LANE_WIDTH, speed - rng.uniform(1.2, 1.6), 0.0)
    add_car((car_shapes.SUV, car_shapes.HATCHBACK)[rng.integers(2)], _BESIDE_PAINTS[rng.integers(2)], beside)
    oncoming = partial(_drive, rng.uniform(40.0, 46.0), plan.LANE_WIDTH, -rng.uniform(5.5, 6.5), 0.0)
    add_car(next(shapes), next(paints), oncoming)
    walk = partial(_walk, plan.CROSSING_X + rng.uniform(1.0, 2.0))
    actors.append(StreetActor("3", "pedestrian", pedestrian.SIZE, pedestrian.build_pedestrian(rng), walk))

    for side in (-1, 1):
        x = _PARKING[0] + rng.uniform(1, 5)
        while x < _PARKING[1]:
            if abs(x - plan.CROSSING_X) < _NO_PARKING:
                x = plan.CROSSING_X + _NO_PARKING + rng.uniform(2, 4)
            heading = (np.pi if side > 0 else 0.0) + rng.uniform(-0.02, 0.02)
            add_car(next(shapes), next(paints), partial(_park, x, side * plan.PARKING_Y, heading))
            x += rng.uniform(6.0, 7.0) + (rng.uniform(5, 9) if rng.random() < 0.55 else 0)
    return partial(_drive, 0.0, 0.0, speed, 0.12), actors


def _drive(start: float, lane: float, velocity: float, sway: float, time: float) -> Array:
    """Along the lane at y = `lane`, wandering up to `sway` metres to either side."""
    rate = 0.9
    heading = np.arctan2(sway * rate * np.cos(rate * time), velocity)
    return plan.road_pose(start + velocity * time, lane + sway * np.sin(rate * time), heading)


def _park(x: float, y: float, heading: float, time: float) -> Array:
    return plan.road_pose(x, y, heading)


def _walk(start: float, time: float) -> Array:
    """Down the left pavement, toward the ego."""
    x = start - pedestrian.SPEED * time
    position = (x, plan.KERB_Y + 1.75, float(plan.road_height(x)) + plan.KERB_HEIGHT)
    return rigid(Rotation.from_euler("z", np.pi), position)
