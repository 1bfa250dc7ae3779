"""TTIR: normalization."""
