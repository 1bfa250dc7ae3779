"""Tenstorrent's MLIR toolchain in Python."""
