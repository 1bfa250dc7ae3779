"""Movement ops that take part of a tensor."""

from collections.abc import Mapping, Sequence
from typing import Any

from ttmlir_py.dialects import codecs
from ttmlir_py.dialects.op import Axis, checked_dim, format_shape, operand, param, require
from ttmlir_py.dialects.ttir.movement import MovementOp, require_one_per_dim
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import ceil_div
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import Shape


def _checked_range(dim: int, size: int, begin: int, end: int, step: int) -> range:
    """The positions that a slice takes. A negative `begin` or `end` counts from the back."""
    first, last = (begin + size if begin < 0 else begin), (end + size if end < 0 else end)
    if first != last:
        where = f"for dimension {dim} of size {size}"
        require(0 <= first < size, f"begin {begin} is outside [{-size}, {size}) {where}")
        require(0 <= last <= size, f"end {end} is outside [{-size}, {size}] {where}")
    require(step != 0, f"step for dimension {dim} cannot be zero")
    require(
        (last - first) * step >= 0,
        f"with step {step}, begin must not be {'after' if step > 0 else 'before'} end, "
        f"but dimension {dim} has begin {first} and end {last}",
    )
    return range(first, last, step)


class SlicingOp(MovementOp):
    def verify_(self) -> None:
        """A wrong element type is reported ahead of a wrong shape, as upstream does."""
        if self.operands and self.results:
            old, new = dtype_of(self.operands[0]), dtype_of(self.result)
            require(old is new, f"result must have the input's element type {old}, but has {new}")
        super().verify_()


class SliceStaticOp(SlicingOp):
    """Takes `begins[i]:ends[i]:step[i]` of each dimension, as Python does."""

    name = "ttir.slice_static"
    begins = param(codecs.I32_LIST)
    ends = param(codecs.I32_LIST)
    step = param(codecs.I32_LIST)

    @property
    def ranges(self) -> list[range]:
        shape = self.input_shape
        require(shape, "input must have at least 1 dimension, but is a scalar")
        for name in ("begins", "ends", "step"):
            require_one_per_dim(name, self.params[name], len(shape))
        return list(
            map(_checked_range, range(len(shape)), shape, self.begins, self.ends, self.step)
        )

    def result_shapes(self) -> Sequence[Shape]:
        return [tuple(map(len, self.ranges))]

    def untouched(self, dim: int) -> bool:
        return self.ranges[dim] == range(self.input_shape[dim])

    def piece_params(self, axis: Axis, start: int, stop: int) -> Mapping[str, Any]:
        dim = axis.outputs[0]
        return {
            "begins": with_entry(self.begins, dim, 0),
            "ends": with_entry(self.ends, dim, stop - start),
        }


class SliceDynamicOp(SlicingOp):
    """A slice whose `begins` and `ends` are tensors. The result's type gives its shape, and a
    slice that would leave the input is moved back inside it."""

    name = "ttir.slice_dynamic"
    begins = operand()
    ends = operand()
    step = param(codecs.I32_LIST, None)

    def result_shapes(self) -> Sequence[Shape]:
        rank, result = len(self.input_shape), shape_of(self.result)
        require(rank, "input must have at least 1 dimension, but is a scalar")
        for name, bounds in (("begins", shape_of(self.begins)), ("ends", shape_of(self.ends))):
            require(len(bounds) == 1, f"{name} must be a 1-D tensor, not {format_shape(bounds)}")
            require_one_per_dim(name, range(bounds[0]), rank)
        if self.step is not None:
            require_one_per_dim("step", self.step, rank)
            require(0 not in self.step, f"step {list(self.step)} cannot hold a zero")
        require(len(result) == rank, f"result must have the input's rank {rank}, not {len(result)}")
        steps = self.step or (1,) * rank
        for dim, (size, count, step) in enumerate(
            zip(self.input_shape, result, steps, strict=True)
        ):
            require(
                (count - 1) * abs(step) < size,
                f"{count} elements with step {step} do not fit dimension {dim} of size {size}",
            )
        return [result]

    def axes(self) -> Sequence[Axis]:
        return ()


class IndexOp(SlicingOp):
    """Takes `begin:end:step` of dimension `dim`."""

    name = "ttir.index"
    dim = param(codecs.I32)
    begin = param(codecs.I32)
    end = param(codecs.I32)
    step = param(codecs.I32)

    @property
    def ranges(self) -> list[range]:
        shape = self.input_shape
        require(shape, "input must have at least 1 dimension, but is a scalar")
        require(self.dim >= 0, f"dimension {self.dim} must not be negative")
        dim = checked_dim(self.dim, len(shape))
        size = shape[dim]
        require(
            -size <= self.begin < size,
            f"begin {self.begin} is outside [{-size}, {size}) for dimension {dim} of size {size}",
        )
        taken = _checked_range(dim, shape[dim], self.begin, self.end, self.step)
        return [taken if other == dim else range(size) for other, size in enumerate(shape)]

    def result_shapes(self) -> Sequence[Shape]:
        return [tuple(map(len, self.ranges))]

    def untouched(self, dim: int) -> bool:
        return dim != self.dim


class IndexSelectOp(SlicingOp):
    """Along `dim`, takes `length` elements from `begin`, and again every `stride` if not 0."""

    name = "ttir.index_select"
    dim = param(codecs.SI32)
    begin = param(codecs.SI32)
    length = param(codecs.SI32)
    stride = param(codecs.SI32, 0)

    def result_shapes(self) -> Sequence[Shape]:
        dim = checked_dim(self.dim, len(self.input_shape))
        size, begin, length = self.input_shape[dim], self.begin, self.length
        stride = self.stride or size
        where = f"for dimension {dim} of size {size}"
        require(0 < stride <= size, f"stride {stride} is outside [0, {size}] {where}")
        require(0 <= begin < size, f"begin {begin} is outside [0, {size}) {where}")
        require(1 <= length <= stride, f"length {length} must be from 1 to the stride, {stride}")
        require(begin + length <= size, f"begin {begin} + length {length} is too far {where}")
        whole = ceil_div(size - begin, stride) - 1
        last = min(length, size - begin - whole * stride)
        return [with_entry(self.input_shape, dim, whole * length + last)]

    def untouched(self, dim: int) -> bool:
        return dim != self.dim % len(self.input_shape)
