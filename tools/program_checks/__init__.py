"""Real programs on the simulator, each checked against the CPU or lavapipe."""
