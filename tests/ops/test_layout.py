"""Changes of layout: each strategy gives the same values, and what is not exact is refused."""

import pytest

from tests.harness import Row, bf16, f32, i32, op_tests
from ttmlir_py.hardware.calls import Call, Refused, footprint
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec

ROWS = [
    Row(
        "neg",
        [tensor],
        lambda x: -x,
        options=f"tilize-strategy={strategy}",
        tolerance=1e-12,
        id=f"{strategy}-{tensor}",
    )
    for strategy in ("rows", "blocks", "single-core")
    for tensor in (bf16(64, 1280), f32(2, 33, 70), i32(45))
]
test_reference, test_model, test_vendor = op_tests(ROWS)


def tilize(shape, source, target, **plan):
    x = TensorSpec(shape, source, Layout.ROW_MAJOR, DRAM)
    return Call(
        "to_layout", (x,), (TensorSpec(shape, target, Layout.TILE, DRAM),), plan=Params(plan)
    )


def test_a_wide_tilize_takes_blocks_where_rows_overflow():
    """The figures of the vendor's records, and of the report that rows overflow."""
    chip, types = preset("n150").chip, (DataType.BF16, DataType.BFP8)
    chosen = footprint(tilize((4544, 18176), *types), chip)
    assert (chosen.strategy, chosen.cb_bytes, chosen.cores) == ("blocks", 121_664, 60)
    assert sum(chosen.blocks) == 18176 // 32
    forced = footprint(tilize((4544, 18176), *types, strategy="rows"), chip)
    assert forced.cb_bytes == 568 * (2048 + 1088)


def test_integers_do_not_change_type_with_their_layout():
    with pytest.raises(Refused, match="does not convert si32 to bf16"):
        footprint(tilize((32, 32), DataType.I32, DataType.BF16), preset("n150").chip)
