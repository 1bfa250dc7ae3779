"""StableHLO and PyTorch to TTIR."""
