"""The one tool-calling conversation that makers and checkers share."""
