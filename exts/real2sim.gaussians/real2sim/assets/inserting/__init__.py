"""Actors from other files, placed in a scene and lit like it."""
