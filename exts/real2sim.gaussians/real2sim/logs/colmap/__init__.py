"""COLMAP's sparse models: posed images, with no scale, up axis or clock."""
