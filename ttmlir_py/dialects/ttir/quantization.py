"""TTIR: quantization."""
