import pytest

import ttmlir_py
from tests.api.programs import dense_layer
from tests.cases import GOLDENS, golden_path, seed_path
from tests.reports.programs import TILE_BYTES, chain, identity, with_host_op
from ttmlir_py.reports.alternatives import decision
from ttmlir_py.reports.profile import Kind, profile


def profile_of(binary):
    return profile(binary, binary.function(), binary.system)


def decision_on(name, model, **options):
    found = profile_of(ttmlir_py.compile(model, **options).binary)
    op = next(op for op in found.every_run if op.call.op == name)
    return decision(op, found.system.chip, found.binary.settings)


def test_tensors_in_l1_have_their_addresses_and_lives():
    found = profile_of(chain(4))
    top = found.system.chip.l1_size
    assert [(*each.block, each.first, each.last) for each in found.residents] == [
        (top - TILE_BYTES, TILE_BYTES, 0, 1),
        (top - 2 * TILE_BYTES, TILE_BYTES, 1, 2),
        (top - TILE_BYTES, TILE_BYTES, 2, 3),
    ]
    tensor_bytes = [op.l1_bytes - op.footprint.cb_bytes for op in found.ops]
    assert tensor_bytes == [count * TILE_BYTES for count in (1, 2, 2, 1)]
    # 64 tiles over 12 banks are 6 in each.
    assert [op.dram_bytes for op in found.ops] == [n * 72 * TILE_BYTES for n in (1, 1, 1, 2)]


def test_work_on_weights_is_apart_and_host_ops_are_marked():
    found = profile_of(ttmlir_py.compile(dense_layer()).binary)
    assert "to_device" in {op.call.op for op in found.once}
    assert {op.kind for op in found.every_run} == {Kind.DEVICE}
    assert [op.kind for op in profile_of(with_host_op()).ops] == [Kind.TRANSFER, Kind.HOST]


@pytest.mark.parametrize("name", GOLDENS)
def test_the_fullest_op_is_the_peak_and_no_two_blocks_overlap(name, shared):
    found = profile_of(ttmlir_py.compile(golden_path(shared, name)).binary)
    assert max(op.l1_bytes for op in found.ops) == found.usage.peak_l1
    assert max(op.dram_bytes for op in found.ops) == found.usage.peak_dram
    for index, op in enumerate(found.ops):
        live = [each.block for each in found.residents if each.first <= index <= each.last]
        end = found.system.chip.l1_unreserved_base + op.footprint.cb_bytes
        for address, size in sorted([*live, *op.scratch]):
            assert address >= end
            end = address + size
        assert decision(op, found.system.chip, found.binary.settings).reason.text


def test_a_wide_tilize_says_what_whole_rows_would_have_needed():
    decided = decision_on("to_layout", identity("32x32768"))
    (rows,) = (way for way in decided.others if way.strategy == "rows")
    assert decided.chosen.strategy == "blocks"
    assert rows.l1_bytes >= 2 * 1024 * TILE_BYTES > decided.room


def test_a_forced_strategy_is_named_as_such():
    decided = decision_on("to_layout", identity("256x256"), tilize_strategy="single-core")
    assert (decided.reason.verdict, decided.chosen.cores) == ("forced", 1)
    assert min(way.seconds for way in decided.others) < decided.chosen.seconds


def test_a_matmul_lists_its_other_strategies(shared):
    decided = decision_on("matmul", seed_path(shared, "matmul_2048"))
    assert decided.reason.verdict == "fastest"
    assert {way.strategy for way in decided.others} >= {"multicast a", "multicast b"}
    assert any(way.l1_bytes < decided.chosen.l1_bytes for way in decided.others)
