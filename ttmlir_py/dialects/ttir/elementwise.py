"""TTIR: elementwise."""
