"""A recorded call again, with other sizes, types and memories. It stays a call that makes sense."""

from copy import deepcopy
from math import prod
from random import Random
from typing import Any

from ttmlir_py.hardware.formats import TILE, round_up
from ttmlir_py.hardware.ops.common import divisors

Row = dict[str, Any]

_FLOATS = ("bf16", "f32", "bfp8")
_MOST_ELEMENTS = 1 << 27


def varied(row: Row, random: Random) -> Row | None:
    """None if the variation came out too large."""
    row = deepcopy(
        {name: row[name] for name in ("group", "op", "l1_small_size", "inputs", "kwargs")}
    )
    inputs, kwargs = row["inputs"], row["kwargs"]
    if random.random() < 0.3:
        _retype(inputs, random)
    if random.random() < 0.15 and inputs[0]["memory"] == "dram":
        inputs[0]["memory"] = "l1"
    if "kernel_size" in kwargs:
        _resize_image(inputs, kwargs, random)
    elif not _has_fixed_blocks(row):
        _resize(row, random)
    elif "in0_block_w" in (config := kwargs.get("program_config", {})):
        config["in0_block_w"] = random.choice(divisors(inputs[0]["shape"][-1] // TILE or 1))
    return row if max(prod(tensor["shape"]) for tensor in inputs) <= _MOST_ELEMENTS else None


def _has_fixed_blocks(row: Row) -> bool:
    is_sharded = any(isinstance(tensor["memory"], dict) for tensor in row["inputs"])
    return is_sharded or "per_core_M" in row["kwargs"].get("program_config", {})


def _retype(inputs: list[Row], random: Random) -> None:
    floats = [tensor for tensor in inputs if tensor["dtype"] in _FLOATS]
    are_tiles = all(tensor["layout"] == "tile" for tensor in floats)
    dtype = random.choice(_FLOATS if are_tiles else _FLOATS[:2])
    for tensor in floats:
        tensor["dtype"] = dtype


def _near(size: int, random: Random, keep_tiles: bool) -> int:
    """Within a factor of four, and whole tiles if it was and must be."""
    new = max(1, round(size * 4 ** random.uniform(-1, 1)))
    return round_up(new, TILE) if size % TILE == 0 and keep_tiles else new


def _resize(row: Row, random: Random) -> None:
    """Dimensions that were equal stay equal."""
    op, inputs, kwargs = row["op"], row["inputs"], row["kwargs"]
    old = list(inputs[0]["shape"])
    affine = [t for t in inputs[1:] if "norm" in op and t["layout"] == "row_major"]
    keep_tiles = random.random() < 0.7 or bool(affine) or op in ("tilize", "untilize")
    sizes = {size: size for size in (1, 2)}
    for tensor in inputs:
        shape = tensor["shape"]
        shape[:] = [sizes.setdefault(size, _near(size, random, keep_tiles)) for size in shape]
    new = inputs[0]["shape"]
    for tensor in affine:
        tensor["shape"] = [1, 1, new[-1] // TILE, TILE]
    if "shape" in kwargs:
        kwargs["shape"] = _factors(prod(new), len(kwargs["shape"]), random)
    if "output_tensor_shape" in kwargs:
        kwargs["output_tensor_shape"] = [*new[:-2], *(round_up(size, TILE) for size in new[-2:])]
    if "output_tensor_end" in kwargs:
        kwargs["output_tensor_end"] = [size - 1 for size in new]
    if "slice_end" in kwargs:
        starts = zip(kwargs["slice_start"], new, strict=True)
        kwargs["slice_start"] = [min(start, size - 1) for start, size in starts]
        ends = zip(kwargs["slice_start"], kwargs["slice_end"], old, new, strict=True)
        kwargs["slice_end"] = [max(start + 1, end * now // was) for start, end, was, now in ends]


def _factors(volume: int, rank: int, random: Random) -> list[int]:
    shape = []
    for _ in range(rank - 1):
        shape.append(random.choice(divisors(volume // prod(shape))))
    return [volume // prod(shape), *shape[::-1]]


def _resize_image(inputs: list[Row], kwargs: Row, random: Random) -> None:
    is_pool = "channels" in kwargs
    sides = ("input_h", "input_w") if is_pool else ("input_height", "input_width")
    for name, window in zip(sides, kwargs["kernel_size"], strict=True):
        kwargs[name] = max(window * 2, _near(kwargs[name], random, False))
    kwargs["batch_size"] = random.choice([1, 2, kwargs["batch_size"]])
    pixels = kwargs["batch_size"] * prod(kwargs[name] for name in sides)
    if is_pool:
        kwargs["channels"] = _near(kwargs["channels"], random, random.random() < 0.7)
    elif kwargs.get("groups", 1) == 1 and random.random() < 0.5:
        keep_tiles = random.random() < 0.7
        for name in ("in_channels", "out_channels"):
            kwargs[name] = _near(kwargs[name], random, keep_tiles)
        inputs[1]["shape"][:2] = kwargs["out_channels"], kwargs["in_channels"]
        for bias in inputs[2:]:
            bias["shape"][-1] = kwargs["out_channels"]
    inputs[0]["shape"] = [1, 1, pixels, kwargs["channels" if is_pool else "in_channels"]]
