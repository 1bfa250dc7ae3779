"""The calls that take a tensor from one layout, type and memory to another."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.tensors import DRAM, HOST, L1, Layout, Memory, Space, TensorSpec
from ttmlir_py.passes.planning.limits import ForcedPlanError, Limits

_PIECE_COUNTS = (2, 4, 8, 16, 32, 64)


class Step(NamedTuple):
    op: type[TTNNOp]
    call: Call
    operands: tuple[int, ...]
    """Counted back: 1 is the previous step's result, or for the first step the source."""


Route = tuple[Step, ...]


@lru_cache(maxsize=1 << 14)
def route(source: TensorSpec, target: TensorSpec, limits: Limits) -> Route:
    """The first way that fits. There is always one, since the host can make any change."""
    if source == target:
        return ()
    for stops in _itineraries(source, target, limits):
        legs = [_leg(before, after, limits) for before, after in pairwise(stops) if before != after]
        if all(legs):
            return sum(legs, ())
    stops = _through_host(source, target)
    return tuple(_step(before, after) for before, after in pairwise(stops) if before != after)


def _itineraries(
    source: TensorSpec, target: TensorSpec, limits: Limits
) -> Iterator[list[TensorSpec]]:
    """The forms that the tensor could pass through on the device, each one call from the last."""
    relayout = source.layout is not target.layout
    if target.space is Space.HOST or (relayout and limits.tilize_strategy == "host"):
        return
    if source.space is Space.HOST:
        # The host tilizes weights, once and with the better rounding, unless a plan is forced.
        if relayout and limits.tilize_strategy is not None:
            uploaded = source.with_memory(DRAM)
            yield from ([source, *stops] for stops in _itineraries(uploaded, target, limits))
        return
    if not relayout and source.dtype is target.dtype:
        yield [source, target]
        yield [source, source.with_memory(DRAM), target]
        return
    stays_in_l1 = (target if target.sharding is None else source).space is Space.L1
    for memory in (L1, DRAM) if stays_in_l1 else (DRAM,):
        yield from _conversions(source, target, memory)
    if source.space is Space.L1:
        spilled = source.with_memory(DRAM)
        yield from ([source, *stops] for stops in _conversions(spilled, target, DRAM))


def _conversions(
    source: TensorSpec, target: TensorSpec, memory: Memory
) -> Iterator[list[TensorSpec]]:
    """Changes of layout and type, made between tensors interleaved in `memory`."""
    start = source if source.sharding is None else source.with_memory(memory)
    end = target.with_memory(memory)
    if (
        source.layout is target.layout
        or source.dtype is target.dtype
        or target.dtype.is_block_float
    ):
        yield [source, start, end, target]
    if source.dtype is not target.dtype:
        tiled = start if start.is_tiled else TensorSpec(*source[:2], Layout.TILE, memory)
        yield [source, start, tiled, end.with_layout(Layout.TILE), end, target]


def _through_host(source: TensorSpec, target: TensorSpec) -> list[TensorSpec]:
    # A change of layout may round floats as it goes, but a cast to integers is an op of its own.
    dtype = source.dtype if target.dtype.is_float else target.dtype
    downloaded = source.with_memory(HOST)
    stops = [source, downloaded, downloaded.with_dtype(dtype), target.with_memory(HOST)]
    # An upload goes to DRAM, where it can stay from one call to the next.
    return stops if target.space is Space.HOST else [*stops, target.with_memory(DRAM), target]


def _step(before: TensorSpec, after: TensorSpec, plan: Params = NO_PARAMS) -> Step:
    if (before.space is Space.HOST) != (after.space is Space.HOST):
        op = ttnn.ToDeviceOp if before.space is Space.HOST else ttnn.FromDeviceOp
    elif before.layout is not after.layout:
        op = ttnn.ToLayoutOp
    else:
        op = ttnn.TypecastOp if before.dtype is not after.dtype else ttnn.ToMemoryConfigOp
    return Step(op, op.call([before], [after])._replace(plan=plan), (1,))


def _leg(before: TensorSpec, after: TensorSpec, limits: Limits) -> Route:
    """One change, in one call or in column pieces; empty if the device cannot make it."""
    step = _step(before, after)
    if limits.demand(step.call) is None:
        return ()
    if step.op is ttnn.ToLayoutOp and limits.tilize_strategy is not None:
        step = _step(before, after, Params(strategy=limits.tilize_strategy))
        if not limits.allows(step.call):
            raise ForcedPlanError.of(f"tilize-strategy={limits.tilize_strategy}", step.call, limits)
    if limits.allows(step.call):
        return (step,)
    if step.op is ttnn.ToLayoutOp:
        for count in _PIECE_COUNTS:
            steps = _in_column_pieces(before, after, count)
            if all(limits.allows(step.call) for step in steps):
                return steps
    return ()


def _in_column_pieces(before: TensorSpec, after: TensorSpec, count: int) -> Route:
    width = round_up(ceil_div(before.width, count), TILE)
    steps: list[Step] = []
    pieces: list[TensorSpec] = []
    for start in range(0, before.width, width):
        stop = min(start + width, before.width)
        columns = before._replace(shape=(*before.shape[:-1], stop - start), memory=DRAM)
        cut = ttnn.SliceStaticOp.call(
            [before],
            [columns],
            begins=(*[0] * (before.rank - 1), start),
            ends=(*before.shape[:-1], stop),
            step=(1,) * before.rank,
        )
        pieces.append(after._replace(shape=columns.shape, memory=DRAM))
        steps += [Step(ttnn.SliceStaticOp, cut, (len(steps) + 1,)), _step(columns, pieces[-1])]
    join = ttnn.ConcatOp.call(pieces, [after], dim=before.rank - 1)
    return (*steps, Step(ttnn.ConcatOp, join, tuple(range(len(steps) - 1, 0, -2))))


def on_host(spec: TensorSpec) -> TensorSpec:
    """The form in which NumPy takes or gives a tensor. A block float has no rows, so it is f32."""
    dtype = DataType.F32 if spec.dtype.is_block_float else spec.dtype
    return TensorSpec(spec.shape, dtype, Layout.ROW_MAJOR, HOST)
