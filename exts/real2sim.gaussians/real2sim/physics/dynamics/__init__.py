"""Kernels for bodies as wholes: their motion, their wheels, and their contacts."""
