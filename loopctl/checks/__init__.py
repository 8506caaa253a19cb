"""What turns a candidate into a verdict."""
