"""What a viewport's splats can be coloured by, and what the colours mean."""

from dataclasses import dataclass
from enum import StrEnum

Colour = tuple[int, int, int]


class Colouring(StrEnum):
    APPEARANCE = "Appearance"
    DEPTH = "Depth"
    NORMALS = "Normals"
    INSTANCES = "Instances"
    CLASSES = "Classes"
    FLOW = "Optical flow"
    LIDAR_RANGE = "LiDAR range"
    LIDAR_INTENSITY = "LiDAR intensity"
    PROVENANCE = "Provenance"
    TRUST = "Trust"

    @classmethod
    def _missing_(cls, value: object) -> "Colouring":
        """A setting typed by hand may be in any case, and a wrong one must not stop the drawing."""
        return next((each for each in cls if each.lower() == str(value).lower()), cls.APPEARANCE)

    @property
    def measures(self) -> bool:
        """Whether it shows what the sensors write, in which a host's meshes have no part."""
        return self not in (Colouring.APPEARANCE, Colouring.PROVENANCE, Colouring.TRUST)


@dataclass(frozen=True)
class Legend:
    text: str = ""
    swatches: tuple[tuple[str, Colour], ...] = ()
    """Of what is in the picture. Their names may come from the stage."""
