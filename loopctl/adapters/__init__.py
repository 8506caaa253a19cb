"""The doors to the outside: models, git and processes."""
