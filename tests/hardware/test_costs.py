from statistics import median

import pytest

from tools import fit_costs
from ttmlir_py.hardware.calls import Call, Target, rule_for
from ttmlir_py.hardware.costs import FIT, estimate
from ttmlir_py.hardware.errata import violations
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import DRAM, HOST, L1, Layout, TensorSpec

N150, P150 = preset("n150").chip, preset("p150").chip


def tiles(*shape, memory=DRAM):
    return TensorSpec(shape, DataType.BF16, Layout.TILE, memory)


def products(m, k, n, target):
    request = Call("matmul", (tiles(m, k), tiles(k, n)), (tiles(m, n),))
    return list(rule_for("matmul").candidates(request, target))


def test_times_that_were_not_fitted_on_are_predicted(shared):
    samples = list(fit_costs.read_samples(shared / "vendor/hardware-figures.md"))
    _, held_out = fit_costs.halves(samples)
    assert len(held_out) > 50
    assert median(fit_costs.errors(held_out, FIT)) < 0.2


@pytest.mark.parametrize(
    ("sizes", "bound"),
    [((32, 32, 32), "dispatch"), ((32, 4096, 4096), "dram"), ((4096, 4096, 4096), "compute")],
)
def test_what_bounds_a_product(sizes, bound):
    assert estimate(products(*sizes, Target(N150))[0], N150).bound == bound


def test_l1_is_faster_than_dram_and_the_host_is_slowest():
    def seconds(memory):
        spec = tiles(2048, 2048, memory=memory)
        return estimate(Call("relu", (spec,), (spec,)), N150).seconds

    assert seconds(L1) < seconds(DRAM) < seconds(HOST)


def test_slow_dispatch_on_blackhole_is_planned_around():
    slow = Target(P150, slow_dispatch=True)
    usual = products(2048, 2048, 2048, Target(P150))[0]
    assert [erratum.name for erratum in violations(usual, slow)] == ["blackhole-multicast-hang"]
    assert not violations(usual, Target(P150))
    assert not violations(usual, Target(N150, slow_dispatch=True))
    for call in products(2048, 2048, 2048, slow):
        config = call.params["matmul_program_config"]
        assert (config["out_subblock_h"], config["out_subblock_w"]) == (1, 1)


def test_an_embedding_reads_only_the_rows_that_it_picks():
    ids = TensorSpec((1, 32), DataType.U32, Layout.ROW_MAJOR, DRAM)
    table, rows = (tiles(*s).with_layout(Layout.ROW_MAJOR) for s in [(50_000, 64), (1, 32, 64)])
    moved = estimate(Call("embedding", (ids, table), (rows,)), N150).dram_bytes
    assert moved == 32 * 4 + 2 * 32 * 64 * 2
