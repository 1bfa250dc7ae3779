import numpy as np
import pytest

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics import loops
from ttmlir_py.numerics.arrays import (
    as_argument,
    evaluate,
    freeze,
    is_frozen,
    to_array,
    to_dense,
)
from ttmlir_py.numerics.dtypes import BFLOAT16
from ttmlir_py.numerics.rounding import round_to


def test_constants_share_memory_and_splats_take_none():
    array = np.arange(6).astype(BFLOAT16).reshape(2, 3)
    restored = to_array(to_dense(array))
    assert np.shares_memory(restored, array) and is_frozen(restored)
    np.testing.assert_array_equal(restored, array, strict=True)
    splat = to_dense(np.broadcast_to(7, (1 << 20, 1 << 20)), DataType.U8)
    assert bytes(splat.data) == b"\7" and to_array(splat)[-1, -1] == 7


def test_only_memory_that_cannot_be_made_writable_is_frozen():
    array = np.ones((2, 3))
    array.flags.writeable = False
    assert not is_frozen(array) and not is_frozen(np.frombuffer(bytearray(8)))
    assert is_frozen(freeze(array).T[1:])


@pytest.mark.parametrize(
    ("value", "dtype", "declared", "message"),
    [
        ([1 << 31], "si32", "si64", "holds 2147483648, which does not fit in si32"),
        ([-1], "u32", "u32", "holds -1, which does not fit in u32"),
        ([200], "si32", "si8", "does not fit in si8"),
        ([2], "bf16", "i1", r"does not fit in i1 \(0 to 1\)"),
        ([1.5], "si32", "si32", "must hold integers"),
        ([np.nan], "si32", "si32", "must hold integers"),
        ([1j], "f32", "f32", "must hold real numbers"),
        ([[1], [1, 2]], "f32", "f32", "is not an array"),
        ([1, 2], "f32", "f32", r"must have shape \(1,\), but has shape \(2,\)"),
    ],
)
def test_bad_arguments(value, dtype, declared, message):
    with pytest.raises(InputError, match=f"^x .*{message}"):
        as_argument(value, TensorSpec((1,), DataType(dtype)), "x", DataType(declared))


def test_an_argument_is_rounded_to_its_declared_type_first():
    array = as_argument([2049], TensorSpec((1,), DataType.F32), "x", DataType.F16)
    np.testing.assert_array_equal(array, np.float32([2048]), strict=True)


@pytest.mark.parametrize("threshold", [0, 1 << 200], ids=["numba", "numpy"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_rounding_to_bf16_agrees_with_ml_dtypes(monkeypatch, threshold, overwrite):
    monkeypatch.setattr(loops, "_WORK_WORTH_NUMBA", threshold)
    words = np.random.default_rng(0).integers(0, 1 << 32, (9, 10, 11), np.uint32)
    words[::2] &= np.uint32(0xFFFF_8000)
    for view in np.asarray, np.transpose, lambda a: a[::-2, 1:], lambda a: a[0, 0, 0, ...]:
        array = view(words.view(np.float32).copy())
        with np.errstate(invalid="ignore"):
            expected = array.astype(BFLOAT16).astype(np.float32)
        np.testing.assert_array_equal(round_to(array, DataType.BF16, overwrite), expected)


def test_evaluating_leaves_operands_alone():
    wide, narrow = TensorSpec((2,), DataType.F32), TensorSpec((2,), DataType.BF16)
    x = np.float32([257, 259])
    assert evaluate(Call("typecast", (wide,), (narrow,)), x)[0].tolist() == [256, 260]
    assert x.tolist() == [257, 259]


def test_movement_keeps_bfloat16_and_copies_nothing():
    x, spec = np.ones((2, 2), BFLOAT16), TensorSpec((2, 2), DataType.BF16)
    (result,) = evaluate(Call("permute", (spec,), (spec,), Params(permutation=(1, 0))), x)
    assert np.shares_memory(result, x)
