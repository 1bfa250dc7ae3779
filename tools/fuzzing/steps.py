"""The ways in which a random graph grows by one op, or by a few that a pass might merge."""

from math import prod

from xdsl.ir import SSAValue

from tools.fuzzing.graphs import NARROW_DTYPES, Graph, Step, need
from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.ops.common import divisors
from ttmlir_py.hardware.tensors import Shape

STEPS: list[Step] = []

_FLOAT_UNARY = "abs neg relu tanh sigmoid silu gelu erf atan relu6 square hardsigmoid softsign"
_INTEGER_UNARY = "abs neg bitwise_not sign"
_FLOAT_BINARY = "add add subtract multiply multiply maximum minimum"
_INTEGER_BINARY = _FLOAT_BINARY + " bitwise_and bitwise_or bitwise_xor"


def step(weight: int = 1):
    def add(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return add


def _floats(x: SSAValue, least_rank: int = 0, most_rank: int = 6) -> tuple[int, ...]:
    need(dtype_of(x).is_float and least_rank <= len(shape_of(x)) <= most_rank)
    return shape_of(x)


def _broadcastable(g: Graph, x: SSAValue) -> SSAValue:
    shape = [1 if g.chance(0.25) else size for size in shape_of(x)]
    other = g.partner(x, shape[g.random.randint(0, len(shape)) :] if g.chance(0.2) else shape)
    return g.builder.broadcast(other, shape_of(x)) if g.chance(0.3) else other


def _optional(g: Graph, x: SSAValue, shape: tuple[int, ...]) -> SSAValue | None:
    return g.argument(shape, dtype_of(x), is_weight=True) if g.chance(0.6) else None


@step(3)
def unary(g: Graph, x: SSAValue) -> SSAValue:
    need(dtype_of(x) not in (DataType.U8, DataType.U16, DataType.U32))
    names = _FLOAT_UNARY if dtype_of(x).is_float else _INTEGER_UNARY
    return g.op(g.random.choice(names.split()), x)


@step(4)
def binary(g: Graph, x: SSAValue) -> SSAValue:
    names = _FLOAT_BINARY if dtype_of(x).is_float else _INTEGER_BINARY
    return g.op(g.random.choice(names.split()), *g.random.sample([x, _broadcastable(g, x)], 2))


@step()
def divide(g: Graph, x: SSAValue) -> SSAValue:
    _floats(x)
    other = _broadcastable(g, x)
    return g.op("div", x, g.op("add", g.op("abs", other), g.builder.scalar(1, other)))


@step()
def choose(g: Graph, x: SSAValue) -> SSAValue:
    """The condition comes from fresh inputs, so rounding cannot flip it."""
    left, right = (g.argument(shape_of(x), dtype_of(x)) for _ in range(2))
    name = g.random.choice(["gt", "ge", "lt", "le", "eq", "ne"])
    condition = g.op(name, left, right, result=DataType.BOOL)
    return g.op("where", condition, x, _broadcastable(g, x), result=dtype_of(x))


@step()
def cast(g: Graph, x: SSAValue) -> SSAValue:
    floats = [DataType.F32, DataType.BF16]
    choices = floats if dtype_of(x).is_float else [*floats, DataType.I32, *NARROW_DTYPES]
    return g.op("typecast", x, result=g.random.choice(choices))


@step(3)
def reshape(g: Graph, x: SSAValue) -> SSAValue:
    shape, rest = [], prod(shape_of(x))
    for _ in range(g.random.randint(0, 4)):
        shape.append(g.random.choice([size for size in range(1, 400) if rest % size == 0]))
        rest //= shape[-1]
    shape.insert(g.random.randint(0, len(shape)), rest)
    return g.op("reshape", x, shape=tuple(shape))


@step(3)
def permute(g: Graph, x: SSAValue) -> SSAValue:
    rank = len(shape_of(x))
    need(rank > 1)
    return g.op("permute", x, permutation=tuple(g.random.sample(range(rank), rank)))


@step(2)
def cut(g: Graph, x: SSAValue) -> SSAValue:
    for dim in {g.dim(x), g.dim(x)}:
        start = g.random.randrange(size := shape_of(x)[dim])
        stop = g.random.randint(start + 1, size)
        x = g.builder.slice(x, dim, start, stop, g.random.choice((1, 1, 1, 2, 3)))
    return x


@step(2)
def concat(g: Graph, x: SSAValue) -> SSAValue:
    dim, shape = g.dim(x), shape_of(x)
    sizes = [g.random.choice((shape[dim], g.size(64))) for _ in range(g.random.randint(1, 3))]
    others = [g.partner(x, ttir.with_entry(shape, dim, size)) for size in sizes]
    return g.op("concat", *g.random.sample([x, *others], len(others) + 1), dim=dim)


@step()
def pad(g: Graph, x: SSAValue) -> SSAValue:
    need(shape_of(x))
    padding = tuple(g.size(33) if g.chance(0.25) else 0 for _ in range(2 * len(shape_of(x))))
    return g.op("pad", x, padding=padding, value=float(g.random.choice((0, 0, 3))))


@step()
def repeat(g: Graph, x: SSAValue) -> SSAValue:
    dim, count = g.dim(x), g.random.choice((2, 3, 5))
    if g.chance(0.5):
        return g.op("repeat_interleave", x, repeats=count, dim=dim)
    return g.op("repeat", x, repeat_dimensions=ttir.with_entry((1,) * len(shape_of(x)), dim, count))


@step()
def broadcast(g: Graph, x: SSAValue) -> SSAValue:
    shape = shape_of(x)
    dim = g.random.randint(0, len(shape))
    stretched = (*shape[:dim], g.size(33), *shape[dim:])
    return g.builder.broadcast(g.builder.reshape(x, ttir.with_entry(stretched, dim, 1)), stretched)


@step()
def reverse(g: Graph, x: SSAValue) -> SSAValue:
    return g.op("reverse", x, dimensions=tuple({g.dim(x), g.dim(x)}))


@step(3)
def reduce(g: Graph, x: SSAValue) -> SSAValue:
    name = g.random.choice(["sum", "max", "min", *["mean"] * dtype_of(x).is_float])
    return g.op(name, x, dim_arg=tuple(sorted({g.dim(x), g.dim(x)})), keep_dim=g.chance(0.5))


@step()
def scan(g: Graph, x: SSAValue) -> SSAValue:
    return g.op("cumsum", x, dim=g.dim(x))


@step()
def argmax(g: Graph, x: SSAValue) -> SSAValue:
    """Of a fresh input, so rounding cannot make a tie."""
    fresh = g.argument(shape_of(x), dtype_of(x))
    return g.op("argmax", fresh, dim_arg=(g.dim(x),), keep_dim=g.chance(0.5))


@step()
def largest(g: Graph, x: SSAValue) -> SSAValue:
    dim = g.dim(x)
    need(shape_of(x)[dim] < g.scale.usual_volume)
    params = {"dim": dim, "k": g.size(shape_of(x)[dim])} if g.chance(0.5) else {"dim": dim}
    return g.builder.emit(ttir.TopKOp if "k" in params else ttir.SortOp, [x], params).result


@step(3)
def product(g: Graph, x: SSAValue) -> SSAValue:
    *batch, _, inner = _floats(x, 2)
    columns, is_transposed = g.size(), g.chance(0.3)
    need(prod(shape_of(x)) * columns < g.scale.most_products)
    matrix = (columns, inner) if is_transposed else (inner, columns)
    outer = g.random.choice([(), (), batch, [g.size(5) if size == 1 else 1 for size in batch]])
    weight = g.argument((*outer, *matrix), dtype_of(x), is_weight=True)
    if (bias := _optional(g, x, (columns,))) is None:
        return g.op("matmul", x, weight, transpose_b=is_transposed)
    return g.op("linear", x, weight, bias, transpose_b=is_transposed)


@step(2)
def softmax(g: Graph, x: SSAValue) -> SSAValue:
    _floats(x, 1)
    return g.op("softmax", x, dimension=g.random.choice((-1, g.dim(x))))


@step(2)
def norm(g: Graph, x: SSAValue) -> SSAValue:
    width = _floats(x, 1)[-1:]
    affine = [_optional(g, x, width), _optional(g, x, width)]
    return g.op(g.random.choice(["layer_norm", "rms_norm"]), x, *affine, normalized_shape=width)


@step(2)
def attention(g: Graph, x: SSAValue) -> SSAValue:
    batch, heads, rows, size = _floats(x, 4, 4)
    is_causal = g.chance(0.4)
    keys = rows if is_causal else g.size()
    need(batch * heads * rows * keys < g.scale.most_volume)
    shared = g.random.choice([count for count in range(1, heads + 1) if heads % count == 0])
    key, value = (g.argument((batch, shared, keys, size), dtype_of(x)) for _ in range(2))
    mask = None if is_causal else _optional(g, x, (g.random.choice((1, batch)), 1, rows, keys))
    return g.op("scaled_dot_product_attention", x, key, value, mask, is_causal=is_causal)


@step()
def group_norm(g: Graph, x: SSAValue) -> SSAValue:
    channels = _floats(x, 4, 4)[-1:]
    affine = [_optional(g, x, channels), _optional(g, x, channels)]
    groups = g.random.choice(divisors(channels[0]))
    return g.op("group_norm", x, None, *affine, num_groups=groups, channel_dim=3, epsilon=1e-5)


@step()
def batch_norm(g: Graph, x: SSAValue) -> SSAValue:
    channels = _floats(x, 2, 5)[1:2]
    statistics = [g.argument(channels, dtype_of(x), is_weight=True) for _ in range(4)]
    return g.op("batch_norm_inference", x, *statistics, epsilon=1e-5, dimension=1)


@step()
def decode(g: Graph, x: SSAValue) -> SSAValue:
    """Attention of one new position for each user, over a cache."""
    users, heads, size = _floats(x, 3, 3)
    shape = (users, g.random.choice(divisors(heads)), g.size(), size)
    key, value = (g.argument(shape, dtype_of(x)) for _ in range(2))
    query = g.builder.reshape(x, (1, users, heads, size))
    positions = g.argument((users,), DataType.I32)
    return g.op("scaled_dot_product_attention_decode", query, key, value, None, positions, None)


@step(2)
def write_cache(g: Graph, x: SSAValue) -> SSAValue:
    users, heads, length, size = _floats(x, 4, 4)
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
    *_, channels = shape = _floats(x, 3, 5)
    kernel = tuple(g.random.choice((1, 1, 2, 3, 3, 3, 5, 7)) for _ in shape[2:])
    groups, outputs = _filters(g, x, kernel)
    weight = g.argument((outputs, channels // groups, *kernel), dtype_of(x), is_weight=True)
    bias = _optional(g, x, (*[1] * (len(shape) - 1), outputs))
    window = _window(g, kernel)
    if len(kernel) == 1:
        window["padding"] *= 2
    if len(kernel) == 3:
        del window["dilation"]
    return g.op(f"conv{len(kernel)}d", x, weight, bias, groups=groups, **window)


@step(2)
def transposed_convolution(g: Graph, x: SSAValue) -> SSAValue:
    channels = _floats(x, 4, 4)[-1]
    kernel = (g.random.randint(1, 4), g.random.randint(1, 4))
    groups, outputs = _filters(g, x, kernel)
    weight = g.argument((channels, outputs // groups, *kernel), dtype_of(x), is_weight=True)
    bias, window = _optional(g, x, (1, 1, 1, outputs)), _window(g, kernel)
    extra = tuple(map(g.random.randrange, window["stride"]))
    return g.op("conv_transpose2d", x, weight, bias, groups=groups, output_padding=extra, **window)


@step(3)
def pool(g: Graph, x: SSAValue) -> SSAValue:
    _floats(x, 4, 4)
    kernel = (g.random.choice((1, 2, 3, 3, 5)), g.random.choice((2, 3, 3, 7)))
    settings = {"kernel": kernel, "ceil_mode": g.chance(0.3)}
    if g.chance(0.5):
        return g.op("max_pool2d", x, **settings, **_window(g, kernel))
    window = _window(g, kernel, may_dilate=False)
    return g.op("avg_pool2d", x, count_include_pad=g.chance(0.5), **settings, **window)


@step()
def upsample(g: Graph, x: SSAValue) -> SSAValue:
    _floats(x, 4, 4)
    mode = g.random.choice(["nearest", "bilinear"])
    return g.op("upsample2d", x, scale_factor=g.random.randint(2, 3), mode=mode)


@step()
def embedding(g: Graph, x: SSAValue) -> SSAValue:
    need(len(shape_of(x)) == 2)
    indices = g.argument([g.size(33) for _ in range(g.random.randint(1, 2))], DataType.I32)
    return g.op("embedding", indices, x)


@step()
def gather(g: Graph, x: SSAValue) -> SSAValue:
    dim = g.dim(x)
    indices = g.argument(ttir.with_entry(shape_of(x), dim, g.size(64)), DataType.I32)
    return g.op("gather", x, indices, dim=dim)


@step()
def scatter(g: Graph, x: SSAValue) -> SSAValue:
    dim = g.dim(x)
    shape = ttir.with_entry(shape_of(x), dim, g.size(shape_of(x)[dim]))
    indices, source = g.argument(shape, DataType.I32), g.partner(x, shape)
    # Where generated positions repeat, a replacement could keep either value.
    may_replace = dim == len(shape) - 1 or shape[dim] == 1
    kind = g.random.choice(["sum", "max", *["invalid"] * 2 * may_replace])
    return g.op("scatter", x, indices, source, dim=dim, scatter_reduce_type=kind)
