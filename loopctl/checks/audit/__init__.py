"""Trying the known shortcuts against a project's own checks, with no model."""
