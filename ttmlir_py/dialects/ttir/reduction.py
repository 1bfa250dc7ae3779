"""TTIR: reduction."""
