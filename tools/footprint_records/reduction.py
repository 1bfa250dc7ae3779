"""Records of reductions and scans."""

from tools.footprint_records import Record, calls_for
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import Layout, TensorSpec


def _dims(record: Record) -> tuple[int, ...]:
    rank, named = record.inputs[0].rank, record.kwargs.get("dim")
    if named is None:
        return tuple(range(rank))
    return tuple(dim % rank for dim in ([named] if isinstance(named, int) else named))


def _reduced(record: Record) -> TensorSpec:
    source, dims, keeps = record.inputs[0], _dims(record), record.kwargs.get("keepdim")
    sizes = enumerate(source.shape)
    shape = tuple(1 if dim in dims else size for dim, size in sizes if keeps or dim not in dims)
    return record.like(source.with_shape(shape))


@calls_for("sum", "mean", "max", "min", "var", "prod")
def reduce(record: Record) -> Call:
    return Call(record.op, record.inputs, (_reduced(record),), Params(dim_arg=_dims(record)))


@calls_for("argmax")
def argmax(record: Record) -> Call:
    result = _reduced(record).with_dtype(DataType.U32).with_layout(Layout.ROW_MAJOR)
    return Call(record.op, record.inputs, (result,), Params(dim=record.kwargs.get("dim")))


@calls_for("cumsum", "cumprod")
def scan(record: Record) -> Call:
    result = record.like(record.inputs[0])
    return Call(record.op, record.inputs, (result,), Params(dim=record.kwargs["dim"]))
