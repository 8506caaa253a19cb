"""The loop, its breakers, and how a run starts and ends."""
