import os
import subprocess
import sys
import tracemalloc
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics import loops, tilizer
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import BFLOAT16, numpy_dtype
from ttmlir_py.numerics.tilizer import tilize, untilize

RECORDS = Path(__file__).parents[3] / "shared/vendor/numerics"
needs_records = pytest.mark.skipif(not RECORDS.exists(), reason="needs the vendor's records")

PLAIN = ["f32", "bf16", "si32", "u32", "u16", "u8"]
SHAPES = [(), (5,), (1, 1), (31, 33), (64, 96), (3, 17, 47), (2, 3, 33, 16), (0, 4), (2, 0, 3)]


def use_loops(monkeypatch, kind):
    monkeypatch.setattr(loops, "_WORK_WORTH_NUMBA", {"numpy": 1 << 200, "numba": 0}[kind])


@pytest.fixture(params=["numpy", "numba"])
def either_loops(request, monkeypatch):
    use_loops(monkeypatch, request.param)


def sample(shape, dtype):
    values = np.random.default_rng(0).uniform(0, 250, shape)
    return np.asarray(values).astype(numpy_dtype(DataType(dtype)))


def any_floats(*shape):
    """Every kind of float32, with many ties, and blocks whose exponents are close."""
    rng = np.random.default_rng(1)
    words = rng.integers(0, 1 << 32, shape, np.uint32)
    words[::2] &= rng.choice(np.uint32([0x83FF_8000, 0x80FF_0000]), words[::2].shape)
    words[::4] |= np.uint32(0x7C00_0000)
    return words.view(np.float32)


