"""Splat files, meshes and scenes into one another."""
