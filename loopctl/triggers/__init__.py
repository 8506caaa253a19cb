"""From a loop file and the world to a reason to run, or a reason not to."""
