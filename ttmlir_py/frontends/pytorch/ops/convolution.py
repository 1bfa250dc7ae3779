"""Convolutions. PyTorch's have the channels before the space."""

from collections.abc import Sequence
from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, converts
from ttmlir_py.frontends.pytorch.ops.matmul import require_one_kind

_CHANNELS_FIRST: dict[int, dict[str, int]] = {
    2: {"channel_dim": 1, "height_dim": 2, "width_dim": 3},
    3: {"channel_dim": 1, "depth_dim": 2, "height_dim": 3, "width_dim": 4},
}


@converts("convolution")
def convolution(
    b: NodeBuilder,
    x: SSAValue,
    weight: SSAValue,
    bias: SSAValue | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> SSAValue:
    require_one_kind(x, weight)
    rank = len(b.shape) - 2
    stride, padding, dilation, output_padding = (
        tuple(each) * (rank // len(each)) for each in (stride, padding, dilation, output_padding)
    )
    if rank == 1:
        x, weight = (b.reshape(v, (*shape_of(v)[:2], 1, shape_of(v)[2])) for v in (x, weight))
        stride, dilation, rank = (1, *stride), (1, *dilation), 2
        padding, output_padding = (0, *padding), (0, *output_padding)
    if bias is not None:
        bias = b.reshape(bias, (1, b.shape[1], *[1] * rank))
    params = {"stride": stride, "padding": padding, "groups": groups, **_CHANNELS_FIRST[rank]}
    if rank == 2:
        cls = ttir.ConvTranspose2dOp if transposed else ttir.Conv2dOp
        params |= {"output_padding": output_padding} if transposed else {}
        return b(cls, x, weight, bias, dilation=dilation, **params)
    weight = b.dilate(weight, (1, 1, *dilation), 0)
    if transposed:
        edges = [size - 1 - pad for size, pad in zip(shape_of(weight)[2:], padding, strict=True)]
        margins = [(edge, edge + more) for edge, more in zip(edges, output_padding, strict=True)]
        x = b.pad(b.dilate(x, (1, 1, *stride), 0), [(0, 0), (0, 0), *margins], 0)
        weight = _turned(b, weight, groups)
        params |= {"stride": (1, 1, 1), "padding": (0, 0, 0)}
    return b(ttir.Conv3dOp, x, weight, bias, **params)


def _turned(b: NodeBuilder, weight: SSAValue, groups: int) -> SSAValue:
    """A transposed convolution's weight, as the plain convolution that equals it wants it."""
    takes, gives, *kernel = shape_of(weight)
    grouped = b.reshape(weight, (groups, takes // groups, gives, prod(kernel)))
    flipped = b.reverse(b.permute(grouped, (0, 2, 1, 3)), [3])
    return b.reshape(flipped, (groups * gives, takes // groups, *kernel))
