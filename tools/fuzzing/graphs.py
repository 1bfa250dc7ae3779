"""Random TTIR graphs with awkward shapes. A seed always gives the same text."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf, prod
from random import Random
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of, tensor_type
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Layout, Shape, TensorSpec
from ttmlir_py.passes.rewriting import erase_unused
from ttmlir_py.schemas.records import Role

DTYPES = (DataType.BF16, DataType.F32) * 5 + (DataType.I32, DataType.U32) * 2
NARROW_DTYPES = (DataType.I8, DataType.U8, DataType.I16, DataType.U16)
_SIZES = (1, 1, 2, 3, 5, 7, 13, 17, 31, 32, 32, 33, 61, 64, 64, 96, 127, 128, 257, 384)
_WIDE_SIZES = (4099, 16384, 32003, 65536, 262_147, 1_000_003, 1_048_576)
_MOST_PADDED_BYTES = 300e6


class Scale(NamedTuple):
    sizes: tuple[int, ...]
    usual_volume: int
    most_volume: int
    most_products: float
    wide_share: float


SMALL = Scale(_SIZES, 60_000, 2_200_000, 3e8, 0.06)
LARGE = Scale((*_SIZES, *(112, 224, 640, 1000, 2048, 4096) * 2), 20_000_000, 60_000_000, 1e12, 0.3)


class Unsuitable(Exception):
    """The step does not apply to this tensor."""


def need(condition: object) -> None:
    if not condition:
        raise Unsuitable


Step = Callable[["Graph", SSAValue], SSAValue | Sequence[SSAValue]]


class Graph:
    def __init__(self, seed: int, scale: Scale) -> None:
        self.random = Random(seed)
        self.scale = scale
        self.function = FuncOp("main", ([], []))
        self.builder = Builder(self.function.body.block)
        self.values: list[SSAValue] = []
        self._roles: list[Role] = []

    def size(self, most: float = inf) -> int:
        return self.random.choice([size for size in self.scale.sizes if size <= most])

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def dim(self, value: SSAValue) -> int:
        need(shape_of(value))
        return self.random.randrange(len(shape_of(value)))

    def shape(self) -> Shape:
        rank = self.random.choice((0, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 5, 6))
        if rank and self.chance(self.scale.wide_share):
            shape = [1] * rank
            shape[self.random.choice((-1, -1, 0))] = wide = self.random.choice(_WIDE_SIZES)
            shape[rank // 2 - 1] *= self.size(self.scale.most_volume // wide) if rank > 1 else 1
            return tuple(shape)
        shape = []
        for _ in range(rank):
            shape.insert(0, self.size(max(1, self.scale.usual_volume // prod(shape))))
        return tuple(shape)

    def dtype(self) -> DataType:
        return self.random.choice(NARROW_DTYPES if self.chance(0.08) else DTYPES)

    def argument(self, shape: Sequence[int], dtype: DataType, is_weight: bool = False) -> SSAValue:
        spec = TensorSpec(tuple(shape), dtype)
        need(self._is_affordable(spec))
        self._roles.append(Role.PARAMETER if is_weight and self.chance(0.6) else Role.INPUT)
        block = self.function.body.block
        return block.insert_arg(tensor_type(spec), len(block.args))

    def partner(self, value: SSAValue, shape: Sequence[int]) -> SSAValue:
        """Another tensor of that shape and the same type: an earlier one, a fill or a new one."""
        spec = TensorSpec(tuple(shape), dtype_of(value))
        earlier = [other for other in self.values if other.type == tensor_type(spec)]
        if earlier and self.chance(0.5):
            return self.random.choice(earlier)
        if self.chance(0.2):
            return self.builder.full(spec.shape, self.random.choice((0, 1, 2, 3)), spec.dtype)
        return self.argument(*spec[:2], is_weight=True)

    def op(self, name: str, *inputs: SSAValue | None, **params: object) -> SSAValue:
        return self.builder(OPS[f"ttir.{name}"], *inputs, **params)  # pyright: ignore

    def grow(self, step: Step, value: SSAValue) -> bool:
        block = self.function.body.block
        last = block.last_op
        try:
            results = step(self, value)
            results = [results] if isinstance(results, SSAValue) else list(results)
            op = block.first_op if last is None else last.next_op
            while op is not None:
                op.verify_()
                need(all(self._is_affordable(spec_of(result)) for result in op.results))
                op = op.next_op
        except (Unsuitable, VerifyException):
            while (op := block.last_op) is not None and op is not last:
                block.erase_op(op)
            return False
        self.values += results
        return True

    def text(self) -> str:
        block = self.function.body.block
        unused = [value for value in dict.fromkeys(self.values) if not value.uses]
        extra = [self.random.choice(self.values)] if self.chance(0.2) or not unused else []
        block.add_op(ReturnOp(*unused, *extra))
        erase_unused(block)
        self.function.update_function_type()
        ttcore.set_argument_attributes(self.function, list(map(ttcore.role_attribute, self._roles)))
        return print_module(ModuleOp([self.function]))

    def _is_affordable(self, spec: TensorSpec) -> bool:
        is_small = spec.with_layout(Layout.TILE).nbytes <= _MOST_PADDED_BYTES and spec.rank < 7
        return is_small and 0 < spec.volume <= self.scale.most_volume


def random_program(seed: int, steps: Sequence[Step], scale: Scale) -> str:
    graph = Graph(seed, scale)
    while not graph.values:
        with suppress(Unsuitable):
            graph.values.append(graph.argument(graph.shape(), graph.dtype()))
    remaining = graph.random.randint(1, 6)
    while remaining:
        value = graph.values[-1] if graph.chance(0.8) else graph.random.choice(graph.values)
        remaining -= graph.grow(graph.random.choice(steps), value)
    return graph.text()
