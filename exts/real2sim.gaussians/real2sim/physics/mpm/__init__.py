"""The material point method: one substep of a deforming body, tuned for a CPU and in the Warp language."""
