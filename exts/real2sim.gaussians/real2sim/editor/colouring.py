"""What a viewport's splats can be coloured by."""

from enum import StrEnum

from real2sim.scene import provenance, trust


class Colouring(StrEnum):
    APPEARANCE = "Appearance"
    PROVENANCE = "Provenance"
    TRUST = "Trust"

    @classmethod
    def _missing_(cls, value: object) -> "Colouring":
        """A setting typed by hand may be in any case, and a wrong one must not stop the drawing."""
        return cls.__members__.get(str(value).upper(), cls.APPEARANCE)

    @property
    def legend(self) -> str:
        return {Colouring.PROVENANCE: provenance.LEGEND, Colouring.TRUST: trust.LEGEND}.get(self, "")
