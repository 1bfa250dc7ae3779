"""Torch tensors as arrays and back, with no copy, and no import unless the caller has torch."""

import sys
from typing import Any

import numpy as np

from ttmlir_py.errors import InputError
from ttmlir_py.numerics.dtypes import BFLOAT16, Array

UPDATED = "updated:"
"""A result named `updated:x` is the new value of argument `x`, which a call writes back."""


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def from_torch(tensor: Any) -> Array:
    torch = sys.modules["torch"]
    try:
        if tensor.dtype == torch.bfloat16:
            return tensor.detach().view(torch.int16).numpy(force=True).view(BFLOAT16)
        return tensor.numpy(force=True)
    except (TypeError, RuntimeError) as error:  # It is sparse, has no data, or is of a rare type.
        raise InputError(f"a tensor of {tensor.dtype} cannot be read: {error}") from None


def to_torch(array: Array) -> Any:
    torch = sys.modules["torch"]
    array = np.require(array, requirements="W")
    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
