"""What sorting ops compute. Ties always keep their order."""

import numpy as np

from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import kernel


def _order(x: Array, dim: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(x, dim, kind="stable")
    # Reversed rather than negated: not every integer has a negative, and NaN is the greatest.
    backwards = np.argsort(np.flip(x, dim), dim, kind="stable")
    return x.shape[dim] - 1 - np.flip(backwards, dim)


@kernel("sort")
def sort(x: Array, *, dim: int, descending: bool) -> tuple[Array, Array]:
    order = _order(x, dim, descending)
    return np.take_along_axis(x, order, dim), order


@kernel("topk")
def topk(x: Array, *, k: int, dim: int, largest: bool) -> tuple[Array, Array]:
    order = _order(x, dim, largest).take(np.arange(k), dim)
    return np.take_along_axis(x, order, dim), order


@kernel("sampling")
def sampling(
    values: Array, indices: Array, k: Array, p: Array, temp: Array, *, seed: int | None
) -> Array:
    scores, order = sort(values * temp[:, None], dim=1, descending=True)
    weights = np.exp(scores - scores[:, :1]) * (np.arange(scores.shape[1]) < k[:, None])
    running = np.cumsum(weights, 1)
    total = np.where(running >= p[:, None] * running[:, -1:], running, running[:, -1:]).min(1)
    draws = np.random.default_rng(seed or None).random(len(total)) * total
    rows = np.arange(len(total))
    return indices[rows, order[rows, (running < draws[:, None]).sum(1)]]
