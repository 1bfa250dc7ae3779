"""TTNN: layout."""
