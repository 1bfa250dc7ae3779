"""Gives every tensor an element type that the device has."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.attributes.dense import pack, unpack
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import dtype_of, is_tensor, retype, spec_of
from ttmlir_py.hardware.formats import HELD_AS, DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.passes.base import ConfiguredPass
from ttmlir_py.passes.rewriting import functions, replace

_ON_DEVICE = {
    DataType.BOOL: DataType.BF16,
    DataType.I8: DataType.I32,
    DataType.I16: DataType.I32,
    **HELD_AS,
}
_FLOATS = (DataType.F16, DataType.F32, DataType.F64)
_LARGEST = {
    DataType.F16: 65504.0,
    DataType.BF16: (2 - 2**-7) * 2.0**127,
    DataType.F32: (2 - 2**-23) * 2.0**127,
    DataType.F64: (2 - 2**-52) * 2.0**1023,
}


class NormalizeElementTypes(ConfiguredPass):
    """Retypes tensors and constants; arguments and results remember their declared types.

    It follows `ttir-expand-narrow-types`, which spells out what a narrow type implied.
    """

    name = "ttir-element-type-normalization"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        table = _ON_DEVICE | dict.fromkeys(_FLOATS, self.options.float_dtype)
        for function in functions(op):
            _normalize(function, table)


def _normalize(function: FuncOp, table: Mapping[DataType, DataType]) -> None:
    returned = function.get_return_op()
    assert returned is not None
    arguments = _with_declared(ttcore.argument_attributes(function), function.args, table)
    results = _with_declared(ttcore.result_attributes(function), returned.operands, table)
    ttcore.set_argument_attributes(function, arguments)
    ttcore.set_result_attributes(function, results)
    for op in list(function.body.ops):
        _convert_values(op, table)
    for value in [*function.args, *(result for op in function.body.ops for result in op.results)]:
        if _is_free(value):
            spec = spec_of(value)
            retype(value, spec.with_dtype(table.get(spec.dtype, spec.dtype)))
    function.update_function_type()


def _is_free(value: SSAValue) -> bool:
    """Whether it is a tensor that is neither placed, nor kept wide on the host."""
    if not is_tensor(value) or (spec := spec_of(value)).memory is not None:
        return False
    return spec.dtype not in HELD_AS or not isinstance(value.owner, TTNNOp)


def _changes(value: SSAValue, table: Mapping[DataType, DataType]) -> bool:
    return _is_free(value) and table.get(dtype := dtype_of(value), dtype) is not dtype


def _with_declared(
    entries: Sequence[Mapping[str, Attribute]],
    values: Sequence[SSAValue],
    table: Mapping[DataType, DataType],
) -> list[dict[str, Attribute]]:
    marked = [dict(entry) for entry in entries]
    for entry, value in zip(marked, values, strict=True):
        if _changes(value, table) and ttcore.DECLARED_TYPE not in entry:
            ttcore.set_discardable(entry, ttcore.DECLARED_TYPE, dtype_of(value))
    return marked


def _convert_values(op: Operation, table: Mapping[DataType, DataType]) -> None:
    """Rebuilds an op that holds elements of a type that changes."""
    if isinstance(op, ttir.BitcastConvertOp):
        for value in (op.input, op.result):
            if _changes(value, table):
                dtype = dtype_of(value)
                raise op_error(
                    op, f"needs the bits of {dtype}, which is computed as {table[dtype]}"
                )
    if not isinstance(op, ttir.CreationOp) or not _changes(op.result, table):
        return
    source = dtype_of(op.result)
    target = table[source]
    changes: dict[str, Any] = {}
    if isinstance(op, ttir.ConstantOp):
        changes["value"] = _convert_dense(op, op.value, target)
    elif isinstance(op, ttir.FullOp):
        changes["fill_value"] = _convert_number(op, op.fill_value, source, target)
    elif isinstance(op, ttir.RangeOp) and not target.is_float:
        for number in (op.start, range(op.start, op.end, op.step)[-1]):
            _convert_number(op, number, source, target)
    if changes:
        specs = [spec_of(op.result).with_dtype(target)]
        params = op.params.updated(**changes)
        replace(op, Builder(op).emit(type(op), (), params, specs, op.attributes).results)


def _limits(dtype: DataType) -> tuple[float, float]:
    return (-_LARGEST[dtype], _LARGEST[dtype]) if dtype.is_float else ttir.integer_limits(dtype)


def _convert_number(op: TensorOp, number: float, source: DataType, target: DataType) -> float:
    """The ends of a range stand for "smallest" and "largest", so they stay the ends."""
    if source is DataType.BOOL:
        return float(bool(number))
    lowest, highest = _limits(target)
    if lowest <= number <= highest or not isfinite(number):
        return number
    smallest, largest = _limits(source)
    is_end = abs(number) > largest / 2 if source.is_float else not smallest + 1 < number < largest
    if is_end:
        return highest if number > 0 else lowest
    raise op_error(op, f"holds {number}, which does not fit: {source} is computed as {target}")


def _convert_dense(op: TensorOp, dense: Dense, target: DataType) -> Dense:
    source, spec = dense.spec.dtype, dense.spec.with_dtype(target)
    if dense.is_splat:
        (number,) = unpack(dense.data, source)
        return Dense(spec, pack([_convert_number(op, number, source, target)], target))
    import numpy as np

    from ttmlir_py.numerics.arrays import numpy_dtype, to_array

    array = to_array(dense)
    if source.bits > target.bits:
        lowest, highest = map(array.dtype.type, _limits(target))
        outside = np.isfinite(array) & ((array < lowest) | (array > highest))
        for number in np.unique(array[outside]):
            _convert_number(op, number.item(), source, target)
        array = np.where(outside, array.clip(lowest, highest), array)
    return Dense(spec, array.astype(numpy_dtype(target)).tobytes())
