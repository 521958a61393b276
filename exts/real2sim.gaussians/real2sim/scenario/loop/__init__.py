"""One run: sensors, a policy, the ego, the other actors and physics, in turn."""
