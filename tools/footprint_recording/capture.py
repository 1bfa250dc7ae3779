"""Makes a record's call on the vendor's mock, and notes what it launched."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

from tools.footprint_recording.variations import Row
from ttmlir_py.runtime.vendor import library

_DTYPES = {
    "bf16": "bfloat16",
    "f32": "float32",
    "bfp8": "bfloat8_b",
    "bfp4": "bfloat4_b",
    "i32": "int32",
    "u32": "uint32",
    "u16": "uint16",
    "u8": "uint8",
}
_CORE_RANGE = re.compile(r"\[(\d+)-(\d+) - (\d+)-(\d+)\]")
_POSITIONAL = ("dim1", "dim2", "dims", "shape", "output_tensor_shape", "pad_value")


def result_of(row: Row) -> Row:
    """The record's `result`: the verdict of a dispatch, and the peak of the captured buffers."""
    ttnn = library.load()
    device = ttnn.open_mesh_device(
        ttnn.MeshShape(1, 1),
        l1_small_size=row["l1_small_size"],
        dispatch_core_config=ttnn.DispatchCoreConfig(ttnn.DispatchCoreType.WORKER),
    )
    try:
        call = _bound(row, ttnn, device)
        call()
        device.clear_program_cache()
        if "pool" in row["op"]:  # Its check of itself fails on operands from outside a capture.
            call = lambda: _bound(row, ttnn, device)()  # noqa: E731
        return {"ok": True, "cb_peak_bytes": max(_peaks(_captured(call, ttnn)), default=0)}
    except RuntimeError as error:
        return {"ok": False, "error": library.vendor_error(error).message}
    finally:
        ttnn.close_mesh_device(device)


def _captured(call: Callable[[], object], ttnn: Any) -> list[Row]:
    """Only this mode shows the buffers, though only a dispatch shows every overflow."""
    graph = ttnn._ttnn.graph
    graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
    try:
        call()
    finally:
        nodes = graph.end_graph_capture()
    return nodes


def _peaks(nodes: list[Row]) -> Iterator[int]:
    """The fullest core after each buffer. A buffer that aliases a tensor takes nothing."""
    used: Counter[tuple[int, int]] = Counter()
    for node in nodes:
        kind, params = node["node_type"], node["params"] or {}
        is_alias = "1" in (str(params.get(n)) for n in ("borrows_memory", "globally_allocated"))
        if kind == "circular_buffer_deallocate_all":
            used.clear()
        elif kind.endswith("_allocate") and "core_range_set" in params and not is_alias:
            used.update(dict.fromkeys(_cores(params["core_range_set"]), int(params["size"])))
            yield max(used.values(), default=0)


def _cores(ranges: str) -> Iterator[tuple[int, int]]:
    for corners in _CORE_RANGE.findall(ranges):
        x0, y0, x1, y1 = map(int, corners)
        yield from product(range(x0, x1 + 1), range(y0, y1 + 1))


def _bound(row: Row, ttnn: Any, device: Any) -> Callable[[], object]:
    """The operands exist before any capture, since the vendor chooses by the L1 that is free."""
    op, tensors = row["op"], [_tensor(tensor, ttnn, device) for tensor in row["inputs"]]
    keywords = {name: _argument(name, value, ttnn) for name, value in row["kwargs"].items()}
    positional = [keywords.pop(name) for name in _POSITIONAL if name in keywords]
    if op == "conv2d":
        keywords["device"] = device
    if op == "max_pool2d":
        keywords.setdefault("dilation", [1, 1])
    names = {
        "conv2d": ("input_tensor", "weight_tensor", "bias_tensor"),
        "linear": (None, None, "bias"),
        "layer_norm": (None, "weight", "bias"),
        "rms_norm": (None, "weight", "bias"),
    }.get(op, [None] * len(tensors))
    keywords |= {name: tensor for name, tensor in zip(names, tensors, strict=False) if name}
    tensors = [tensor for name, tensor in zip(names, tensors, strict=False) if not name]
    function = getattr(ttnn, op, None) or getattr(ttnn.transformer, op)
    return partial(function, *([tensors] if op == "concat" else tensors), *positional, **keywords)


def _tensor(tensor: Row, ttnn: Any, device: Any) -> Any:
    shape = ttnn.Shape(tensor["shape"])
    dtype, layout = (_argument(name, tensor[name], ttnn) for name in ("dtype", "layout"))
    if tensor["memory"] == "host":
        return ttnn.zeros(shape, dtype, layout)
    memory = _memory(tensor["memory"], ttnn)
    return ttnn.allocate_tensor_on_device(shape, dtype, layout, device, memory)


def _memory(memory: str | Row, ttnn: Any) -> Any:
    if isinstance(memory, str):
        return getattr(ttnn, f"{memory.upper()}_MEMORY_CONFIG")
    scheme = _scheme(memory["sharded"], ttnn)
    if "grid" not in memory:
        return ttnn.MemoryConfig(scheme, ttnn.BufferType.L1)
    order = getattr(ttnn.ShardOrientation, memory.get("orientation", "row_major").upper())
    shards = ttnn.ShardSpec(_grid(memory["grid"], ttnn), memory["shard"], order)
    return ttnn.MemoryConfig(scheme, ttnn.BufferType.L1, shards)


def _scheme(name: str, ttnn: Any) -> Any:
    return getattr(ttnn.TensorMemoryLayout, f"{name.upper()}_SHARDED")


def _grid(size: list[int], ttnn: Any) -> Any:
    last = ttnn.CoreCoord(size[0] - 1, size[1] - 1)
    return ttnn.CoreRangeSet({ttnn.CoreRange(ttnn.CoreCoord(0, 0), last)})


def _argument(name: str, value: Any, ttnn: Any) -> Any:
    if isinstance(value, dict) and "type" in value:
        fields = {key: _argument(key, each, ttnn) for key, each in value.items() if key != "type"}
        return getattr(ttnn, value["type"])(**fields)
    match name:
        case "dtype" | "output_dtype":
            return getattr(ttnn, _DTYPES[value])
        case "layout":
            return getattr(ttnn, f"{value.upper()}_LAYOUT")
        case "memory_config":
            return _memory(value, ttnn)
        case "shard_layout" | "applied_shard_scheme":
            return _scheme(value, ttnn)
        case "math_fidelity":
            return getattr(ttnn.MathFidelity, value)
        case "slice_type":
            return getattr(ttnn.Op2DSliceConfig.SliceTypeEnum, value)
        case "compute_with_storage_grid_size":
            return ttnn.CoreCoord(*value)
        case "core_grid":
            return ttnn.CoreGrid(x=value[0], y=value[1])
        case "sub_core_grids":
            return _grid(value, ttnn)
    return value
