"""Steps that are layers of a network: products, norms, attention, caches and windows."""

from collections.abc import Sequence
from math import prod

from xdsl.ir import SSAValue

from tools.fuzzing.graphs import Graph, need
from tools.fuzzing.steps.base import floats, optional, step
from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.ops.common import divisors
from ttmlir_py.hardware.tensors import Shape


@step(3)
def product(g: Graph, x: SSAValue) -> SSAValue:
    *batch, _, inner = floats(x, 2)
    columns, is_transposed = g.size(), g.chance(0.3)
    need(prod(shape_of(x)) * columns < g.scale.most_products)
    matrix = (columns, inner) if is_transposed else (inner, columns)
    outer = g.random.choice([(), (), batch, [g.size(5) if size == 1 else 1 for size in batch]])
    weight = g.argument((*outer, *matrix), dtype_of(x), is_weight=True)
    if (bias := optional(g, x, (columns,))) is None:
        return g.op("matmul", x, weight, transpose_b=is_transposed)
    return g.op("linear", x, weight, bias, transpose_b=is_transposed)


@step(2)
def softmax(g: Graph, x: SSAValue) -> SSAValue:
    floats(x, 1)
    return g.op("softmax", x, dimension=g.random.choice((-1, g.dim(x))))


@step(2)
def norm(g: Graph, x: SSAValue) -> SSAValue:
    width = floats(x, 1)[-1:]
    affine = [optional(g, x, width), optional(g, x, width)]
    return g.op(g.random.choice(["layer_norm", "rms_norm"]), x, *affine, normalized_shape=width)


@step(2)
def attention(g: Graph, x: SSAValue) -> SSAValue:
    batch, heads, rows, size = floats(x, 4, 4)
    is_causal = g.chance(0.4)
    keys = rows if is_causal else g.size()
    need(batch * heads * rows * keys < g.scale.most_volume)
    shared = g.random.choice([count for count in range(1, heads + 1) if heads % count == 0])
    key, value = (g.argument((batch, shared, keys, size), dtype_of(x)) for _ in range(2))
    mask = None if is_causal else optional(g, x, (g.random.choice((1, batch)), 1, rows, keys))
    return g.op("scaled_dot_product_attention", x, key, value, mask, is_causal=is_causal)


@step()
def group_norm(g: Graph, x: SSAValue) -> SSAValue:
    channels = floats(x, 4, 4)[-1:]
    affine = [optional(g, x, channels), optional(g, x, channels)]
    groups = g.random.choice(divisors(channels[0]))
    return g.op("group_norm", x, None, *affine, num_groups=groups, channel_dim=3, epsilon=1e-5)


@step()
def batch_norm(g: Graph, x: SSAValue) -> SSAValue:
    channels = floats(x, 2, 5)[1:2]
    statistics = [g.argument(channels, dtype_of(x), is_weight=True) for _ in range(4)]
    return g.op("batch_norm_inference", x, *statistics, epsilon=1e-5, dimension=1)


@step()
def decode(g: Graph, x: SSAValue) -> SSAValue:
    """Attention of one new position for each user, over a cache."""
    users, heads, size = floats(x, 3, 3)
    shape = (users, g.random.choice(divisors(heads)), g.size(), size)
    key, value = (g.argument(shape, dtype_of(x)) for _ in range(2))
    query = g.builder.reshape(x, (1, users, heads, size))
    positions = g.argument((users,), DataType.I32)
    return g.op("scaled_dot_product_attention_decode", query, key, value, None, positions, None)


@step(2)
def write_cache(g: Graph, x: SSAValue) -> SSAValue:
    users, heads, length, size = floats(x, 4, 4)
    offset = g.random.choice((0, 0, 1))
    if g.chance(0.5):
        cache = g.argument((users + offset, heads, length + g.size(64) - 1, size), dtype_of(x))
        g.builder.emit(ttir.FillCacheOp, [cache, x], {"batch_offset": offset})
        return cache
    cache = g.argument((length + offset, heads, g.size(), size), dtype_of(x))
    positions = g.argument((g.random.choice((1, length)),), DataType.I32)
    operands = [cache, g.builder.slice(x, 0, 0, 1), positions]
    g.builder.emit(ttir.UpdateCacheOp, operands, {"batch_offset": offset})
    return cache


