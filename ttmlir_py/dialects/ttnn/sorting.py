"""TTNN: sorting."""
