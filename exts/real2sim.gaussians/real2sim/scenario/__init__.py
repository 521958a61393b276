"""What-if scenarios: their files, the closed loop, sweeps and results."""
