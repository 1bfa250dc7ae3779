"""TTIR: sorting."""
