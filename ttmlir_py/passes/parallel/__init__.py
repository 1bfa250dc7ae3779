"""Spreads a program that was written for one chip over a mesh."""
