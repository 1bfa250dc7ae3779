"""TTNN: reduction."""
