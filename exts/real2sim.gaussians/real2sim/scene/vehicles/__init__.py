"""The parametric bodywork of a vehicle: its measures, its surface, its named parts and its mesh."""
