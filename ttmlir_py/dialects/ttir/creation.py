"""TTIR: creation."""
