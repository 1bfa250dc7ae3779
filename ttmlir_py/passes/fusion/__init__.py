"""Finds, in canonical TTIR, the computations that the vendor has one op for."""
