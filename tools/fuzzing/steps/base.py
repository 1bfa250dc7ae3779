"""The table of steps, and the operands that many of them need."""

from xdsl.ir import SSAValue

from tools.fuzzing.graphs import Graph, Step, need
from ttmlir_py.dialects.types import dtype_of, shape_of

STEPS: list[Step] = []


def step(weight: int = 1):
    def add(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return add


def floats(x: SSAValue, least_rank: int = 0, most_rank: int = 6) -> tuple[int, ...]:
    need(dtype_of(x).is_float and least_rank <= len(shape_of(x)) <= most_rank)
    return shape_of(x)


def broadcastable(g: Graph, x: SSAValue) -> SSAValue:
    shape = [1 if g.chance(0.25) else size for size in shape_of(x)]
    other = g.partner(x, shape[g.random.randint(0, len(shape)) :] if g.chance(0.2) else shape)
    return g.builder.broadcast(other, shape_of(x)) if g.chance(0.3) else other


def optional(g: Graph, x: SSAValue, shape: tuple[int, ...]) -> SSAValue | None:
    return g.argument(shape, dtype_of(x), is_weight=True) if g.chance(0.6) else None
