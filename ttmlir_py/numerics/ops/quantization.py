"""What quantizing ops compute. They are defined in float32, which decides where ties fall."""

import numpy as np
from numpy.typing import ArrayLike

from ttmlir_py.hardware.params import Params
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import kernel


@kernel("quantize", "dequantize", "requantize")
@kernel("quantize_unrolled", "dequantize_unrolled", "requantize_unrolled")
def convert(
    x: Array, *figures: Array, source: Params | None, target: Params | None, axis: int | None = None
) -> Array:
    def along(values: ArrayLike, dim: int | None) -> Array:
        trailing = 0 if dim is None else x.ndim - 1 - dim
        return np.asarray(values, np.float32).reshape(() if dim is None else (-1, *[1] * trailing))

    def scale_and_zero(side: Params, given: tuple[Array, ...]) -> list[Array]:
        if given:
            return [along(values, axis) for values in given]
        return [along(side[key], side["axis"]) for key in ("scales", "zero_points")]

    x = x.astype(np.float32)
    if source is not None:
        scale, zero = scale_and_zero(source, figures[:2])
        x = (x - zero) * scale
    if target is not None:
        scale, zero = scale_and_zero(target, figures[-2:])
        least, most = map(np.float32, target["limits"])
        x = np.clip(np.rint(x / scale) + zero, least, most)
    return x
