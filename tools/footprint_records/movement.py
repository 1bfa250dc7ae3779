"""Records of the layout, movement and indexing ops, and of the recipes made from them."""

from collections.abc import Callable, Sequence
from typing import Any

from tools.footprint_records import Record, calls_for
from ttmlir_py.hardware.calls import Call, rule
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops import layout, tilizing
from ttmlir_py.hardware.ops.tilizing import SINGLE_CORE, Knobs, in_rows
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.shapes import swapped, with_entry
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec

_CONVERSIONS = {
    "tilize": tilizing.tilize,
    "tilize_with_val_padding": tilizing.tilize_with_padding,
    "tilize_with_zero_padding": tilizing.tilize_with_padding,
    "untilize": tilizing.untilize,
    "untilize_with_unpadding": tilizing.untilize_with_unpadding,
}


@rule(*_CONVERSIONS)
class Conversion(layout.ToLayout):
    """The vendor's calls beneath `to_layout`, which no program of ours names."""

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        x = call.input(0)
        if x.sharding:
            return super().trace(run, call)
        if call.params["low_perf"]:  # One tile at a time on one core, whatever the shape.
            run.program(call.output, x.dtype.tile_bytes + call.output.dtype.tile_bytes, 1)
            return call.output
        return _CONVERSIONS[call.op](run, x, call.output, call.params["knobs"])


@calls_for(*_CONVERSIONS)
def conversion(record: Record) -> Call:
    x, kwargs = record.inputs[0], record.kwargs
    x = x.with_shape(tuple(kwargs.get("output_tensor_shape", x.shape)))
    result = record.like(in_rows(x) if record.op.startswith("un") else x.with_layout(Layout.TILE))
    columns, rows = kwargs.get("sub_core_grids", (0, 0))
    knobs = Knobs("" if kwargs.get("use_multicore", True) else SINGLE_CORE, columns * rows)
    params = Params(knobs=knobs, low_perf=kwargs.get("use_low_perf", False))
    return Call(record.op, (x,), (result,), params)


class Steps(list[Call]):
    """Calls in order. Each method appends one and gives its result."""

    def add(self, op: str, inputs: Sequence[TensorSpec], result: TensorSpec, **params: Any):
        self.append(Call(op, tuple(inputs), (result,), Params(params)))
        return result

    def to_layout(self, x: TensorSpec, new: Layout) -> TensorSpec:
        result = in_rows(x) if x.is_tiled and new is Layout.ROW_MAJOR else x.with_layout(new)
        return self.add("to_layout", [x], result)

    def reshape(self, x: TensorSpec, shape: Sequence[int]) -> TensorSpec:
        return self.add("reshape", [x], x.with_shape(tuple(shape)), shape=tuple(shape))

    def permute(self, x: TensorSpec, dims: Sequence[int]) -> TensorSpec:
        result = x.with_shape(tuple(x.shape[dim] for dim in dims))
        return self.add("permute", [x], result, permutation=tuple(d % x.rank for d in dims))

    def concat(self, parts: Sequence[TensorSpec], dim: int) -> TensorSpec:
        x, dim = parts[0], dim % parts[0].rank
        result = x.with_shape(with_entry(x.shape, dim, sum(part.shape[dim] for part in parts)))
        result = result.with_memory(DRAM)
        splits_tiles = dim >= x.rank - 2 and any(part.shape[dim] % 32 for part in parts)
        return self.add("concat", parts, _repacked(result) if splits_tiles else result, dim=dim)

    def slice(self, x: TensorSpec, ranges: Sequence[range]) -> TensorSpec:
        begins, ends, step = zip(*((r.start, r.stop, r.step) for r in ranges), strict=True)
        result = x.with_shape(tuple(map(len, ranges)))
        if any(begin % 32 for begin in begins[-2:]):
            result = _repacked(result)
        return self.add("slice_static", [x], result, begins=begins, ends=ends, step=step)

    def columns(self, x: TensorSpec, start: int, stop: int, step: int = 1) -> TensorSpec:
        return self.slice(x, [*map(range, x.shape[:-1]), range(start, stop, step)])

    def pad(self, x: TensorSpec, pairs: Sequence[Sequence[int]]) -> TensorSpec:
        pairs = [*[(0, 0)] * (x.rank - len(pairs)), *pairs]
        shape = tuple(size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True))
        padding = tuple(count for pair in pairs for count in pair)
        return self.add("pad", [x], x.with_shape(shape), padding=padding, value=0.0)


def _repacked(spec: TensorSpec) -> TensorSpec:
    """Block floats that pass through rows come back as bf16."""
    return spec.with_dtype(in_rows(spec).dtype)


def steps_for(*ops: str) -> Callable[[Callable[..., object]], object]:
    """Decorator for a function of `Steps`, the record's inputs and its keywords."""

    def decorate(function: Callable[..., object]) -> object:
        def convert(record: Record) -> Steps:
            function(steps := Steps(), *record.inputs, **record.kwargs)
            return steps

        return calls_for(*ops)(convert)

    return decorate


