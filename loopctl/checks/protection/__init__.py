"""Telling the verifier from the work, by what a command reaches and how a project is laid out."""
