"""TTNN: attention."""
