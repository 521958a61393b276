"""NVIDIA NuRec packages: the volume, and the rig and tracks of a drive."""
