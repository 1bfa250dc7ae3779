"""Runs a binary on a device."""
