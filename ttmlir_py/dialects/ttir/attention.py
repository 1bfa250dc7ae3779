"""TTIR: attention."""
