"""TTIR: convolution."""