def tiled_by_index(array):
    """The layout, element by element from its definition."""
    array = np.atleast_2d(array)
    *_, height, width = array.shape
    bands, columns = -(-height // 32), -(-width // 32)
    out = np.zeros(int(np.prod(array.shape[:-2])) * bands * columns * 1024, array.dtype)
    for n, value in enumerate(array.flat):
        matrix, y, x = n // (height * width), n // width % height, n % width
        tile = (matrix * bands + y // 32) * columns + x // 32
        face = y // 16 % 2 * 2 + x // 16 % 2
        out[tile * 1024 + face * 256 + y % 16 * 16 + x % 16] = value
    return out.view(np.uint8)


@pytest.mark.parametrize("dtype", PLAIN)
def test_elements_lie_where_the_layout_says(either_loops, dtype):
    for shape in SHAPES:
        array = sample(shape, dtype)
        data = tilize(array, dtype)
        np.testing.assert_array_equal(data, tiled_by_index(array), strict=True)
        np.testing.assert_array_equal(untilize(data, shape, dtype), array, strict=True)


@pytest.mark.parametrize("dtype", ["f32", "u16", "u8"])
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_axes_may_lie_in_any_order(either_loops, monkeypatch, dtype, order):
    for name in "_PIECE_TILES", "_ROW_TILES":
        monkeypatch.setattr(tilizer, name, 3)
    array = sample((3, 70, 35), dtype).transpose(order)
    np.testing.assert_array_equal(tilize(array, dtype), tiled_by_index(array))


@pytest.mark.parametrize("dtype", ["f32", "bf16", "bfp_bf8", "bfp_bf4"])
def test_strides_pieces_and_threads_change_nothing(either_loops, monkeypatch, dtype):
    base = sample((3, 2, 150, 210), "f32")
    views = [base, base.transpose(1, 0, 3, 2), base[::-1, :, ::2, 3:], base.astype(">f8")]
    views.append(np.broadcast_to(base[0, 0, 0], (70, 210)))
    expected = [tilize(np.ascontiguousarray(view, np.float32), dtype) for view in views]
    restored = untilize(expected[0], base.shape, dtype)
    for name in "_PIECE_TILES", "_ROW_TILES", "_TILES_A_THREAD":
        monkeypatch.setattr(tilizer, name, 3)
    for view, data in zip(views, expected, strict=True):
        np.testing.assert_array_equal(tilize(view, dtype), data)
    np.testing.assert_array_equal(untilize(expected[0].tobytes(), base.shape, dtype), restored)


@pytest.mark.parametrize("dtype", ["bf16", "bfp_bf8", "bfp_bf4"])
@pytest.mark.parametrize("rounding", Rounding)
def test_compiled_loops_equal_numpy(monkeypatch, dtype, rounding):
    floats = any_floats(70, 100)
    halves = (floats.view(np.uint32) >> 16).astype(np.uint16).view(BFLOAT16)
    results = {}
    for kind in "numpy", "numba":
        use_loops(monkeypatch, kind)
        packed = [tilize(array, dtype, rounding) for array in (floats, halves)]
        results[kind] = [a.tobytes() for a in (*packed, untilize(packed[0], (70, 100), dtype))]
    assert results["numpy"] == results["numba"]


@needs_records
@pytest.mark.parametrize("case", ["aligned", "padded"])
def test_recorded_tile_order(either_loops, case):
    records = np.load(RECORDS / "tile_order.npz")
    assert tilize(records[f"{case}_x"], "u16").tobytes() == records[f"{case}_host_raw"].tobytes()


@needs_records
def test_recorded_bf16_rounding(either_loops):
    records = np.load(RECORDS / "bf16_rounding.npz")
    rounded = untilize(tilize(records["x"], "bf16"), (64, 64), "bf16")
    assert rounded.astype(np.float32).tobytes() == records["host"].tobytes()


@needs_records
@pytest.mark.parametrize("source", ["f32", "bf16"])
@pytest.mark.parametrize("dtype", ["bfp8", "bfp4"])
def test_recorded_block_floats(either_loops, source, dtype):
    records = np.load(RECORDS / "block_float.npz")
    x = records[f"x_{source}"].astype(numpy_dtype(DataType(source)))
    data = tilize(x, dtype)
    np.testing.assert_array_equal(data, records[f"host_{source}_{dtype}_raw"])
    assert untilize(data, x.shape, dtype).tobytes() == records[f"host_{source}_{dtype}"].tobytes()


@pytest.mark.parametrize("dtype", ["bfp8", "bfp4"])
@pytest.mark.skipif("TT_METAL_MOCK_CLUSTER_DESC_PATH" not in os.environ, reason="needs the mock")
def test_any_floats_pack_as_the_vendor_packs_them(dtype):
    ttnn = pytest.importorskip("ttnn")
    x = any_floats(256, 256)
    rows = ttnn.Tensor(tensor=x, data_type=ttnn.float32, layout=ttnn.ROW_MAJOR_LAYOUT)
    packed = ttnn.to_dtype(rows, ttnn.bfloat8_b if dtype == "bfp8" else ttnn.bfloat4_b)
    data = np.from_dlpack(packed.host_buffer().get_shard(ttnn.MeshCoordinate(0, 0)))
    np.testing.assert_array_equal(tilize(x, dtype), data.view(np.uint8))
    values = untilize(data, x.shape, dtype)
    np.testing.assert_array_equal(values.view("u4"), packed.to_numpy().view("u4"))


def test_no_full_size_temporary(either_loops, monkeypatch):
    monkeypatch.setattr(tilizer, "_cores", lambda: 2)
    array = np.broadcast_to(np.arange(2001, dtype=np.float64), (5001, 2001))
    tilize(array[:32], "bfp8")
    tracemalloc.start()
    data = tilize(array, "bfp8")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - data.nbytes < array.size * 4 * 0.75


def test_small_tensors_do_not_import_numba():
    code = (
        "import sys, numpy; from ttmlir_py.numerics.tilizer import tilize;"
        "tilize(numpy.ones((256, 256)), 'bfp_bf8'); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: tilize([1.0], "f64"), "no tiles of 'f64', only of f32, bf16, bfp_bf8"),
        (lambda: tilize([1 << 40], "si32"), "1099511627776, which does not fit in si32"),
        (lambda: tilize([0.5], "u8"), "must hold integers"),
        (lambda: tilize(["a"], "f32"), "must hold real numbers"),
        (lambda: untilize(bytes(10), (3, 3), "bf16"), "take 2,048 B, but got 10 B"),
        (lambda: untilize(b"", (-1, 3), "bf16"), "negative size"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
