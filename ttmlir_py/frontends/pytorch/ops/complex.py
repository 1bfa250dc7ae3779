"""Complex tensors, as far as rotary embeddings use them. Each is held as its `view_as_real`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, Unsupported, converts_complex
from ttmlir_py.frontends.pytorch.ops.indexing import take_at
from ttmlir_py.frontends.pytorch.ops.movement import expand, same_elements, select, slice_of

converts_complex(
    "_unsafe_view", "alias", "clone", "detach", "lift_fresh_copy", "squeeze", "unsqueeze",
    "view.default", "view_as_complex", "view_as_real",
)(same_elements)  # fmt: skip
converts_complex("expand")(expand)
converts_complex("index.Tensor")(take_at)


def _along(convert: Any, b: NodeBuilder, x: SSAValue, dim: int, *rest: Any) -> SSAValue:
    return convert(b, x, dim % b.example(0).ndim, *rest)


converts_complex("select.int")(partial(_along, select))
converts_complex("slice.Tensor")(partial(_along, slice_of))


@converts_complex("permute")
def permute(b: NodeBuilder, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return b.permute(x, [*(dim % len(dims) for dim in dims), len(dims)])


def _parts(b: NodeBuilder, x: Any, position: int) -> list[SSAValue]:
    """The real and imaginary parts of an operand, each with a last dimension of 1."""
    if not isinstance(x, SSAValue) or not b.example(position).is_complex():
        raise Unsupported("on a complex tensor and a real one or a number")
    return [slice_of(b, b.cast(x, b.dtype), -1, start, start + 1) for start in (0, 1)]


@converts_complex("complex")
def join(b: NodeBuilder, *parts: SSAValue) -> SSAValue:
    shape = (*b.shape[:-1], 1)
    return b.concat(
        [b.broadcast(b.reshape(x, (*shape_of(x), 1)), shape) for x in parts], len(shape) - 1
    )


@converts_complex("polar")
def polar(b: NodeBuilder, size: SSAValue, angle: SSAValue) -> SSAValue:
    parts = (b.apply(ttir.MultiplyOp, size, b(cls, angle)) for cls in (ttir.CosOp, ttir.SinOp))
    return join(b, *parts)


@converts_complex("mul.Tensor")
def multiply(b: NodeBuilder, x: SSAValue, y: Any) -> SSAValue:
    (p, q), (r, s), times = _parts(b, x, 0), _parts(b, y, 1), partial(b.apply, ttir.MultiplyOp)
    real = b(ttir.SubtractOp, times(p, r), times(q, s))
    return b.concat([real, b(ttir.AddOp, times(p, s), times(q, r))], len(b.shape) - 1)
