"""One chip's result of each collective, from the operands of its peers (`hardware.exchanges`)."""

from functools import reduce

import numpy as np

from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.numerics.dtypes import Array, compute_dtype
from ttmlir_py.numerics.kernels import kernel, moves

Results = tuple[TensorSpec, ...]

_REDUCTIONS = {"sum": np.add, "max": np.maximum, "min": np.minimum}


def _part(x: Array, block: Shape, shape: Shape) -> Array:
    spans = (slice(at * size, (at + 1) * size) for at, size in zip(block, shape, strict=True))
    return x[(*spans, ...)]


@kernel("mesh_shard", "mesh_partition", "distribute_tensor", "aggregate_tensor")
@moves
def regroup(*parts: Array, results: Results, block: Shape | None = None) -> Array:
    """One block of a tensor, or else the tensor of which `parts` are the blocks in row order."""
    shape, joined = results[0].shape, list(parts)
    if block is not None:
        return _part(parts[0], block, shape)
    for dim in reversed(range(len(shape))):
        if shape[dim] > (size := parts[0].shape[dim]):
            count = shape[dim] // size
            runs = range(0, len(joined), count)
            joined = [np.concatenate(joined[start : start + count], dim) for start in runs]
    return joined[0]


@kernel("all_gather")
@moves
def all_gather(*parts: Array, all_gather_dim: int) -> Array:
    return np.concatenate(parts, all_gather_dim)


@kernel("all_reduce", "all_reduce_async")
def all_reduce(*parts: Array, reduce_type: str) -> Array:
    return reduce(_REDUCTIONS[reduce_type], parts)


@kernel("reduce_scatter")
def reduce_scatter(*parts: Array, reduce_type: str, block: Shape, results: Results) -> Array:
    own = [_part(part, block, results[0].shape) for part in parts]
    return all_reduce(*own, reduce_type=reduce_type)


@kernel("collective_permute", "collective_broadcast")
@moves
def receive(*sent: Array, results: Results) -> Array:
    return sent[0] if sent else np.zeros(results[0].shape, compute_dtype(results[0].dtype))


@kernel("all_to_all")
@moves
def all_to_all(*parts: Array, split_dim: int, concat_dim: int, position: int) -> Array:
    own = [np.split(part, len(parts), split_dim)[position] for part in parts]
    return np.concatenate(own, concat_dim)


def _normalize(
    operands: tuple[Array | None, ...], position: int, peers: int, epsilon: float, centred: bool
) -> Array:
    """Each peer gives its input, its weight, its bias if the op has one, and its residual."""
    count = len(operands) // peers
    inputs, residuals = operands[::count], operands[count - 1 :: count]
    rows = np.concatenate(np.array(inputs), -1)
    if residuals[0] is not None:
        rows = rows + np.concatenate(np.array(residuals), -1)
    if centred:
        rows = rows - rows.mean(-1, keepdims=True)
    scale = np.sqrt(np.square(rows).mean(-1, keepdims=True) + epsilon)
    result = np.split(rows, peers, -1)[position] / scale
    affine = operands[position * count + 1 : (position + 1) * count - 1]
    for apply, values in zip((np.multiply, np.add), affine, strict=False):
        result = result if values is None else apply(result, values.reshape(-1))
    return result


@kernel("distributed_rms_norm")
def rms_norm(*operands: Array | None, position: int, peers: int, epsilon: float) -> Array:
    return _normalize(operands, position, peers, epsilon, centred=False)


@kernel("distributed_layer_norm")
def layer_norm(*operands: Array | None, position: int, peers: int, epsilon: float) -> Array:
    return _normalize(operands, position, peers, epsilon, centred=True)
