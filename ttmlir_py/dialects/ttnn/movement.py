"""TTNN: movement."""
