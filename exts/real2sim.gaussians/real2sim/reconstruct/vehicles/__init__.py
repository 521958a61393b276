"""Whole vehicles: each is fitted with a bodywork, trained against it, and completed where it was not seen."""
