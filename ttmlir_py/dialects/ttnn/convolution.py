"""TTNN: convolution."""
