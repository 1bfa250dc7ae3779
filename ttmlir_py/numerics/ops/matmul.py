"""Matrix products."""

from math import prod

import numpy as np

from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.arrays import Array
from ttmlir_py.numerics.kernels import kernel
from ttmlir_py.numerics.ops.activations import activate, biased
from ttmlir_py.numerics.sums import factors


@kernel("matmul", "linear")
def matmul(
    a: Array,
    b: Array,
    bias: Array | None = None,
    *,
    results: tuple[TensorSpec, ...],
    transpose_a: bool = False,
    transpose_b: bool = False,
    activation: str | None = None,
    matmul_program_config: Config | None = None,
) -> Array:
    a, b = factors(a, b, results[0])
    a = a.swapaxes(-1, -2) if transpose_a and a.ndim > 1 else a
    b = b.swapaxes(-1, -2) if transpose_b and b.ndim > 1 else b
    if a.ndim > 2 and b.ndim == 2:
        # One large product is faster than one for each matrix of the batch.
        rows = a.reshape(prod(a.shape[:-1]), a.shape[-1])
        product = (rows @ b).reshape(*a.shape[:-1], b.shape[-1])
    else:
        product = np.atleast_1d(a @ b)
    fused = matmul_program_config.get("fused_activation") if matmul_program_config else None
    product = activate(biased(product, bias), fused, overwrite=True)
    return activate(product, activation, overwrite=True)


@kernel("dot_general")
def dot_general(
    lhs: Array,
    rhs: Array,
    *,
    results: tuple[TensorSpec, ...],
    batch_dims_lhs: tuple[int, ...],
    contract_dims_lhs: tuple[int, ...],
    batch_dims_rhs: tuple[int, ...],
    contract_dims_rhs: tuple[int, ...],
) -> Array:
    def matrices(array: Array, batch: tuple[int, ...], contracted: tuple[int, ...]) -> Array:
        free = tuple(dim for dim in range(array.ndim) if dim not in batch + contracted)
        sizes = [prod(array.shape[dim] for dim in dims) for dims in (batch, free, contracted)]
        return array.transpose(batch + free + contracted).reshape(sizes)

    lhs, rhs = factors(lhs, rhs, results[0])
    left = matrices(lhs, batch_dims_lhs, contract_dims_lhs)
    right = matrices(rhs, batch_dims_rhs, contract_dims_rhs)
    return (left @ right.swapaxes(1, 2)).reshape(results[0].shape)
