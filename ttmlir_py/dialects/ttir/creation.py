"""TTIR: tensors made from attributes alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from ttmlir_py.dialects.codecs import DENSE, F32, I32, I32_ARRAY, I32_LIST, I64, NUMBER, SI64, UI32
from ttmlir_py.dialects.op import Axis, TensorOp, checked_dim, operand, param, require
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import Shape


class CreationOp(TensorOp):
    """Has no operands. A builder gives it float32 elements unless it is told the result's type."""

    def result_shapes(self) -> Sequence[Shape]:
        return [shape_of(self.result)]

    def result_dtypes(self) -> Sequence[DataType]:
        return [DataType.F32]


class SplatOp(CreationOp):
    """Every element is `fill_value`."""

    shape = param(I32_ARRAY)
    fill_value: Any

    def result_shapes(self) -> Sequence[Shape]:
        return [self.shape]

    def axes(self) -> Sequence[Axis]:
        return [Axis(size, (), (dim,)) for dim, size in enumerate(self.shape)]

    def piece_params(self, axis: Axis, start: int, stop: int) -> Mapping[str, Any]:
        return {"shape": with_entry(self.shape, axis.outputs[0], stop - start)}


class FullOp(SplatOp):
    """A tensor whose every element is `fill_value`."""

    name = "ttir.full"
    fill_value = param(NUMBER)


class ZerosOp(SplatOp):
    """A tensor of zeros."""

    name = "ttir.zeros"
    fill_value = 0


class OnesOp(SplatOp):
    """A tensor of ones."""

    name = "ttir.ones"
    fill_value = 1


class EmptyOp(CreationOp):
    """A tensor whose elements may be anything."""

    name = "ttir.empty"


class ConstantOp(CreationOp):
    """The tensor `value`."""

    name = "ttir.constant"
    value = param(DENSE)

    def result_shapes(self) -> Sequence[Shape]:
        return [self.value.spec.shape]

    def result_dtypes(self) -> Sequence[DataType]:
        return [self.value.spec.dtype]


class RangeOp(CreationOp):
    start = param(SI64)
    end = param(SI64)
    step = param(SI64)

    def check_length(self, length: int) -> None:
        """Upstream drops a last step that `end` cuts short, and NumPy keeps it: both are taken."""
        require(self.step != 0, "step must not be zero")
        bounds = f"start={self.start}, end={self.end}, step={self.step}"
        count = len(range(self.start, self.end, self.step))
        require(count > 0, f"the range is empty: {bounds}")
        require(
            length in (count, (self.end - self.start) // self.step),
            f"the range ({bounds}) has {count} elements, but the result has {length}",
        )


class ArangeOp(RangeOp):
    """Counts from `start` towards `end` along `arange_dimension`, and repeats along the others."""

    name = "ttir.arange"
    arange_dimension = param(I64)

    def check(self) -> None:
        shape = shape_of(self.result)
        self.check_length(shape[checked_dim(self.arange_dimension, len(shape))])


class RandOp(CreationOp):
    """Uniform random numbers from `low` up to `high`. A `seed` of 0 gives new ones at each run."""

    name = "ttir.rand"
    IS_RANDOM = True
    size = param(I32_LIST)
    low = param(F32, 0.0)
    high = param(F32, 1.0)
    seed = param(UI32, 0)

    def result_shapes(self) -> Sequence[Shape]:
        require(self.low < self.high, f"low must be below high, but {self.low} >= {self.high}")
        return [self.size]


class GetDimensionSizeOp(TensorOp):
    """The size of one dimension of the input, as a tensor of one element."""

    name = "ttir.get_dimension_size"
    input = operand()
    dimension = param(I32)

    def result_shapes(self) -> Sequence[Shape]:
        checked_dim(self.dimension, len(shape_of(self.input)))
        return [(1,) * len(shape_of(self.result))]

    def result_dtypes(self) -> Sequence[DataType]:
        return [DataType.I32]
