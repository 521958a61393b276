"""Errors, safe output, progress and checked JSON, shared by every package."""
