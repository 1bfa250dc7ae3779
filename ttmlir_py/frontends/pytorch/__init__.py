"""PyTorch to TTIR: `tracing` gives a graph of ATen ops, and `importer` converts it by `ops/`."""
