"""What produces a candidate."""
