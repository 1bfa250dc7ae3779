"""TTIR: movement."""