@calls_for("to_layout")
def to_layout(record: Record) -> Call:
    x = record.inputs[0]
    result = Steps().to_layout(x, Layout(record.kwargs["layout"]))
    return Call("to_layout", (x,), (record.like(result),))


@calls_for("transpose")
def transpose(record: Record) -> Call:
    x, first, second = record.inputs[0], record.kwargs["dim1"], record.kwargs["dim2"]
    result = x.with_shape(swapped(x.shape, first, second))
    return Call("transpose", (x,), (result,), Params(dim0=first, dim1=second))


@calls_for("embedding")
def embedding(record: Record) -> Call:
    indices, table = record.inputs
    result = table.with_shape((*indices.shape, table.width))
    result = result.with_layout(Layout(record.kwargs.get("layout", table.layout)))
    return Call("embedding", record.inputs, (record.like(result),))


steps_for("reshape")(Steps.reshape)
steps_for("permute")(Steps.permute)


@steps_for("concat")
def concat(steps: Steps, *parts: TensorSpec, dim: int) -> None:
    steps.concat(parts, dim)


@steps_for("slice")
def slice_(
    steps: Steps,
    x: TensorSpec,
    slice_start: list[int],
    slice_end: list[int],
    slice_step: list[int] | None = None,
) -> None:
    steps.slice(x, list(map(range, slice_start, slice_end, slice_step or [1] * x.rank)))


@steps_for("pad")
def pad(steps: Steps, x: TensorSpec, padding: list[list[int]], value: float) -> None:
    steps.pad(x, padding)


@steps_for("recipe.reshape_via_tile")
def reshape_via_tile(steps: Steps, x: TensorSpec, shape: list[int]) -> None:
    steps.to_layout(steps.reshape(steps.to_layout(x, Layout.TILE), shape), x.layout)


@steps_for("recipe.permute_via_tile")
def permute_via_tile(steps: Steps, x: TensorSpec, dims: list[int]) -> None:
    steps.to_layout(steps.permute(steps.to_layout(x, Layout.TILE), dims), x.layout)


@steps_for("recipe.concat_via_tile")
def concat_via_tile(steps: Steps, *parts: TensorSpec, dim: int) -> None:
    tiled = [steps.to_layout(part, Layout.TILE) for part in parts]
    steps.to_layout(steps.concat(tiled, dim), parts[0].layout)


@steps_for("recipe.pad_via_row_major")
def pad_via_row_major(steps: Steps, x: TensorSpec, padding: list[list[int]], **_: object) -> None:
    steps.to_layout(steps.pad(steps.to_layout(x, Layout.ROW_MAJOR), padding), x.layout)


def _blocks(start: int, stop: int, block: int) -> list[tuple[int, int]]:
    return [(first, min(first + block, stop)) for first in range(start, stop, block)]


@steps_for("recipe.tilize_in_blocks")
def tilize_in_blocks(steps: Steps, x: TensorSpec, block: int, dtype: str | None = None) -> None:
    pieces = [steps.columns(x, *bounds) for bounds in _blocks(0, x.width, block)]
    packed = x.dtype if dtype is None else type(x.dtype)[dtype.upper()]
    tiled = [p.with_layout(Layout.TILE).with_dtype(packed) for p in pieces]
    steps.concat([steps.add("to_layout", [p], t) for p, t in zip(pieces, tiled, strict=True)], -1)


@steps_for("recipe.concat_rows_in_blocks")
def concat_rows_in_blocks(steps: Steps, *parts: TensorSpec, dim: int, block: int) -> None:
    blocks = _blocks(0, parts[0].width, block)
    steps.concat([steps.concat([steps.columns(p, *b) for p in parts], dim) for b in blocks], -1)


@steps_for("recipe.slice_in_blocks")
def slice_in_blocks(
    steps: Steps, x: TensorSpec, start: int, stop: int, step: int, block: int
) -> None:
    rows, pieces = steps.to_layout(x, Layout.ROW_MAJOR), []
    for bounds in _blocks(start, stop, block * step):
        piece = steps.columns(rows, *bounds)
        pieces.append(steps.to_layout(steps.columns(piece, 0, piece.width, step), Layout.TILE))
    steps.to_layout(steps.concat(pieces, -1), x.layout)


@steps_for("recipe.pad_in_blocks")
def pad_in_blocks(steps: Steps, x: TensorSpec, padding: list[list[int]], block: int) -> None:
    rows, pieces = steps.to_layout(x, Layout.ROW_MAJOR), []
    front, back = padding[-1]
    for start, stop in _blocks(-front, x.width + back, block):
        first, last = min(max(start, 0), x.width - 1), max(min(stop, x.width), 1)
        margins = (max(first - start, 0), max(stop - last, 0))
        padded = steps.pad(steps.columns(rows, first, last), [*padding[:-1], margins])
        pieces.append(steps.to_layout(padded, Layout.TILE))
    steps.to_layout(steps.concat(pieces, -1), x.layout)
