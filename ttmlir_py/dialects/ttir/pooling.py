"""TTIR: pooling."""
