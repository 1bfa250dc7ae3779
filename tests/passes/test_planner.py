"""The planner's remedies, each forced by a shape or by a small L1, and checked for values."""

import numpy as np
import pytest

import ttmlir_py
from tests.harness import Row, bf16, f32, i32, op_tests
from tests.passes.programs import calls_of, cat, row_of, with_chip, work_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import Layout, Scheme, Space


def with_usable_l1(size):
    return with_chip("n150", l1_size=preset("n150").chip.l1_unreserved_base + size)


def compiled(row):
    return row.compile(row.system)


def chain(x):
    return (x.exp().softmax(1) + x).tanh()


def crowded(x, wide):
    """The exponentials wait in half of L1 while the softmax needs most of it."""
    held = x.exp()
    return wide.softmax(1), held * x


def join_wide_rows(x, y):
    return cat([x, y], 0)


def scaled_product(x, matrix, scale):
    return x @ (matrix.tanh() + scale)


CHAIN = row_of(chain, [bf16(64, 96)])
CROWDED = row_of(crowded, [bf16(2048, 2048), bf16(32, 1024)], system=with_usable_l1(300_000))
WIDE = row_of(join_wide_rows, [f32(5, 40_000), f32(5, 40_000)], system=with_usable_l1(60_000))
WEIGHTED = row_of(
    scaled_product, [bf16(32, 64), bf16(64, 96, parameter=True), bf16(96, parameter=True)]
)
_, test_model, test_vendor = op_tests([CHAIN, CROWDED, WIDE, WEIGHTED])


def spaces_of(program):
    return [call.output.space for call in calls_of(program) if call.op != "to_layout"]


def test_level_0_keeps_everything_in_dram():
    program = ttmlir_py.compile(CHAIN.text, optimization_level=0)
    assert set(spaces_of(program)) == {Space.DRAM}


def test_results_stay_in_l1_but_for_the_last():
    assert spaces_of(compiled(CHAIN)) == [Space.L1, Space.L1, Space.DRAM]


def test_tensors_are_spilled_for_an_op_that_needs_their_room():
    calls = calls_of(compiled(CROWDED))
    moves = [(c.input(0).space, c.output.space) for c in calls if c.op == "to_memory_config"]
    assert (Space.L1, Space.DRAM) in moves
    assert not any(call.on_host for call in calls)


def test_an_op_that_cannot_fit_is_cut_into_pieces():
    assert any(call.plan.get("pieces", 0) > 1 for call in calls_of(compiled(WIDE)))


def test_work_on_parameters_is_not_repeated():
    assert work_of(compiled(WEIGHTED)) == {"matmul": 1}


def test_without_const_eval_it_runs_on_the_device_each_time():
    program = ttmlir_py.compile(WEIGHTED.text, enable_const_eval=False)
    assert len(program.binary.functions) == 1
    assert work_of(program)["add"] == 1
    inputs = WEIGHTED.inputs()
    np.testing.assert_allclose(program(*inputs), WEIGHTED.expected(inputs)[0], atol=0.25)


def test_every_tensor_but_the_result_is_freed():
    function = compiled(CHAIN).function()
    made = {id for each in function.instructions for id in each.results}
    freed = [each.operands[0] for each in function.instructions if each.call.op == "deallocate"]
    assert sorted(freed) == sorted(
        {function.inputs[0].tensor, *made} - {function.outputs[0].tensor}
    )


@pytest.mark.parametrize("strategy", ["rows", "blocks", "single-core", "host"])
def test_forced_tilize_strategy(strategy):
    row = row_of(lambda x: -x, [bf16(70, 2000)])
    program = ttmlir_py.compile(row.text, tilize_strategy=strategy)
    (tilize,) = [call for call in calls_of(program) if call.op == "to_layout"]
    assert tilize.plan["strategy"] == strategy
    (x,) = row.inputs()
    np.testing.assert_array_equal(program(x), -x)


@pytest.mark.parametrize("strategy", ["tiled", "row-major", "pieces"])
def test_forced_reshape_strategy(strategy):
    row = row_of(lambda x: (-x).reshape(6, 64, 40), [bf16(6, 2560)])
    program = ttmlir_py.compile(row.text, reshape_strategy=strategy)
    plans = [call.plan for call in calls_of(program) if call.op == "reshape"]
    assert all(plan.get("pieces") or plan["strategy"] == strategy for plan in plans)
    assert (len(plans) > 1) == (strategy == "pieces")
    (x,) = row.inputs()
    np.testing.assert_array_equal(program(x), -x.reshape(6, 64, 40))


def test_a_forced_strategy_that_overflows_gives_the_bytes():
    """568 tiles of bf16 in and of bfp8 out, above a reserved base of 107,328 B."""
    text = Row("matmul", [bf16(32, 4544), bf16(4544, 18176)]).text
    system = with_chip("n300", l1_unreserved_base=107_328)
    with pytest.raises(ttmlir_py.CompileError, match=r"1,888,576 B.* 1,499,136 B"):
        ttmlir_py.compile(
            text, system=system, tilize_strategy="rows", override_data_type="matmul=bfp_bf8"
        )


