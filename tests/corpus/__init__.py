"""Ways to turn a check green, with the work and without it. All were written by a model."""
