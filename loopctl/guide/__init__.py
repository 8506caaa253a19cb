"""Getting started: a loop file that fits the repository, and a check that it will work tonight."""