def test_a_reshape_that_cannot_be_a_view_says_so():
    row = row_of(lambda x: (-x).reshape(6, 64, 40), [bf16(6, 2560)])
    with pytest.raises(ttmlir_py.CompileError, match="reshape-strategy=view cannot turn 6x2560"):
        ttmlir_py.compile(row.text, reshape_strategy="view")


def test_overflowing_dram_names_the_op_and_the_largest_tensors():
    text = Row("add", [f32(60_000, 20_000), f32(60_000, 20_000)]).text
    with pytest.raises(ttmlir_py.CompileError) as error:
        ttmlir_py.compile(text)
    message = str(error.value)
    assert "op does not fit: out of DRAM" in message
    assert "60000x20000xf32 takes 400,0" in message
    assert "parallelism=data" in message


def test_a_tensor_that_no_system_holds_is_refused_before_planning():
    with pytest.raises(ttmlir_py.CompileError, match="takes 4,000,000,000,000 B"):
        ttmlir_py.compile(Row("exp", [f32(10**6, 10**6)]).text)


def test_layout_override():
    program = ttmlir_py.compile(CHAIN.text, override_output_layout="exp=2x1:height_sharded")
    placements = [call.output.sharding for call in calls_of(program) if call.output.sharding]
    assert (placements[0].scheme, placements[0].rows) == (Scheme.HEIGHT, 32)
    inputs = CHAIN.inputs()
    np.testing.assert_allclose(program(*inputs), CHAIN.expected(inputs)[0], atol=0.02)


def test_row_major_override_of_a_result():
    program = ttmlir_py.compile(WEIGHTED.text, override_output_layout="matmul=row_major")
    assert program.function().outputs[0].spec.layout is Layout.ROW_MAJOR


def test_type_and_fidelity_overrides():
    program = ttmlir_py.compile(
        WEIGHTED.text, override_data_type="mat*=f32", override_math_fidelity="matmul=lofi"
    )
    (product,) = [call for call in calls_of(program) if call.op == "matmul"]
    assert {spec.dtype for spec in product.tensors} == {DataType.F32}
    assert product.params["compute_config"]["math_fidelity"] == "lofi"
    assert program.function().outputs[0].spec.dtype is DataType.BF16


@pytest.mark.parametrize(
    ("names", "on_host"),
    [("softmax", ["softmax"]), (["exp", "soft*"], ["exp", "softmax"]), ("si32", ["add"])],
)
def test_chosen_ops_run_on_the_host(names, on_host):
    def of_two_types(x, n):
        return x.exp().softmax(1), n + n

    row = row_of(of_two_types, [f32(40, 50), i32(3, 5)])
    program, inputs = ttmlir_py.compile(row.text, run_on_host=names), row.inputs()
    assert [step.call.op for step in program.usage().host_ops] == on_host
    for result, expected in zip(program(*inputs), row.expected(inputs), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-2)


def test_an_override_that_names_nothing_is_refused():
    with pytest.raises(ttmlir_py.InputError, match="did you mean 'matmul'"):
        ttmlir_py.compile(WEIGHTED.text, override_math_fidelity="matmull=lofi")


@pytest.mark.parametrize("dtype", [DataType.BFP8, DataType.BFP4])
def test_block_float_weights(dtype):
    program = ttmlir_py.compile(WEIGHTED.text, experimental_weight_dtype=dtype)
    (product,) = calls_of(program)[-1:]
    assert [spec.dtype for spec in product.inputs] == [DataType.BF16, dtype]


def test_block_floats_are_packed_after_a_permute():
    row = row_of(lambda x, w: x @ w.permute(1, 0), [bf16(32, 64), bf16(96, 64)])
    program = ttmlir_py.compile(row.text, override_data_type="matmul=bfp_bf8")
    (permute,) = [call for call in calls_of(program) if call.op == "permute"]
    assert permute.output.dtype is DataType.BF16


def test_two_programs_share_a_tied_constant_whatever_order_they_use_it_in():
    table = "tensor<64x64xbf16>"
    uses = {
        "p": f'%p = "ttir.matmul"(%x, %w) : ({table}, {table}) -> {table}',
        "q": f'%q = "ttir.matmul"(%x, %w) <{{transpose_b = true}}> : ({table}, {table}) -> {table}',
    }
    rows = [[float(row + 2 * column) for column in range(64)] for row in range(64)]

    def text(order):
        return f"""func.func @main(%x: {table}) -> ({table}, {table}) {{
          %w = "ttir.constant"() <{{value = dense<{rows}> : {table}}}> : () -> {table}
          {uses[order[0]]}
          {uses[order[1]]}
          return %p, %q : {table}, {table}
        }}"""

    first = ttmlir_py.compile(text("pq"))
    first(np.eye(64))
    held = first.device.memory.dram.used
    second = ttmlir_py.compile(text("qp"), device=first.device)
    np.testing.assert_array_equal(second(np.eye(64))[1], np.transpose(rows))
    assert first.device.memory.dram.used == held
