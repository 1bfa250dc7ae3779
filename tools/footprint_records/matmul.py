"""Records of products and of attention."""

from collections.abc import Mapping
from typing import Any

from tools.footprint_records import Record, calls_for, dtype_from, memory_from
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import TILE, ceil_div
from ttmlir_py.hardware.ops.common import largest_divisor
from ttmlir_py.hardware.ops.matmul_blocking import (
    SCHEMES,
    Blocking,
    Product,
    Strategy,
)
from ttmlir_py.hardware.ops.matmul_defaults import free_l1, guessed_bytes, is_narrow, shrunk, spread
from ttmlir_py.hardware.params import Config, Params
from ttmlir_py.hardware.system import Chip, Dim2d
from ttmlir_py.hardware.tensors import DRAM, CoreRange, Memory, Sharding, Space, TensorSpec


def _compute_config(record: Record) -> Config | None:
    if (given := record.kwargs.get("compute_kernel_config")) is None:
        return None
    fields = {name: value for name, value in given.items() if name != "type"}
    fields["math_fidelity"] = fields["math_fidelity"].lower()
    return Config("device_compute_kernel_config", **fields)


def _given_blocking(config: Mapping[str, Any]) -> Blocking:
    if "mcast_in0" in config:
        strategy = Strategy.WIDE if config["mcast_in0"] else Strategy.TALL
    else:
        strategy = Strategy.GRID if "MultiCast" in config["type"] else Strategy.REUSE
    return Blocking(
        strategy,
        Dim2d(*reversed(config["compute_with_storage_grid_size"])),
        config["per_core_M"],
        config["per_core_N"],
        config.get("out_block_h", config["per_core_M"]),
        config.get("out_block_w", config["per_core_N"]),
        config["in0_block_w"],
        config.get("fuse_batch", True),
        (config["out_subblock_h"], config["out_subblock_w"]),
        config.get("transpose_mcast", False),
    )


def _blocking_on_grid(product: Product, grid: Dim2d, chip: Chip) -> Blocking | None:
    """The library's choice when it is given a `core_grid`, which no TTNN op can be."""
    (m, k, n), room = (product.m, product.k, product.n), free_l1(product, chip)
    if product.b.batch > 1:
        fits = guessed_bytes(product, m, n, 1) < room
        return Blocking(Strategy.REUSE, grid, m, n, m, n, 1, True) if fits else None
    rows = product.a.batch * m
    if is_narrow(rows, n) or 1 in (m, k, n):
        strategy, depth = Strategy.TALL if rows > n else Strategy.WIDE, ceil_div(k, grid.y * grid.x)
    else:
        strategy, depth = Strategy.GRID, 4
    return shrunk(product, spread(product, strategy, grid, largest_divisor(k, depth), True), room)


def _product(op: str, inputs: tuple[TensorSpec, ...], **params: Any) -> Call:
    a, b = inputs[:2]
    rows = a.width if params.get("transpose_a") else a.height
    columns = b.height if params.get("transpose_b") else b.width
    shape = (*(b if b.batch > a.batch else a).shape[:-2], rows, columns)
    return Call(op, inputs, (a.with_shape(shape).with_memory(DRAM),), Params(params))


@calls_for("matmul", "linear")
def matmul(record: Record) -> Call:
    kwargs = record.kwargs
    flags = {name: kwargs.get(name) for name in ("transpose_a", "transpose_b", "activation")}
    call = _product(record.op, record.inputs, compute_config=_compute_config(record), **flags)
    result, memory = call.output, kwargs.get("memory_config", "dram")
    if "dtype" in kwargs:
        result = result.with_dtype(dtype_from(kwargs["dtype"]))
    product, blocking = Product.of(call._replace(outputs=(result,))), None
    if "program_config" in kwargs:
        blocking = _given_blocking(kwargs["program_config"])
    elif "core_grid" in kwargs:
        blocking = _blocking_on_grid(product, Dim2d(*reversed(kwargs["core_grid"])), record.chip)
    if blocking is not None and isinstance(memory, Mapping):
        cores = (CoreRange(0, 0, blocking.grid.x - 1, blocking.grid.y - 1),)
        shard = blocking.core_m * TILE, blocking.core_n * TILE
        result = result.with_memory(
            Memory(Space.L1, Sharding(SCHEMES[blocking.strategy], cores, *shard))
        )
    else:
        result = result.with_memory(memory_from(memory))
    call = call._replace(outputs=(result,))
    return call.with_params(matmul_program_config=blocking and blocking.config())


@calls_for("recipe.matmul_repeat_a")
def matmul_repeat_a(record: Record) -> list[Call]:
    a, b = record.inputs
    repeated = a.with_shape((*b.shape[:-2], *a.shape[-2:]))
    repeat = Call("repeat", (a,), (repeated,), Params(repeat_dims=(*b.shape[:-2], 1, 1)))
    return [repeat, _product("matmul", (repeated, b))]


@calls_for("scaled_dot_product_attention")
def attention(record: Record) -> Call:
    config = record.kwargs.get("program_config")
    if config is not None:
        x, y = config["compute_with_storage_grid_size"]
        config = Config(
            "sdpa_program_config",
            compute_with_storage_grid_size=Config("core_coord", x=x, y=y),
            q_chunk_size=config["q_chunk_size"],
            k_chunk_size=config["k_chunk_size"],
        )
    params = Params(
        is_causal=record.kwargs.get("is_causal", True),
        scale=record.kwargs.get("scale"),
        sliding_window_size=record.kwargs.get("sliding_window_size"),
        program_config=config,
        compute_config=_compute_config(record),
    )
    inputs = (*record.inputs, None, None)[:5]
    return Call(record.op, inputs, (record.like(record.inputs[0]),), params)


@calls_for("recipe.attention_unfused")
def attention_unfused(record: Record) -> list[Call]:
    """The scaling between the first two calls needs less than either."""
    query, key, value = record.inputs
    first = _product("matmul", (query, key), transpose_b=True)
    scores = first.output
    settings = Params(dimension=-1, numericStable=True, compute_config=None)
    softmax = Call("softmax", (scores,), (scores,), settings)
    return [first, softmax, _product("matmul", (scores, value))]