def _window(g: Graph, kernel: Shape, may_dilate: bool = True) -> dict[str, Shape]:
    return {
        "stride": tuple(g.random.choice((1, 1, 2, 3)) for _ in kernel),
        "padding": tuple(g.random.randint(0, size // 2) for size in kernel),
        "dilation": tuple(1 + (may_dilate and g.chance(0.15)) for _ in kernel),
    }


def _filters(g: Graph, x: SSAValue, kernel: Shape) -> tuple[int, int]:
    """The number of groups, and of output channels."""
    channels = shape_of(x)[-1]
    groups = g.random.choice((channels, *divisors(channels)[-2:])) if g.chance(0.25) else 1
    outputs = groups * g.size(2 if groups > 4 else 2 * channels + 64)
    need(prod(shape_of(x)) * outputs * prod(kernel) < g.scale.most_products)
    need(channels * outputs * prod(kernel) < g.scale.most_volume)
    return groups, outputs


@step(5)
def convolution(g: Graph, x: SSAValue) -> SSAValue:
    *_, channels = shape = floats(x, 3, 5)
    kernel = tuple(g.random.choice((1, 1, 2, 3, 3, 3, 5, 7)) for _ in shape[2:])
    groups, outputs = _filters(g, x, kernel)
    weight = g.argument((outputs, channels // groups, *kernel), dtype_of(x), is_weight=True)
    bias = optional(g, x, (*[1] * (len(shape) - 1), outputs))
    window = _window(g, kernel)
    if len(kernel) == 1:
        window["padding"] *= 2
    if len(kernel) == 3:
        del window["dilation"]
    return g.op(f"conv{len(kernel)}d", x, weight, bias, groups=groups, **window)


@step(2)
def transposed_convolution(g: Graph, x: SSAValue) -> SSAValue:
    channels = floats(x, 4, 4)[-1]
    kernel = (g.random.randint(1, 4), g.random.randint(1, 4))
    groups, outputs = _filters(g, x, kernel)
    weight = g.argument((channels, outputs // groups, *kernel), dtype_of(x), is_weight=True)
    bias, window = optional(g, x, (1, 1, 1, outputs)), _window(g, kernel)
    extra = tuple(map(g.random.randrange, window["stride"]))
    return g.op("conv_transpose2d", x, weight, bias, groups=groups, output_padding=extra, **window)


@step(3)
def pool(g: Graph, x: SSAValue) -> SSAValue:
    floats(x, 4, 4)
    kernel = (g.random.choice((1, 2, 3, 3, 5)), g.random.choice((2, 3, 3, 7)))
    settings = {"kernel": kernel, "ceil_mode": g.chance(0.3)}
    if g.chance(0.5):
        return g.op("max_pool2d", x, **settings, **_window(g, kernel))
    window = _window(g, kernel, may_dilate=False)
    return g.op("avg_pool2d", x, count_include_pad=g.chance(0.5), **settings, **window)


@step()
def upsample(g: Graph, x: SSAValue) -> SSAValue:
    floats(x, 4, 4)
    mode = g.random.choice(["nearest", "bilinear"])
    return g.op("upsample2d", x, scale_factor=g.random.randint(2, 3), mode=mode)


@step(3)
def general_product(g: Graph, x: SSAValue) -> SSAValue:
    shape = floats(x, 1, 5)
    dims = g.random.sample(range(len(shape)), g.random.randint(1, min(len(shape), 3)))
    split = g.random.randrange(len(dims))
    sizes = [*(shape[dim] for dim in dims), *(g.size(64) for _ in range(g.random.randint(0, 2)))]
    need(prod(shape) * prod(sizes[len(dims) :]) < g.scale.most_products)
    order = g.random.sample(range(len(sizes)), len(sizes))
    other = g.argument([sizes[index] for index in order], dtype_of(x), is_weight=True)
    theirs = tuple(map(order.index, range(len(dims))))
    batch = {"batch_dims_lhs": tuple(dims[:split]), "batch_dims_rhs": theirs[:split]}
    summed = {"contract_dims_lhs": tuple(dims[split:]), "contract_dims_rhs": theirs[split:]}
    return g.op("dot_general", x, other, **batch, **summed)


@step()
def rotary(g: Graph, x: SSAValue) -> SSAValue:
    batch, _, rows, size = floats(x, 4, 4)
    shape = (g.random.choice((1, 1, batch)), 1, rows, size)
    return g.op("rotary_embedding", x, *(g.argument(shape, dtype_of(x), True) for _ in range(2)))


@step()
def heads(g: Graph, x: SSAValue) -> SSAValue | Sequence[SSAValue]:
    if len(shape := floats(x, 3, 4)) == 4:
        return g.op("concatenate_heads", x)
    params = {"num_heads": g.random.choice(divisors(shape[-1])), "transpose_key": g.chance(0.3)}
    together = g.builder.concat([x, g.partner(x, shape), g.partner(x, shape)], 2)
    return g.builder.emit(ttir.SplitQueryKeyValueAndSplitHeadsOp, [together], params).results


@step()
def write_pages(g: Graph, x: SSAValue) -> SSAValue:
    users, heads, length, size = floats(x, 4, 4)
    pages = ceil_div(length, TILE)
    cache = g.argument((users * pages + 1, heads, TILE, size), dtype_of(x))
    table, index = (g.argument(shape, DataType.I32) for shape in ((users, pages), (users,)))
    if g.chance(0.5):
        g.builder.emit(ttir.PagedFillCacheOp, [cache, x, table, index], {})
    else:
        rows = g.builder.reshape(g.builder.slice(x, 2, 0, 1), (1, users, heads, size))
        g.builder.emit(ttir.PagedUpdateCacheOp, [cache, rows, index, table], {})
    return cache


@step()
def global_pool(g: Graph, x: SSAValue) -> SSAValue:
    floats(x, 4, 4)
    return g.op("global_avg_pool2d", x)
