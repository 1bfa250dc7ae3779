"""TTNN: pooling."""
