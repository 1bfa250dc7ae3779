"""TTNN: indexing."""
