"""LiDAR: rays cast through the Gaussians, and the sweeps that they make."""
