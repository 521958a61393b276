"""NVIDIA NCore V4 sequences, through the `nvidia-ncore` package."""
