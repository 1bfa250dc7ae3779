"""Arrays to `.npz` files."""

from collections.abc import Mapping, Sequence

import numpy as np

from ttmlir_py.files import StrPath, atomic_write
from ttmlir_py.numerics.dtypes import BFLOAT16, Array


def write_arrays(path: StrPath, arrays: Mapping[str, Array] | Sequence[Array]) -> None:
    """An `.npz` with bfloat16 as float32, which NumPy alone can read."""
    if not isinstance(arrays, Mapping):
        arrays = {f"arr_{index}": array for index, array in enumerate(arrays)}
    plain = {name: a.astype(np.float32) if a.dtype == BFLOAT16 else a for name, a in arrays.items()}
    with atomic_write(path) as stream:
        np.savez(stream, **plain)  # pyright: ignore[reportArgumentType]
