"""Actors as bodies that roll, collide and crumple."""
