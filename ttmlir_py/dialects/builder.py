"""Creates ops at one place in a block, each with its location and its inferred type."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.attributes.dense import pack
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import Shape, TensorSpec


class Builder:
    """Inserts before an op, and with its location; or at the end of a block.

    The helpers for common TTIR ops emit nothing where they would change nothing.
    """

    def __init__(self, place: Operation | Block, location: LocationAttr | None = None) -> None:
        self._place = place
        self.first: Operation | None = None
        self.location = location
        if location is None and isinstance(place, Operation):
            self.location = place.location

    def insert(self, op: Operation) -> None:
        if self.first is None:
            self.first = op
        if isinstance(self._place, Block):
            self._place.add_op(op)
            return
        assert self._place.parent is not None
        self._place.parent.insert_op_before(op, self._place)

    def emit(
        self,
        cls: type[TensorOp],
        inputs: Sequence[SSAValue | None],
        params: Mapping[str, Any],
        results: Sequence[TensorSpec] | None = None,
        attributes: Mapping[str, Attribute] = {},
    ) -> TensorOp:
        op = cls.make(inputs, params, results, attributes=attributes, location=self.location)
        self.insert(op)
        return op

    def __call__(
        self,
        cls: type[TensorOp],
        /,
        *inputs: SSAValue | None,
        result: TensorSpec | DataType | None = None,
        **params: Any,
    ) -> SSAValue:
        """The result of a new op. `result` gives its type, or its element type, if not inferred."""
        op = self.emit(cls, inputs, params, [result] if isinstance(result, TensorSpec) else None)
        if isinstance(result, DataType):
            op.retype_results([spec_of(op.result).with_dtype(result)])
        return op.result

    def rebuild(
        self,
        op: TensorOp,
        inputs: Sequence[SSAValue | None],
        result: TensorSpec | None = None,
        **changes: Any,
    ) -> SSAValue:
        """An op like `op` on other operands: of the same element type, unless `result` is given."""
        params = op.params.updated(**changes) if changes else op.params
        new = self.emit(type(op), inputs, params, result and [result], op.attributes)
        if result is None:
            new.retype_results([spec_of(new.result).with_dtype(dtype_of(op.result))])
        return new.result

    def cast(self, value: SSAValue, dtype: DataType) -> SSAValue:
        return value if dtype_of(value) is dtype else self(ttir.TypecastOp, value, result=dtype)

    def full(self, shape: Shape, fill_value: float, dtype: DataType) -> SSAValue:
        number = float(fill_value) if dtype.is_float else int(fill_value)
        return self(ttir.FullOp, shape=shape, fill_value=number, result=TensorSpec(shape, dtype))

    def numbers(self, values: Sequence[float], shape: Shape, dtype: DataType) -> SSAValue:
        return self(ttir.ConstantOp, value=Dense(TensorSpec(shape, dtype), pack(values, dtype)))

    def scalar(self, fill_value: float, like: SSAValue) -> SSAValue:
        """One number that broadcasts against `like`."""
        return self.full((1,) * len(shape_of(like)), fill_value, dtype_of(like))

    def reshape(self, value: SSAValue, shape: Sequence[int]) -> SSAValue:
        spec = spec_of(value)
        if (shape := tuple(shape)) == spec.shape:
            return value
        assert prod(shape) == spec.volume, f"{spec} cannot have shape {shape}"
        return self.emit(
            ttir.ReshapeOp, [value], {"shape": shape}, [TensorSpec(shape, spec.dtype)]
        ).result

    def permute(self, value: SSAValue, permutation: Sequence[int]) -> SSAValue:
        if list(permutation) == sorted(permutation):
            return value
        spec = spec_of(value)
        result = TensorSpec(tuple([spec.shape[dim] for dim in permutation]), spec.dtype)
        return self.emit(
            ttir.PermuteOp, [value], {"permutation": tuple(permutation)}, [result]
        ).result

    def broadcast(self, value: SSAValue, shape: Sequence[int]) -> SSAValue:
        """As NumPy broadcasts: missing dimensions are added in front."""
        source = (1,) * (len(shape) - len(shape_of(value))) + shape_of(value)
        value = self.reshape(value, source)
        if source == tuple(shape):
            return value
        factors = tuple(new if old == 1 else 1 for old, new in zip(source, shape, strict=True))
        return self(ttir.BroadcastOp, value, broadcast_dimensions=factors)

    def slice(self, value: SSAValue, dim: int, start: int, stop: int, step: int = 1) -> SSAValue:
        shape = shape_of(value)
        if (start, stop, step) == (0, shape[dim], 1):
            return value
        begins, ends, steps = [0] * len(shape), list(shape), [1] * len(shape)
        begins[dim], ends[dim], steps[dim] = start, stop, step
        return self(
            ttir.SliceStaticOp, value, begins=tuple(begins), ends=tuple(ends), step=tuple(steps)
        )

    def concat(self, values: Sequence[SSAValue], dim: int) -> SSAValue:
        return values[0] if len(values) == 1 else self(ttir.ConcatOp, *values, dim=dim)
