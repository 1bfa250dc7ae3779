"""How a mesh is found in a system, and how the chips' values are kept apart."""

from itertools import pairwise

import numpy as np
import pytest

import ttmlir_py
from tests.harness import Row, bf16, f32, i32
from ttmlir_py.checking import check
from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.costs import estimate
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.system import Dim2d
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec
from ttmlir_py.hardware.topology import find_mesh, lines_of, links
from ttmlir_py.numerics.comparison import compare
from ttmlir_py.numerics.meshes import PerChip, on_chip
from ttmlir_py.passes.lowering.collective import partition
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.model import ModelDevice

NEGATE = Row("neg", [i32(32, 2)])


def on_mesh(text, mesh):
    return f'module attributes {{ttcore.meshes = #ttcore.meshes<[<"mesh" = {mesh}>]>}} {{{text}}}'


FUNCTION = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"


@pytest.mark.parametrize(
    ("options", "system", "mesh"),
    [
        ({"mesh_shape": "1,2"}, "n300", (1, 2)),
        ({"mesh_shape": "2,2"}, "t3k", (2, 2)),
        ({"mesh_shape": "3,3"}, "galaxy", (3, 3)),
        ({"mesh_shape": "2,1", "mock_system_desc_arch": "blackhole"}, "p300", (2, 1)),
        ({"parallelism": "data"}, "n300", (1, 2)),
        ({"parallelism": "data", "system": "t3k"}, "t3k", (1, 8)),
        ({"parallelism": "data", "system": "galaxy"}, "galaxy", (4, 8)),
        ({"system": "t3k"}, "t3k", (1, 1)),
    ],
)
def test_the_system_and_the_mesh_follow_from_each_other(options, system, mesh):
    binary = ttmlir_py.compile(NEGATE.text, **options).binary
    assert (binary.system, binary.settings["mesh_shape"]) == (preset(system), mesh)


def test_the_option_overrides_only_a_mesh_of_one_chip():
    program = ttmlir_py.compile(on_mesh(FUNCTION, "1x1"), mesh_shape="1,2")
    assert program.binary.settings["mesh_shape"] == (1, 2)
    with pytest.raises(ttmlir_py.Error, match="has a 2x4 mesh, but mesh-shape is 1x8"):
        ttmlir_py.compile(on_mesh(FUNCTION, "2x4"), mesh_shape="1,8")


@pytest.mark.parametrize(
    ("system", "mesh", "message"),
    [
        (preset("n300"), "2,4", "needs 8 chips; the system has 2"),
        (preset("n300")._replace(channels=()), "1,2", "not the Ethernet links for a 1x2 mesh"),
        (preset("galaxy"), "5,5", "not the Ethernet links for a 5x5 mesh"),
    ],
    ids=["chips", "no links", "other links"],
)
def test_a_missing_mesh_says_what_is_lacking(system, mesh, message):
    with pytest.raises(ttmlir_py.Error, match=message):
        ttmlir_py.compile(FUNCTION, system=system, mesh_shape=mesh)


@pytest.mark.parametrize(
    ("name", "mesh", "line"),
    [
        ("n300", (1, 2), (False, 1)),
        ("p300", (1, 2), (False, 2)),
        ("t3k", (1, 8), (True, 1)),
        ("t3k", (2, 4), (False, 1)),
        ("galaxy", (4, 8), (False, 4)),
        ("blackhole-galaxy", (8, 4), (True, 2)),
    ],
)
def test_rings_and_links_come_from_the_channels(name, mesh, line):
    system = preset(name)
    assert lines_of(system, mesh)[1] == line
    for row in find_mesh(system, *mesh):
        assert all(links(system)[a][b] for a, b in pairwise(row + row[: line[0]]))


def test_a_ring_and_more_links_are_faster():
    part = TensorSpec((1024, 1024), DataType.BF16, Layout.TILE, DRAM)

    def time(topology, links):
        params = Params(all_gather_dim=0, cluster_axis=1, topology=topology, num_links=links)
        call = Call("all_gather", (part,), (part.with_shape((8192, 1024)),), params)
        return estimate(call, preset("t3k").chip)

    assert time("linear", 1).bound == "ethernet"
    assert time("linear", 1).seconds > 7 * part.nbytes / 12.5e9
    assert time("linear", 1).seconds > time("ring", 1).seconds > time("ring", 2).seconds


@pytest.mark.parametrize(
    ("op", "dtype", "system", "topology", "cb_bytes", "scratch"),
    [
        ("all_gather", "bf16", "t3k", "ring", 36864, 0),
        ("all_gather", "bfp_bf4", "t3k", "linear", 36288, 0),
        ("all_gather", "bfp_bf8", "p300", "linear", 52224, 0),
        ("reduce_scatter", "f32", "t3k", "ring", 5 * 32768, 131072),
        ("reduce_scatter", "bf16", "t3k", "linear", 4 * 49152, 131072),
        ("reduce_scatter", "bfp_bf8", "p300", "linear", 4 * 26112, 69632),
    ],
)
def test_footprints_are_those_captured_on_the_mock(op, dtype, system, topology, cb_bytes, scratch):
    x = TensorSpec((64, 512), DataType(dtype), Layout.TILE, DRAM)
    params = Params(all_gather_dim=1, reduce_type="sum", topology=topology, num_links=1)
    needs = footprint(Call(op, (x,), (x,), params), preset(system).chip)
    assert (needs.cb_bytes, needs.dram_scratch) == (cb_bytes, scratch)


