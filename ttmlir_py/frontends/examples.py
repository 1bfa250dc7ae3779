"""Which of a model's example arguments are tensors, and how the others are held to their values."""

from typing import Any

import numpy as np


def is_tensor(value: object) -> bool:
    """A torch tensor, a NumPy array, or another kind of array, such as a `DeviceTensor`."""
    return hasattr(type(value), "__array__") and not isinstance(value, np.generic)


def is_same_value(fixed: Any, given: Any) -> bool:
    """1 and 1.0 differ, since they give results of different types. NaN equals itself."""
    if fixed is given:
        return True
    if is_tensor(fixed) or is_tensor(given) or isinstance(fixed, float) != isinstance(given, float):
        return False
    return bool(fixed == given or (fixed != fixed and given != given))
