"""TTIR: cache."""
