"""Passes from TTIR to a planned TTNN program."""
