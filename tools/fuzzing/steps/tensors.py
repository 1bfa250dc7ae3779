"""Steps that compute on elements, move them, or reduce them."""

from math import prod

from xdsl.ir import SSAValue

from tools.fuzzing.graphs import NARROW_DTYPES, Graph, need
from tools.fuzzing.steps.base import broadcastable, floats, step
from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType

_FLOAT_UNARY = "abs neg relu tanh sigmoid silu gelu erf atan relu6 square hardsigmoid softsign"
_OF_POSITIVES = "sqrt rsqrt reciprocal log log1p exp expm1 cbrt sin cos erfc mish"
_INTEGER_UNARY = "abs neg bitwise_not sign"
_FLOAT_BINARY = "add add subtract multiply multiply maximum minimum"
_INTEGER_BINARY = _FLOAT_BINARY + " bitwise_and bitwise_or bitwise_xor"


@step(3)
def unary(g: Graph, x: SSAValue) -> SSAValue:
    need(dtype_of(x) not in (DataType.U8, DataType.U16, DataType.U32))
    names = _FLOAT_UNARY if dtype_of(x).is_float else _INTEGER_UNARY
    return g.op(g.random.choice(names.split()), x)


@step(4)
def binary(g: Graph, x: SSAValue) -> SSAValue:
    names = _FLOAT_BINARY if dtype_of(x).is_float else _INTEGER_BINARY
    return g.op(g.random.choice(names.split()), *g.random.sample([x, broadcastable(g, x)], 2))


@step()
def divide(g: Graph, x: SSAValue) -> SSAValue:
    floats(x)
    other = broadcastable(g, x)
    return g.op("div", x, g.op("add", g.op("abs", other), g.builder.scalar(1, other)))


@step()
def choose(g: Graph, x: SSAValue) -> SSAValue:
    """The condition comes from fresh inputs, so rounding cannot flip it."""
    left, right = (g.argument(shape_of(x), dtype_of(x)) for _ in range(2))
    name = g.random.choice(["gt", "ge", "lt", "le", "eq", "ne"])
    condition = g.op(name, left, right, result=DataType.BOOL)
    return g.op("where", condition, x, broadcastable(g, x), result=dtype_of(x))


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


@step()
def function_of_a_magnitude(g: Graph, x: SSAValue) -> SSAValue:
    floats(x)
    positive = g.op("clamp_scalar", g.op("abs", x), min=0.25, max=4.0)
    return g.op(g.random.choice(_OF_POSITIVES.split()), positive)


@step()
def clamp(g: Graph, x: SSAValue) -> SSAValue:
    least = broadcastable(g, x)
    return g.op("clamp_tensor", x, least, g.op("maximum", least, broadcastable(g, x)))


@step()
def in_64_bits(g: Graph, x: SSAValue) -> SSAValue:
    need(not dtype_of(x).is_float)
    wide = g.builder.cast(x, DataType.I64)
    factor = g.builder.scalar(g.random.choice((1, 3, 1_000_003, 2**33)), wide)
    changed = g.op(g.random.choice(["add", "multiply"]), wide, factor)
    return g.builder.cast(g.op("remainder", changed, g.builder.scalar(97, wide)), DataType.I32)


@step()
def transpose(g: Graph, x: SSAValue) -> SSAValue:
    return g.op("transpose", x, dim0=g.dim(x), dim1=g.dim(x) - len(shape_of(x)))


@step()
def cut_at_run_time(g: Graph, x: SSAValue) -> SSAValue:
    dim, rank = g.dim(x), len(shape_of(x))
    result = spec_of(x).with_shape(ttir.with_entry(shape_of(x), dim, g.size(shape_of(x)[dim])))
    begins, ends = (g.argument((rank,), DataType.I32) for _ in range(2))
    return g.op("slice_dynamic", x, begins, ends, result=result)
