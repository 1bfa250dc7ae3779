"""TTIR: matmul."""
