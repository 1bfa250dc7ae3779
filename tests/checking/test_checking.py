"""The reference, generated inputs and fault localisation, with faults put into the model device."""

import numpy as np
import pytest

import ttmlir_py
from tests.harness import Row, bf16, f32, i32, i64
from ttmlir_py import checking
from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics.dtypes import BFLOAT16
from ttmlir_py.passes.reference import Precision, Reference, references
from ttmlir_py.runtime.inputs import generate_inputs
from ttmlir_py.runtime.model import ModelDevice

CHAIN = """\

func.func @main(%x: !t, %w: !t) -> !t {
  %0 = "ttir.matmul"(%x, %w) : (!t, !t) -> !t
  %1 = "ttir.relu"(%0) : (!t) -> !t
  %2 = "ttir.cumsum"(%1) {dim = 1 : i64} : (!t) -> !t
  %3 = "ttir.sqrt"(%2) : (!t) -> !t
  %4 = "ttir.add"(%3, %x) : (!t, !t) -> !t
  return %4 : !t
}
""".replace("!t", "tensor<32x32xbf16>")

CALLS = """
func.func private @write(%c: tensor<1x1x32x32xf32>, %x: tensor<1x1x2x32xf32>) {
  "ttir.fill_cache"(%c, %x) {batch_offset = 0 : i32}
      : (tensor<1x1x32x32xf32>, tensor<1x1x2x32xf32>) -> ()
  return
}
func.func @main(%c: tensor<1x1x32x32xf32>, %x: tensor<1x1x2x32xf32>)
    -> (tensor<1x1x32x32xf32>, tensor<1x1x32x32xf32>) {
  %before = "ttir.neg"(%c) : (tensor<1x1x32x32xf32>) -> tensor<1x1x32x32xf32>
  call @write(%c, %x) : (tensor<1x1x32x32xf32>, tensor<1x1x2x32xf32>) -> ()
  return %before, %c : tensor<1x1x32x32xf32>, tensor<1x1x32x32xf32>
}
func.func @other(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
"""


class Faulty(ModelDevice):
    """Scales the results of one op."""

    def __init__(self, binary, op, factor=1.25):
        super().__init__(binary.system, settings=binary.settings)
        self._op, self._factor = op, factor

    def bind(self, call):
        launch = super().bind(call)
        if call.op != self._op:
            return launch

        def wrong(*operands):
            values = self.download(launch(*operands), call.output).astype(np.float32)
            return self.upload(values * self._factor, call.output)

        return wrong


def verdict_with_fault(op, source=CHAIN, **options):
    binary = ttmlir_py.compile(CHAIN).binary
    reference = Reference(parse_module(source, "chain.mlir"), "main")
    inputs = checking.inputs_for(reference)
    return checking.check(reference, binary, Faulty(binary, op), inputs, **options)


def test_a_right_program_passes():
    verdict = verdict_with_fault("none")
    assert verdict.passed
    assert verdict.fault is None


@pytest.mark.parametrize(("op", "line"), [("matmul", 3), ("cumsum", 5), ("sqrt", 6), ("add", 7)])
def test_the_op_at_fault_is_named_with_its_own_error(op, line):
    fault = verdict_with_fault(op).fault
    assert (fault.op, fault.location) == (f"ttir.{op}", f"chain.mlir:{line}:8")
    assert fault.own_error == pytest.approx(0.25, abs=0.02)
    assert fault.accumulated_error == pytest.approx(0.25, abs=0.02)


def test_ops_are_matched_by_name_where_locations_differ():
    assert verdict_with_fault("sqrt", "\n" * 40 + CHAIN).fault.op == "ttir.sqrt"


def test_a_reference_that_differs_from_the_binary_is_caught_at_that_op():
    assert verdict_with_fault("none", CHAIN.replace("sqrt", "log1p")).fault.op == "ttir.log1p"


def test_the_reproducer_fails_on_its_own(tmp_path):
    path, arrays = verdict_with_fault("sqrt").fault.write_reproducer(tmp_path / "new")
    binary = ttmlir_py.compile(path).binary
    reference = Reference(parse_module(path.read_text()), "main")
    inputs = list(np.load(arrays).values())
    assert [step.op_class for step in reference.steps] == [ttir.SqrtOp]
    assert not checking.check(reference, binary, Faulty(binary, "sqrt"), inputs).passed
    assert checking.check(reference, binary, Faulty(binary, "none"), inputs).passed


def test_intermediates_are_dumped(tmp_path):
    verdict_with_fault("none", dump=tmp_path)
    sums, roots = (np.load(tmp_path / name) for name in ("00002_cumsum_0.npz", "00003_sqrt_0.npz"))
    assert roots["location"] == "chain.mlir:6:8"
    np.testing.assert_allclose(roots["reference"] ** 2, sums["reference"])
    np.testing.assert_allclose(roots["device"], roots["reference"], atol=0.05)


def test_a_reference_with_other_shapes_is_refused():
    other = Reference(parse_module(CHAIN.replace("32", "64")), "main")
    program = ttmlir_py.compile(CHAIN)
    with pytest.raises(ttmlir_py.InputError, match="shapes"):
        checking.check(other, program.binary, program.device, checking.inputs_for(other))


