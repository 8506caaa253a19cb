"""The loop file: its keys, its loader and its warnings."""