def test_the_most_harvested_chip_sets_the_limits():
    n300 = preset("n300")
    small = n300.chip._replace(grid=Dim2d(6, 8), dram_unreserved_end=2 << 20)
    system = n300._replace(chip_descs=(n300.chip, small), chip_desc_indices=(0, 1))
    row = Row("neg", [f32(2048, 2048)], options="mesh-shape=1,2")
    binary = row.compile(n300).binary
    with pytest.raises(ttmlir_py.Error, match="out of DRAM"):
        Executor(binary, ModelDevice(system, binary.settings, dry_run=True)).run([None])


def test_a_program_needs_a_device_with_its_mesh():
    binary = ttmlir_py.compile(FUNCTION, mesh_shape="1,2").binary
    with pytest.raises(ttmlir_py.Error, match="for a 1x2 mesh, but the device is open as 1x1"):
        Executor(binary, ModelDevice(binary.system))


def negate_parts(b, x):
    part = TensorSpec((16, 2), DataType.I32)
    return b(ttir.NegOp, b(ttir.MeshPartitionOp, x, dim=0, cluster_axis=1, result=part))


def test_a_trip_through_the_host_keeps_each_chips_values():
    row = Row(negate_parts, [i32(32, 2)], options="mesh-shape=1,2 tilize-strategy=host")
    program, [x] = row.compile("n300"), row.inputs()
    assert "from_device" in [step.call.op for step in program.function().instructions]
    [result] = program.executor.run([x], per_chip=True)
    np.testing.assert_array_equal(result, -x.reshape(2, 16, 2))


def test_dropping_the_other_chips_values_is_not_silent():
    row = Row(negate_parts, [i32(32, 2)], options="mesh-shape=1,2")
    with pytest.warns(UserWarning, match="differs from chip to chip"):
        [result] = row.compile("n300").run(row.inputs())
    np.testing.assert_array_equal(result, -row.inputs()[0][:16])


class WrongOnTheSecondChip(ModelDevice):
    def download(self, buffer, spec):
        arrays = super().download(buffer, spec)
        return PerChip([on_chip(arrays, 0), on_chip(arrays, 1) + 1])


def test_a_check_looks_at_every_chip():
    row = Row(negate_parts, [i32(32, 2)], options="mesh-shape=1,2")
    binary = row.compile("n300").binary
    for kind, passes in [(ModelDevice, True), (WrongOnTheSecondChip, False)]:
        device = kind(binary.system, binary.settings)
        assert check(row.reference(), binary, device, row.inputs()).passed is passes


def test_a_loosely_declared_result_takes_its_true_shape():
    attributes = {"reduce_type": "sum", "scatter_dim": 0, "cluster_axis": 1}
    row = Row("reduce_scatter", [i32(8, 2)], result=i32(8, 2), **attributes)
    with pytest.warns(UserWarning, match="gives 4x2 on a 1x2 mesh, but is declared as 8x2"):
        program = ttmlir_py.compile(row.text, mesh_shape="1,2")
    assert program.function().outputs[0].spec.shape == (4, 2)
    program.check()


def attend_with_rows_divided(b, query, key, value):
    """The first chip's part of the mask is causal, and the second's hides nothing."""
    spec = TensorSpec((1, 1, 64, 32), DataType.I32)
    rows, columns = (
        b(ttir.ArangeOp, start=0, end=spec.shape[dim], step=1, arange_dimension=dim, result=spec)
        for dim in (2, 3)
    )
    future = b(ttir.GreaterThanOp, columns, rows, result=DataType.BOOL)
    scores = b(ttir.MatmulOp, query, key, transpose_b=True)
    hidden = partition(b, future, 2, [1], (1, 2))
    scores = b(ttir.WhereOp, hidden, b.scalar(-np.inf, scores), scores, result=DataType.BF16)
    return b(ttir.MatmulOp, b(ttir.SoftmaxOp, scores, dimension=3), value)


def test_a_constant_that_differs_by_chip_is_not_folded():
    row = Row(attend_with_rows_divided, [bf16(1, 2, 32, 32)] * 3, options="mesh-shape=1,2")
    query, key, value = (array.astype(np.float64) for array in row.inputs())
    weights = np.exp(query @ key.swapaxes(2, 3)) * np.tri(64, 32).reshape(2, 1, 1, 32, 32)
    [result] = row.compile("n300").executor.run(row.inputs(), per_chip=True)
    assert compare(result, weights / weights.sum(-1, keepdims=True) @ value, 1e-2).passed
