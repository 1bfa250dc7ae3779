"""TTNN: normalization."""
