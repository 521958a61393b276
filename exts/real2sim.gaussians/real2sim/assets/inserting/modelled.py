"""What a mesh does not say of itself: its class, and which way it faces."""

import re
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from real2sim.assets.transforming import transformed
from real2sim.scene.model import Actor
from real2sim.scene.vehicles.bodywork import is_vehicle
from real2sim.support.arrays import Array

_LABELS = {
    # The words of a file's name that stand for each class. The more particular come first.
    "cone": ("cone", "trafficcone"),
    "motorcycle": ("motorcycle", "motorbike"),
    "cyclist": ("cyclist",),
    "bicycle": ("bicycle", "bike"),
    "pedestrian": ("pedestrian", "person", "human", "man", "woman", "child", "boy", "girl", "worker"),
    "dog": ("dog",),
    "bus": ("bus",),
    "truck": ("truck", "lorry", "pickup"),
    "van": ("van", "ambulance"),
    "car": ("car", "sedan", "hatchback", "suv", "taxi"),
}
_SOLES_AND_ANKLES, _LEAST_TOES = ((0.0, 0.03), (0.08, 0.1)), 0.005
"""Shares of a person's height."""
_CLEARLY = 1.3


def guessed_label(file_name: str) -> str | None:
    """The class that a name such as `CesiumMan` or `traffic_cone-2` tells."""
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", file_name)}
    return next((label for label, names in _LABELS.items() if words.intersection(names)), None)


def facing_forward(actor: Actor) -> Actor:
    """A vehicle or a person that was modelled sideways gets a quarter turn. A person follows their toes."""
    length, width, height = actor.size
    if actor.label == "pedestrian":
        forward, left = _toes(actor.gaussians.means / height)
        sideways = abs(left) > max(_CLEARLY * abs(forward), _LEAST_TOES)
    else:
        sideways, left = is_vehicle(actor.label) and width > _CLEARLY * length, 1.0
    if not sideways:
        return actor
    turn = Rotation.from_euler("z", -90 * np.sign(left), degrees=True)
    gaussians = transformed(actor.gaussians, turn, np.zeros(3), 1.0)
    return replace(actor, size=(width, length, height), gaussians=gaussians)


def _toes(points: Array) -> Array:
    """[2] how far the soles reach past the ankles, on average, of a figure whose height is 1."""
    soles, ankles = (
        points[(low <= points[:, 2]) & (points[:, 2] <= high), :2] for low, high in _SOLES_AND_ANKLES
    )
    if not (len(soles) and len(ankles)):
        return np.zeros(2)
    return (soles - ankles[KDTree(ankles).query(soles)[1]]).mean(axis=0)
