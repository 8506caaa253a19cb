"""Carrying out what was approved, once."""
