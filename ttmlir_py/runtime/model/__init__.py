"""The model device: NumPy in place of a chip, with the chip's memory, formats and rounding."""

from ttmlir_py.runtime.model.device import ModelDevice

__all__ = ["ModelDevice"]
