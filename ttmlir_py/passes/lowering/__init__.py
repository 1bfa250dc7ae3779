"""Rewrites of TTIR ops that are not one TTNN op, a file for each family."""
