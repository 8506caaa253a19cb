"""Private copies of the repository, and the sandbox that commands run in."""
