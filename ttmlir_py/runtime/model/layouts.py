"""Tilize, untilize, typecast and copies on the chip."""

from collections.abc import Callable

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.system import Arch
from ttmlir_py.numerics.arrays import evaluator
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import BFLOAT16, Array, as_computed
from ttmlir_py.numerics.rounding import narrow


def bind_conversion(call: Call, arch: Arch) -> Callable[[Array], Array]:
    """What a conversion does to values. It works on any run of whole tiles."""
    source, target = call.input(0).dtype, call.output.dtype
    is_repacked = source is DataType.BF16 and call.input(0).layout is not call.output.layout
    if source is target and not is_repacked:
        return lambda values: values
    if not (source.is_float and target.is_float):
        cast = evaluator(call._replace(op="typecast"))
        return lambda values: cast(values)[0]
    if target is DataType.F32:
        return lambda values: as_computed(values, target)
    rounding = _rounding(call, arch)
    if target.is_block_float:
        return lambda values: narrow(values, target, rounding, BFLOAT16)
    return lambda values: narrow(values, target, rounding, values.dtype)


def _rounding(call: Call, arch: Arch) -> Rounding:
    source, target = call.input(0), call.output
    if target.dtype is DataType.BFP4:
        return Rounding.PACKER_TWICE
    if source.layout is target.layout:
        return Rounding.TYPECAST if source.dtype is DataType.F32 else Rounding.PACKER
    is_once = arch is Arch.BLACKHOLE and source.dtype is DataType.BF16
    return Rounding.PACKER if is_once else Rounding.PACKER_TWICE
