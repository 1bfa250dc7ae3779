"""TTNN: creation."""
