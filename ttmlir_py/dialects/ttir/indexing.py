"""TTIR: indexing."""
