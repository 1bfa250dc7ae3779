"""Small programs written with operators, and what became of them."""

from collections import Counter

from tests.harness import Row
from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.presets import preset

_BOOKKEEPING = {"deallocate", "load_cached"}
_CONVERSIONS = {"to_layout", "to_memory_config", "reshape"}


class Traced:
    """A tensor whose operators and methods, named as in PyTorch, emit TTIR as a framework would."""

    def __init__(self, builder, value):
        self.builder, self.value, self.shape = builder, value, shape_of(value)

    def op(self, name, *others, **params):
        values = [
            other.value if isinstance(other, Traced) else self.builder.scalar(other, self.value)
            for other in (self, *others)
        ]
        cls = OPS[f"ttir.{name}"]
        if issubclass(cls, ttir.ElementwiseOp):
            shape = ttir.broadcast_shapes(*map(shape_of, values))
            values = [self.builder.broadcast(value, shape) for value in values]
        return self._like(self.builder(cls, *values, **params))

    def _like(self, value):
        return Traced(self.builder, value)

    def _number(self, number):
        return self._like(self.builder.scalar(number, self.value))

    def __getattr__(self, name):
        return lambda *others: self.op(name, *others)

    def __add__(self, other):
        return self.op("add", other)

    def __sub__(self, other):
        return self.op("subtract", other)

    def __mul__(self, other):
        return self.op("multiply", other)

    def __truediv__(self, other):
        return self.op("div", other)

    def __pow__(self, other):
        return self.op("pow", other)

    def __matmul__(self, other):
        return self.op("matmul", other)

    def __neg__(self):
        return self.op("neg")

    def __radd__(self, number):
        return self._number(number) + self

    def __rmul__(self, number):
        return self._number(number) * self

    def __rtruediv__(self, number):
        return self._number(number) / self

    def __gt__(self, other):
        return self.op("gt", other, result=DataType.BOOL)

    def _reduce(self, name, dim, keepdim):
        return self.op(name, dim_arg=(dim,), keep_dim=keepdim)

    def sum(self, dim, keepdim=False):
        return self._reduce("sum", dim, keepdim)

    def mean(self, dim, keepdim=False):
        return self._reduce("mean", dim, keepdim)

    def amax(self, dim, keepdim=False):
        return self._reduce("max", dim, keepdim)

    def softmax(self, dim):
        return self.op("softmax", dimension=dim)

    def reshape(self, *shape):
        return self.op("reshape", shape=shape)

    def permute(self, *order):
        return self.op("permute", permutation=order)

    def expand(self, *shape):
        return self._like(self.builder.broadcast(self.value, shape))

    def narrow(self, dim, start, length):
        return self._like(self.builder.slice(self.value, dim, start, start + length))

    def masked_fill(self, condition, number):
        fill = self._number(number)
        return condition.op("where", fill, self, result=self.value.type.spec.dtype)

    def to(self, dtype):
        return self._like(self.builder.cast(self.value, DataType(dtype)))


def cat(tensors, dim):
    if isinstance(tensors[0], Traced):
        return tensors[0].op("concat", *tensors[1:], dim=dim)
    import torch

    return torch.cat(tensors, dim)


def cast(tensor, dtype):
    """PyTorch computes the expected values in float64 throughout."""
    return tensor.to(dtype) if isinstance(tensor, Traced) else tensor


def traced(function):
    """`function` of tensors, as a program for a `Row`."""

    def build(builder, *arguments):
        results = function(*(Traced(builder, argument) for argument in arguments))
        return [each.value for each in (results if isinstance(results, tuple) else (results,))]

    return build


def calls_of(program):
    """The calls of each run: not those that run once."""
    instructions = program.function().instructions
    return [each.call for each in instructions if each.call.op not in _BOOKKEEPING]


def work_of(program):
    """How often each op occurs in a run, changes of layout aside."""
    return Counter(call.op for call in calls_of(program) if call.op not in _CONVERSIONS)


def row_of(function, operands, **options):
    return Row(traced(function), operands, function, id=function.__name__, **options)


def with_chip(name, **changes):
    system = preset(name)
    return system._replace(chip_descs=tuple(chip._replace(**changes) for chip in system.chip_descs))
