"""What a body is built of: its solid, the matter of each particle, and its wheels."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce

import numpy as np

from real2sim.physics.mpm import layout
from real2sim.physics.solid import Solid, fill_solid
from real2sim.scene.materials import AnyMaterial, Material, MaterialType, VehicleMaterial, Zone
from real2sim.scene.vehicles.bodywork import Bodywork
from real2sim.scene.vehicles.surface import TYRE_WIDTH, Faces
from real2sim.support.arrays import Array

_ZONES = list(Zone)
_LONGEST_CRUMPLE = 1.6
_DOOR_DEPTH, _BULKHEAD = 0.25, 0.2
"""A door's share of the width, and the metres at each end of the cabin that are strong from side to side."""
_BALLAST = 0.5
"""The share by which the floor is denser than its zone, and the belt line lighter: running gear lies low."""


@dataclass(frozen=True, eq=False)
class Structure:
    solid: Solid
    material: AnyMaterial
    matter: Array
    """[MATTER_FIELDS, P]."""
    zones: Array | None = None
    """[P] each particle's place in `Zone`, if it is a `VehicleMaterial`."""
    feet: Array | None = None
    """[4, 3] the bottom of each tyre, in the order of `Wheel`."""
    wheel_radius: float = 0.0

    @property
    def kind(self) -> MaterialType:
        return self.material.kind if isinstance(self.material, Material) else MaterialType.FOAM

    @cached_property
    def mass(self) -> float:
        return float(self.matter[layout.MASS].sum())

    @cached_property
    def core(self) -> Array:
        """[P] weights that sum to 1: the part that stands for the whole. In a vehicle, that is the cabin."""
        weights = self.matter[layout.MASS] * (self.within(Zone.CABIN) if self.within(Zone.CABIN).any() else 1)
        return weights / weights.sum()

    @cached_property
    def core_middle(self) -> Array:
        return self.core @ self.solid.particles

    @property
    def hubs(self) -> Array:
        """[4, 3], or none."""
        return np.zeros((0, 3)) if self.feet is None else self.feet + np.array([0, 0, self.wheel_radius])

    def within(self, zone: Zone) -> Array:
        """[P] bool."""
        return np.full(self.matter.shape[1], self.zones == _ZONES.index(zone))


def vehicle_structure(
    body: Bodywork,
    material: AnyMaterial,
    cell: float,
    origin: tuple[float, ...] = (0.0, 0.0, 0.0),
    solid: Solid | None = None,
) -> Structure:
    """`origin` is where the bodywork's own lies. A `solid` stands in for its shape. Sand has no wheels."""
    solid = solid or _filled_bodywork(body, origin, cell)
    track = max(body.width - TYRE_WIDTH - 0.05, 0.6 * body.width) / 2
    feet = np.array([(axle, side, 0.0) for axle in body.axles for side in (track, -track)]) + origin
    if isinstance(material, Material):
        plain = uniform_structure(solid, material)
        return (
            plain
            if plain.kind is MaterialType.SAND
            else replace(plain, feet=feet, wheel_radius=body.wheel_radius)
        )
    places = solid.particles - origin
    zones = _zones(body, places, solid.spacing)
    matter = np.array([layout.matter_of(material.zones[zone]) for zone in Zone])[zones].T
    height = np.clip((places[:, 2] - body.clearance) / (body.belt - body.clearance), 0, 1)
    # Stiffness goes with density, or the lightest part's waves would set the substep.
    ballast = np.where(zones == _ZONES.index(Zone.ROOF), 1.0, 1 + _BALLAST * (1 - 2 * height))
    matter[[layout.MASS, layout.SHEAR, layout.LAME]] *= ballast
    return Structure(
        solid,
        material,
        _weighed(matter, solid, material.nominal_mass(body.size)),
        zones,
        feet,
        body.wheel_radius,
    )


def uniform_structure(solid: Solid, material: Material) -> Structure:
    matter = np.repeat(layout.matter_of(material)[:, None], len(solid.volumes), axis=1)
    return Structure(solid, material, _weighed(matter, solid, material.mass))


def convex_solid(
    box: Array, cell: float, normals: Array | None = None, reaches: Array | None = None
) -> Solid:
    """A `box` [2, 3], less what lies further along any of the unit `normals` [K, 3] than `reaches` [K]."""
    planes = np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), np.append(box[1], -box[0])])
    if normals is not None and reaches is not None:
        planes = np.vstack([planes, np.column_stack([normals, reaches])])
    return fill_solid(
        lambda x, y, z: reduce(np.maximum, (a * x + b * y + c * z - d for a, b, c, d in planes)), box, cell
    )


def as_plain_material(material: AnyMaterial, size: tuple[float, ...]) -> Material:
    """For an actor that is no vehicle, a vehicle's material is that of its front, with its mass."""
    if isinstance(material, VehicleMaterial):
        return replace(
            material.zones[Zone.FRONT], friction=material.friction, mass=material.nominal_mass(size)
        )
    return material


@lru_cache(maxsize=16)
def _filled_bodywork(body: Bodywork, origin: tuple[float, ...], cell: float) -> Solid:
    half = body.length / 2, body.width / 2
    box = np.array([(-half[0], -half[1], body.clearance), (*half, body.height)]) + origin
    return fill_solid(
        lambda *xyz: Faces(body, *(a - b for a, b in zip(xyz, origin, strict=True))).hull, box, cell
    )


def _zones(body: Bodywork, places: Array, spacing: Array) -> Array:
    x, y, z = places.T
    firewall = body.length / 2 - min(max(body.bonnet + 0.1, 0.22 * body.length), _LONGEST_CRUMPLE)
    back = min(0.85 * body.rear_overhang, _LONGEST_CRUMPLE) - body.length / 2
    beside = np.abs(y) > (0.5 - _DOOR_DEPTH) * body.width + 0.01 * spacing[1]
    rules = {
        Zone.ROOF: z > body.belt,
        Zone.FRONT: x > firewall,
        Zone.REAR: x < back,
        Zone.DOORS: beside & (x < firewall - _BULKHEAD) & (x > back + _BULKHEAD),
    }
    return np.select(list(rules.values()), [_ZONES.index(zone) for zone in rules], _ZONES.index(Zone.CABIN))


def _weighed(matter: Array, solid: Solid, mass: float | None) -> Array:
    """From `matter` for each m³."""
    matter[[layout.MASS, layout.REST_VOLUME]] *= solid.volumes
    if mass:
        matter[layout.MASS] *= mass / matter[layout.MASS].sum()
    return matter
