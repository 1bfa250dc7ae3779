"""Chooses a layout, a memory and a strategy that fits for every TTNN op."""
