"""TTNN: matmul."""
