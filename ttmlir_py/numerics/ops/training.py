"""What the forward ops of training compute."""

import numpy as np

from ttmlir_py.numerics import sums
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import kernel
from ttmlir_py.numerics.ops.normalization import batch_norm_inference


@kernel("batch_norm_training")
def batch_norm_training(
    x: Array,
    scale: Array,
    offset: Array,
    *running: Array,
    epsilon: float,
    dimension: int,
    momentum: float,
) -> tuple[Array, ...]:
    others = tuple(dim for dim in range(x.ndim) if dim != dimension)
    batch = sums.mean(x, others), sums.variance(x, others)
    normal = batch_norm_inference(x, scale, offset, *batch, epsilon=epsilon, dimension=dimension)
    pairs = zip(running, batch, strict=True)
    return normal, *((1 - momentum) * old + momentum * new.reshape(old.shape) for old, new in pairs)


@kernel("dropout")
def dropout(x: Array, *, prob: float, scale: float, seed: int) -> Array:
    return np.where(np.random.default_rng(seed or None).random(x.shape) < prob, 0, x * scale)
