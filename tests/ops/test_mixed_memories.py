"""Narrow rows, with one operand left in L1 by the op before. The vendor misaligns some of these."""

import pytest

from tests.harness import Row, bf16, i32, op_tests, torch
from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.tensors import Space


def concat(first, second, dim, *, id):
    return Row(
        lambda b, x, y: b(ttir.NegOp, b.concat([b(ttir.AbsOp, x), y], dim)),
        [first, second],
        lambda x, y: -torch.cat([x.abs(), y], dim),
        id=id,
    )


ROWS = [
    concat(i32(90, 3, 5), i32(90, 2, 5), 1, id="concat-of-rows"),
    concat(i32(300, 4), i32(300, 16), 1, id="concat-at-an-offset"),
    Row(
        lambda b, at, table: b(ttir.EmbeddingOp, b(ttir.AbsOp, at), table),
        [i32(70, 5, low=-49, high=50), bf16(50, 24)],
        lambda at, table: table[at.abs()],
        id="embedding",
    ),
    Row(
        lambda b, x: b(ttir.Upsample2dOp, b(ttir.AbsOp, x), scale_factor=2, mode="nearest"),
        [bf16(5, 6, 7, 3)],
        lambda x: x.abs().repeat_interleave(2, 1).repeat_interleave(2, 2),
        id="upsample",
    ),
]
test_reference, test_model, test_vendor = op_tests(ROWS)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.id)
def test_no_misaligned_read_is_planned(row):
    """Each is safe with its operands in DRAM, and a concat also with all in L1."""
    calls = [each.call for each in row.compile("p150").binary.function().instructions]
    [call] = [call for call in calls if call.op == row.id.split("-")[0]]
    spaces = {spec.space for spec in call.inputs}
    assert spaces == {Space.DRAM} or (call.op == "concat" and spaces == {Space.L1})
