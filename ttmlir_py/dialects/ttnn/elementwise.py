"""TTNN: elementwise."""
