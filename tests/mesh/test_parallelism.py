"""`parallelism` changes where the work is done, and nothing that the caller sees."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import ttmlir_py
from tests.cases import assert_golden, golden_arrays, golden_path
from tests.harness import Row, bf16, f32, i32
from tools.benchmarks.large_model import Sizes, llama_text
from ttmlir_py.dialects import ttir
from ttmlir_py.schemas.parts import part_of
from ttmlir_py.schemas.records import LOAD_CACHED

SMALL = Sizes(2, width=256, heads=8, kv_heads=4, hidden=512, vocabulary=96, batch=8, tokens=8)
COLLECTIVES = ("all_gather", "all_reduce", "reduce_scatter")


def collectives(program):
    ops = (step.call.op for step in program.function().instructions)
    return Counter(op for op in ops if op in COLLECTIVES)


def weight_share(program):
    """The part of the parameters' bytes that each chip keeps."""
    function = program.function()
    cached = [step.call for step in function.instructions if step.call.op == LOAD_CACHED]
    kept = sum(spec.nbytes for call in cached for spec in call.outputs)
    return kept / sum(port.spec.nbytes for port in function.inputs[1:])


@pytest.mark.filterwarnings("ignore:.*stay whole")
@pytest.mark.parametrize(
    ("name", "parallelism", "system"),
    [
        ("bert_small", "data", "n300"),
        ("resnet_small", "data", "n300"),
        *((name, "tensor", "n300") for name in ("mlp_small", "bert_small", "llama_small")),
        *((name, "tensor", "t3k") for name in ("mlp_small", "resnet_small", "llama_small")),
    ],
)
def test_goldens_keep_their_values(shared, name, parallelism, system):
    program = ttmlir_py.compile(golden_path(shared, name), system=system, parallelism=parallelism)
    assert_golden(shared, name, program.run(golden_arrays(shared, name, "inputs.npz")))


def test_a_batch_that_does_not_divide_is_refused(shared):
    with pytest.raises(ttmlir_py.Error, match=r"batch of 5, .* cannot divide among 8 chips"):
        ttmlir_py.compile(golden_path(shared, "mlp_small"), system="t3k", parallelism="data")


def test_heads_that_do_not_divide_are_reported(shared):
    with pytest.warns(UserWarning, match="heads of its result 2x3x19x16xf32 among 2 chips"):
        ttmlir_py.compile(golden_path(shared, "bert_small"), parallelism="tensor")


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ([f32(4, 7), f32(7, 9, parameter=True)], "cannot divide the columns or heads"),
        ([f32(4, 8), f32(8, 8)], "has no weights"),
    ],
)
def test_tensor_parallelism_must_divide_something(operands, message):
    with pytest.raises(ttmlir_py.Error, match=message):
        Row("matmul", operands, options="parallelism=tensor").compile("n300")


def test_rows_are_divided_where_columns_cannot_be():
    operands = [f32(4, 64), f32(64, 33, parameter=True), f32(33, parameter=True)]
    row = Row("linear", operands, options="parallelism=tensor")
    x, weight, bias = row.inputs()
    [result] = row.compile("n300").run([x, weight, bias])
    np.testing.assert_allclose(result, x @ weight + bias, atol=0.05)


@pytest.mark.parametrize(
    ("parallelism", "mesh", "expected"),
    [
        ("data", "2,4", {}),
        ("tensor", "1,4", {"all_gather": 1, "all_reduce": 4}),
        # The four key heads go along the rows, and the MLP over both axes.
        ("tensor", "2,4", {"all_gather": 2, "all_reduce": 6}),
    ],
)
def test_a_transformer_needs_few_collectives(parallelism, mesh, expected):
    program = ttmlir_py.compile(llama_text(SMALL), parallelism=parallelism, mesh_shape=mesh)
    assert collectives(program) == expected
    program.check()


def test_each_chip_keeps_an_eighth_of_llama_1b(shared):
    path = shared / "cases" / "benchmarks" / "llama_1b" / "ttir.mlir"
    program = ttmlir_py.compile(path, system="t3k", parallelism="tensor")
    assert weight_share(program) <= 1.3 / 8
    assert collectives(program) == {"all_gather": 1, "all_reduce": 2 * 16}


def test_a_result_stays_divided_until_it_is_read():
    row = Row("neg", [i32(8, 3)], options="parallelism=data")
    program, [x] = row.compile("t3k"), row.inputs()
    assert part_of(program.function().outputs[0]).shape == (1, 3)
    [kept] = program.run([x], keep_on_device=True)
    np.testing.assert_array_equal(kept.numpy(), -x)
    np.testing.assert_array_equal(program.run([kept])[0], x)


def decode(b, x, weight, cache, position):
    heads = b.reshape(b(ttir.MatmulOp, x, weight), (1, 4, 1, 32))
    b.emit(ttir.UpdateCacheOp, [cache, heads, position], {"batch_offset": 0})
    return b(ttir.SumOp, cache, dim_arg=(2,), keep_dim=True)


def test_a_cache_is_divided_by_heads_and_updated_in_place():
    operands = [bf16(1, 64), bf16(64, 128, parameter=True), bf16(1, 4, 32, 32), i32(1)]
    row = Row(decode, operands, options="parallelism=tensor")
    program, (x, weight, expected, _) = row.compile("n300"), row.inputs()
    assert part_of(program.function().inputs[2]).shape == (1, 2, 32, 32)
    assert not collectives(program)
    cache, expected = program.to_device(expected, 2), expected.astype(np.float32)
    for position in (3, 5):
        [total] = program.run([x, weight, cache, np.array([position])])
        expected[0, :, position] = (x.astype(np.float32) @ weight.astype(np.float32)).reshape(4, 32)
    np.testing.assert_allclose(cache.numpy().astype(np.float32), expected, rtol=0.01, atol=0.01)
    np.testing.assert_allclose(total.astype(np.float32)[:, :, 0], expected.sum(2), atol=0.5)


def test_a_program_with_collectives_is_not_divided_again():
    row = Row("all_reduce", [f32(2, 2)], reduce_type="sum", cluster_axis=1)
    with pytest.raises(ttmlir_py.Error, match="already divides the program"):
        ttmlir_py.compile(row.text, parallelism="data")


def test_an_overflow_names_a_mesh_that_holds_the_program():
    text = llama_text(Sizes(layers=8))
    with pytest.raises(ttmlir_py.Error, match="system=n300 mesh-shape=1,2 parallelism=tensor"):
        ttmlir_py.compile(text)
    ttmlir_py.compile(text, system="n300", mesh_shape="1,2", parallelism="tensor")


def test_a_shared_device_must_have_the_l1_small_that_collectives_need():
    example = Path(__file__).parents[2] / "examples/mlp.mlir"
    by_batch = ttmlir_py.compile(example, system="n300", parallelism="data")
    with pytest.raises(ttmlir_py.DeviceError, match="L1-small grows"):
        ttmlir_py.compile(example, parallelism="tensor", device=by_batch.device)
