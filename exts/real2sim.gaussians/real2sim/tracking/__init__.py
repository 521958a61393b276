"""Tracks for a log without labels, found in its LiDAR sweeps."""