def test_a_callee_writes_to_its_callers_cache_and_all_public_functions_count():
    found = references(parse_module(CALLS))
    assert list(found) == ["main", "other"]
    cache, update = np.ones((1, 1, 32, 32), np.float32), np.zeros((1, 1, 2, 32), np.float32)
    before, after = found["main"].evaluate([cache, update])
    assert (before.sum(), after.sum(), cache.sum()) == (-1024, 960, 1024)


def test_only_explicit_casts_round():
    def program(b, x):
        return b(ttir.MultiplyOp, x, x), b.cast(b.cast(x, DataType.F32), DataType.I32)

    square, whole = Row(program, [bf16(1)]).reference().evaluate([np.array([2.984375], BFLOAT16)])
    assert (square[0], whole[0]) == (2.984375**2, 2)
    narrowing = Row(lambda b, x: b.cast(x, DataType.BF16), [f32(1)]).reference()
    assert narrowing.evaluate([np.array([1.001], np.float32)])[0][0] == 1


def test_a_huge_weight_is_multiplied_in_pieces():
    reference = Row("matmul", [bf16(2, 512), bf16(512, 70_001)]).reference()
    x, weight = checking.inputs_for(reference)
    [result] = reference.evaluate([x, weight])
    assert reference.steps[0].axis is not None
    columns = np.s_[:, ::997]
    expected = x.astype(np.float64) @ weight[columns].astype(np.float64)
    np.testing.assert_allclose(result[columns], expected, atol=1e-4)


CLOSE = np.array([[1, 3, 0.5, 3.015625], [1, 3, 0.5, 2]], BFLOAT16)


@pytest.mark.parametrize(
    ("decide", "low", "high"),
    [
        (lambda b, y: b(ttir.ArgMaxOp, y, dim_arg=(1,), keep_dim=False), [1, 1], [3, 1]),
        (
            lambda b, y: b.emit(ttir.TopKOp, [y], {"k": 2}).results[1],
            [[1, 1], [1, 3]],
            [[3, 3], [1, 3]],
        ),
        (
            lambda b, y: b(ttir.GreaterThanOp, y, b.scalar(9.05, y)),
            [[0] * 4] * 2,
            [[0, 1, 0, 1], [0, 1, 0, 0]],
        ),
    ],
)
def test_near_ties_are_found_only_where_rounding_can_decide(decide, low, high):
    reference = Row(lambda b, x: decide(b, b(ttir.MultiplyOp, x, x)), [bf16(2, 4)]).reference()
    [expected] = reference.expect([CLOSE], Precision())
    assert [each.tolist() for each in expected.extremes] == [low, high]


def test_decisions_on_exact_inputs_have_no_near_ties():
    reference = Row("argmax", [bf16(2, 4)], dim_arg=(1,), keep_dim=False).reference()
    assert reference.expect([CLOSE], Precision())[0].extremes is None


def centred_means(b, x):
    mean = b(ttir.MeanOp, x, dim_arg=(1,), keep_dim=True)
    return b(ttir.NegOp, b(ttir.MeanOp, b(ttir.SubtractOp, x, mean), dim_arg=(1,), keep_dim=False))


@pytest.mark.parametrize(("error", "passes"), [(1e-5, True), (1e-2, False)])
def test_a_sum_that_cancels_is_judged_by_the_size_of_its_terms(error, passes):
    row = Row(centred_means, [f32(8, 32)])
    program, zeros = row.compile("n150"), np.zeros(8, np.float32)
    arguments = row.reference(), program.binary, program.device, row.inputs()
    assert checking.check(*arguments).passed
    assert checking.check(*arguments, [zeros + error]).passed == passes


def both_inputs(row):
    """From the TTIR, and from the binary alone."""
    return checking.inputs_for(row.reference()), generate_inputs(row.compile("n150").binary, "main")


def test_indices_are_in_range_through_casts_and_arithmetic():
    def program(b, ids, table):
        shifted = b(ttir.AddOp, ids, b.scalar(30, ids))
        return b(ttir.EmbeddingOp, b.cast(b.reshape(shifted, (400,)), DataType.U32), table)

    for ids, _ in both_inputs(Row(program, [i64(20, 20), bf16(50, 32, parameter=True)])):
        assert (ids.dtype, ids.min(), ids.max()) == (np.int64, 0, 19)


def test_page_tables_are_distinct_and_positions_lie_in_them():
    operands = [bf16(16, 2, 32, 64), bf16(1, 4, 2, 64), i32(4), i32(4, 3)]
    for _, _, positions, table in both_inputs(Row("paged_update_cache", operands)):
        assert len(set(table.flat) & set(range(16))) == 12
        assert 0 <= positions.min() <= positions.max() < 96


def test_a_deep_model_keeps_its_scale():
    def program(b, x, *weights):
        for weight in weights:
            x = b(ttir.MatmulOp, x, b.permute(weight, (1, 0)))
        return x

    row = Row(program, [f32(8, 128), *[f32(128, 128, parameter=True)] * 30])
    for inputs in both_inputs(row):
        assert 0.3 < row.reference().evaluate(inputs)[0].std() < 3


def test_a_variance_is_positive_but_what_is_squared_is_not():
    def program(b, variance, x):
        total = b(ttir.AddOp, variance, b(ttir.MultiplyOp, x, x))
        return b(ttir.RsqrtOp, total)

    variance, x = checking.inputs_for(Row(program, [f32(99), f32(99)]).reference())
    assert variance.min() > 0 > x.min()


def test_inputs_follow_the_seed():
    reference = Row("neg", [f32(9)]).reference()
    one, same, other = (checking.inputs_for(reference, seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)
