import pytest

from ttmlir_py.hardware.calls import Call, Target, footprint, rule_for
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import (
    L1,
    CoreRange,
    Layout,
    Memory,
    Scheme,
    Sharding,
    Space,
    TensorSpec,
)

CHIP = preset("n150").chip
BLOCKS = Memory(Space.L1, Sharding(Scheme.BLOCK, (CoreRange(0, 0, 7, 3),), 64, 32))
SHARDED = TensorSpec((200, 256), DataType.BF16, Layout.TILE, BLOCKS)
INTERLEAVED = SHARDED.with_memory(L1)


def first_candidate(op, inputs, sharding):
    request = Call(op, inputs, (INTERLEAVED,))
    return next(iter(rule_for(op).candidates(request, Target(CHIP, sharding=sharding))))


# The byte counts are those of the vendor's mock.
@pytest.mark.parametrize(
    ("op", "inputs", "cb_bytes"),
    [
        ("add", (SHARDED, SHARDED), 0),
        ("add", (INTERLEAVED, SHARDED), 12288),
        ("add", (SHARDED, INTERLEAVED.with_shape((1, 256))), 16384),
        ("relu", (SHARDED,), 8192),
    ],
)
def test_the_result_keeps_an_operands_shards(op, inputs, cb_bytes):
    call = first_candidate(op, inputs, sharding=True)
    assert (call.inputs, call.output) == (inputs, SHARDED)
    assert footprint(call, CHIP).cb_bytes == cb_bytes


def test_the_result_is_interleaved_unless_sharding_is_on():
    assert first_candidate("add", (SHARDED, SHARDED), sharding=False).output == INTERLEAVED
