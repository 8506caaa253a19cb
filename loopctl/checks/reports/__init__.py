"""Finding out which tests a command ran, and how each ended, with no help from the user."""
