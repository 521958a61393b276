"""Weather and light, painted over a rendered picture through its depth."""
