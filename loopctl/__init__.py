"""Agent loops you can leave alone overnight."""

__version__ = "0.1.0"
