import numpy as np

from tests.harness import Row, bf16, f32, i1, i8, i32, i64, op_tests, torch, u8, u32
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics.arrays import to_dense

TABLE = np.arange(2**24, 2**24 + 66).reshape(2, 33)


def full(result, value):
    shape = result.shape
    return Row(
        "full", [], lambda: np.full(shape, value), shape=shape, fill_value=value, result=result
    )


def arange(result, start, end, step, dim, expected):
    bounds = {"start": start, "end": end, "step": step}
    return Row("arange", [], expected, arange_dimension=dim, result=result, **bounds)


ROWS = [
    full(bf16(3, 33), 1.5),
    full(f32(), -np.inf),
    full(f32(2), 3),
    full(i32(5), 2**31 - 3),
    full(u32(5), 2**32 - 3),
    full(u8(5), 200),
    full(i8(5), -3),
    Row("full", [], lambda: np.ones(3, bool), shape=(3,), fill_value=-1, result=i1(3)),
    Row("zeros", [], lambda: np.zeros((2, 3)), shape=(2, 3), result=i64(2, 3)),
    Row("ones", [], lambda: np.ones((2, 3)), shape=(2, 3), result=bf16(2, 3)),
    Row("empty", [], result=f32(2, 3)),
    Row("constant", [], lambda: TABLE, value=to_dense(TABLE, DataType.I64)),
    Row("constant", [], lambda: TABLE % 3 == 0, value=to_dense(TABLE % 3 == 0)),
    Row(
        "constant",
        [],
        lambda: np.full((9, 9), 0.25),
        value=to_dense(np.broadcast_to(np.float32(0.25), (9, 9))),
    ),
    arange(i32(9), 2**30, 2**30 + 9, 1, 0, lambda: torch.arange(2**30, 2**30 + 9)),
    arange(f32(2, 4, 3), 5, -7, -3, 1, lambda: torch.arange(5, -7, -3)[:, None].expand(2, 4, 3)),
    arange(bf16(2, 4), 0, 7, 2, 1, lambda: torch.arange(0, 7, 2).expand(2, 4)),
    arange(u8(5), 0, 5, 1, 0, lambda: torch.arange(5)),
    Row("get_dimension_size", [f32(3, 301)], lambda x: np.array([301]), dimension=1, result=i32(1)),
    Row("rand", [], size=(64, 65), low=-1.0, high=3.0, seed=7, result=bf16(64, 65)),
]

test_reference, test_model, test_vendor = op_tests(ROWS)


def test_rand_is_uniform_between_its_bounds():
    with Row("rand", [], size=(9000,), low=-1.0, high=3.0, seed=7).compile("n150") as program:
        (values,) = program.run([])
    counts, _ = np.histogram(values, 4, (-1, 3))
    assert counts.sum() == 9000
    np.testing.assert_allclose(counts / 9000, 0.25, atol=0.02)


def test_a_large_splat_stays_one_number():
    splat = to_dense(np.broadcast_to(np.float32(2), (16384, 16384)))
    binary = Row("constant", [], value=splat).compile("n150").binary
    calls = [step.call for function in binary.functions for step in function.instructions]
    assert [call.params["fill_value"] for call in calls if call.op == "full"] == [2]
