"""TTNN: cache."""
