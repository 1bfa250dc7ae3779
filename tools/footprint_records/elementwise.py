"""Records of elementwise calls."""

import numpy as np

from tools.footprint_records import Record, calls_for
from ttmlir_py.hardware.calls import Call

_UNARY = "abs exp gelu log neg reciprocal relu rsqrt sigmoid silu sqrt tanh typecast"
_BINARY = "add bitwise_and divide eq ge gt le lt maximum minimum multiply ne subtract"


@calls_for(*_UNARY.split(), *_BINARY.split(), "where")
def elementwise(record: Record) -> Call:
    shape = np.broadcast_shapes(*(spec.shape for spec in record.inputs))
    like = record.inputs[record.op == "where"]
    return Call(record.op, record.inputs, (record.like(like.with_shape(shape)),))
