"""Times the tilizer beside a plain copy and, where `ttnn` imports, the vendor's host code.

python tools/benchmarks/tilizer.py [ROWS COLUMNS]

The vendor's host code needs a card or a mock, which `TT_METAL_MOCK_CLUSTER_DESC_PATH` selects.
"""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.numerics.dtypes import Array, numpy_dtype
from ttmlir_py.numerics.tilizer import tilize, untilize
from ttmlir_py.runtime.vendor import library

SHAPES = [(4544, 18176), (4001, 5003)]
CONVERSIONS = [
    *((dtype, dtype) for dtype in ("f32", "bf16", "si32", "u16", "u8")),
    ("f32", "bf16"),
    *((source, dtype) for dtype in ("bfp_bf8", "bfp_bf4") for source in ("bf16", "f32")),
]
VENDOR_TYPES = {
    "f32": "float32",
    "bf16": "bfloat16",
    "bfp_bf8": "bfloat8_b",
    "bfp_bf4": "bfloat4_b",
    "si32": "int32",
    "u16": "uint16",
    "u8": "uint8",
}

Work = Callable[[], object]


class Timing(NamedTuple):
    name: str
    seconds: float
    copy: float
    """A copy of the plain array that goes in or comes out."""
    vendor: float | None


def best(work: Work, repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def vendor_work(array: Array, source: str, dtype: str) -> tuple[Work, Work] | None:
    """The vendor's quickest way there and back, from a tensor that it already holds."""
    if importlib.util.find_spec("ttnn") is None:
        return None
    ttnn = library.load()
    given, wanted = (getattr(ttnn, VENDOR_TYPES[name]) for name in (source, dtype))
    native = array.astype(np.float32) if source == "bf16" else array
    rows = ttnn.Tensor(tensor=native, data_type=given, layout=ttnn.ROW_MAJOR_LAYOUT)
    is_packed = DataType(dtype).is_block_float

    def there() -> Any:
        if is_packed and any(size % TILE for size in array.shape):
            return ttnn.to_dtype(rows.to(ttnn.TILE_LAYOUT), wanted)
        converted = rows if source == dtype else ttnn.to_dtype(rows, wanted)
        return converted if is_packed else converted.to(ttnn.TILE_LAYOUT)

    tiles = there()
    return there, tiles.to_numpy if is_packed else lambda: tiles.to(ttnn.ROW_MAJOR_LAYOUT)


def measure_conversion(values: Array, source: str, dtype: str) -> Iterator[Timing]:
    array = values.astype(numpy_dtype(DataType(source)))
    size = "x".join(map(str, array.shape))
    vendor = vendor_work(array, source, dtype)
    there = best(lambda: tilize(array, dtype)), best(array.copy)
    yield Timing(f"tilize {size} {source} to {dtype}", *there, vendor and best(vendor[0], 3))
    if array.dtype == numpy_dtype(DataType(dtype)):
        data = tilize(array, dtype)
        back = best(lambda: untilize(data, array.shape, dtype)), best(array.copy)
        yield Timing(f"untilize {size} {dtype}", *back, vendor and best(vendor[1], 3))


def measure(shapes: list[tuple[int, ...]] = SHAPES) -> Iterator[Timing]:
    for shape in shapes:
        values = np.random.default_rng(0).random(shape, np.float32) * 200
        for source, dtype in CONVERSIONS:
            yield from measure_conversion(values, source, dtype)


def main() -> None:
    print(f"{'':40}{'ms':>8}{'x a copy':>10}{'vendor / ours':>15}")
    shape = tuple(map(int, sys.argv[1:]))
    for name, seconds, copy, vendor in measure([shape] if shape else SHAPES):
        lead = f"{vendor / seconds:.1f}" if vendor else "-"
        print(f"{name:40}{seconds * 1e3:8.1f}{seconds / copy:10.1f}{lead:>15}", flush=True)


if __name__ == "__main__":
    main()
