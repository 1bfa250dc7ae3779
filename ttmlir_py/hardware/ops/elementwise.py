"""Elementwise calls: two tiles of each tensor in flight, unless the tensors are sharded alike."""

from collections.abc import Iterable
from math import prod

from ttmlir_py.hardware.calls import ELEMENTWISE, Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.common import unsharded
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Layout, Memory, Shape, TensorSpec

_WASTEFUL_PADDING = 16
_LARGE_BYTES = 1 << 26

_SIGNED = frozenset({DataType.I32})
_WORDS = _SIGNED | {DataType.U32}
_INTEGERS = _WORDS | {DataType.U16}
_ANY_INTEGER = _INTEGERS | {DataType.U8}

_BITWISE = {
    "bitwise_and bitwise_or bitwise_xor logical_left_shift right_shift": _INTEGERS,
    "bitwise_not logical_right_shift": _WORDS,
}
_LOGICAL = "logical_and logical_or logical_xor"
_ALSO_INTEGER = {
    "relu where bitcast_convert": _ANY_INTEGER,
    "abs add subtract multiply square pow_scalar logical_not eq ne ge gt le lt": _INTEGERS,
    _LOGICAL: _INTEGERS,
    "maximum minimum remainder clamp_tensor": _WORDS,
    "neg signbit divide clamp_scalar": _SIGNED,
}
_INTEGER_TYPES = {
    op: dtypes for ops, dtypes in (_BITWISE | _ALSO_INTEGER).items() for op in ops.split()
}
"""The integer types that each op has kernels for. An op that is not here takes only floats."""
_NO_FLOATS = frozenset(" ".join(_BITWISE).split())
_OPERAND_ACTIVATIONS = ("input_tensor_a_activations", "input_tensor_b_activations")
_BF16_PRODUCT = ("multiply", DataType.BF16)
_VECTOR_STEP, _MATRIX_STEP = 2, 8
"""Tiles of a shard that each unit takes at a time. An op whose unit is unknown counts the more."""


def _operands(call: Call) -> list[TensorSpec]:
    return [call.input(index) for index in range(len(call.inputs))]


def _shared_shards(request: Call) -> Memory | None:
    """The sharding of the first operand whose shards the result could have too."""
    for spec in _operands(request):
        if spec.sharding and spec.is_tiled and spec.shape == request.output.shape:
            return spec.memory
    return None


def _fills_its_shards(spec: TensorSpec) -> bool:
    assert spec.sharding is not None
    rows, columns = spec.tile_rows * TILE, spec.tile_columns * TILE
    return rows % spec.sharding.rows == 0 and columns % spec.sharding.columns == 0


def broadcast_rank(shape: Shape) -> int:
    """How many of a result's last dimensions its operands may be broadcast along.

    The kernels count the sixth from the end and all before it as one. The vendor accepts a
    broadcast along only the sixth, and then reads past the operand.
    """
    return 6 if prod(shape[:-6]) == 1 else 5


def _outer(spec: TensorSpec, result: TensorSpec) -> Shape:
    return ((1,) * (result.rank - spec.rank) + spec.shape)[: -broadcast_rank(result.shape)]


def _broadcasts(spec: TensorSpec, result: TensorSpec) -> tuple[bool, bool]:
    """Whether one row, and whether one column, of `spec` is spread over a tile."""
    return spec.height != result.height, spec.width != result.width


@rule(ELEMENTWISE)
class Elementwise(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        tiled = request.with_layout(Layout.TILE)
        shards = _shared_shards(request)
        if shards is not None:
            inputs = tuple(
                spec
                if spec.memory == shards and spec.shape == tiled.output.shape
                else unsharded(spec)
                for spec in _operands(tiled)
            )
            if target.sharding:
                yield tiled._replace(inputs=inputs, outputs=(tiled.output.with_memory(shards),))
            yield tiled._replace(inputs=inputs)
        plain = tiled._replace(inputs=tuple(map(unsharded, _operands(tiled))))
        yield plain
        if self._suits_rows(plain):
            yield plain.with_layout(Layout.ROW_MAJOR)

    def _suits_rows(self, call: Call) -> bool:
        """Whether tiles would be large and mostly padding, and the kernels for rows will do."""
        result = call.output
        rows = result.with_layout(Layout.ROW_MAJOR)
        return (
            len(call.inputs) < 3
            and not result.dtype.is_block_float
            and result.nbytes > max(_WASTEFUL_PADDING * rows.nbytes, _LARGE_BYTES)
            and all(
                spec.dtype is result.dtype and (spec.shape == result.shape or spec.volume == 1)
                for spec in _operands(call)
            )
        )

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        operands, result = _operands(call), call.output
        self._check_types(call, operands)
        if any(spec.layout is not result.layout for spec in operands):
            raise Refused("operands and result must have one layout")
        if any(_outer(spec, result) != _outer(result, result) for spec in operands):
            raise Refused(f"only the last {broadcast_rank(result.shape)} dimensions broadcast")

        tiles = self._staging(call, operands)
        if self._works_in_place(operands, result):
            in_vector_unit = result.dtype.bits == 32 or (call.op, result.dtype) == _BF16_PRODUCT
            tiles *= _VECTOR_STEP if in_vector_unit else _MATRIX_STEP
        else:
            tiles += 2 * sum(spec.dtype.tile_bytes for spec in call.tensors)
        if result.sharding is not None:
            return Footprint(tiles, result.sharding.core_count, "sharded")
        return Footprint(tiles, chip.cores, "tiles" if result.is_tiled else "rows")

    def _check_types(self, call: Call, operands: list[TensorSpec]) -> None:
        dtypes = {spec.dtype for spec in (operands[1:] if call.op == "where" else operands)}
        for dtype in dtypes:
            integers = _INTEGER_TYPES.get(call.op, ())
            if call.op in _NO_FLOATS if dtype.is_float else dtype not in integers:
                raise Refused(f"{call.op} has no kernel for {dtype}")
        if len(dtypes) > 1 and not all(dtype.is_float for dtype in dtypes):
            raise Refused(f"{call.op} cannot mix {' and '.join(sorted(dtypes))}")

    def _works_in_place(self, operands: list[TensorSpec], result: TensorSpec) -> bool:
        """Whether the shards themselves serve as circular buffers."""
        return (
            result.sharding is not None
            and result.is_tiled
            and all(spec == result for spec in operands)
            and (len(operands) == 2 or _fills_its_shards(result))
        )

    def _staging(self, call: Call, operands: list[TensorSpec]) -> int:
        """Bytes for operands that are broadcast within a tile, or pass through a function."""
        spreads = [_broadcasts(spec, call.output) for spec in operands]
        sizes = [spec.dtype.tile_bytes for spec in operands]
        if len(operands) == 3:
            by_rows = any(rows for rows, _ in spreads) and not any(c for _, c in spreads)
            return 2 * sum(sizes) if by_rows else 0
        if len(operands) != 2:
            return 0
        spread = max(size if any(how) else 0 for size, how in zip(sizes, spreads, strict=True))
        is_logical = call.op in _LOGICAL.split()
        activated = (is_logical or call.params.get(name) for name in _OPERAND_ACTIVATIONS)
        return 2 * spread + sum(size for size, used in zip(sizes, activated, strict=True) if used)


@rule("clamp_tensor")
class ClampTensor(Elementwise):
    """Three binary calls."""

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        self._check_types(call, _operands(call))
        tile = max(spec.dtype.tile_bytes for spec in call.tensors)
        run = Launches(chip, call.inputs)
        for _ in range(3):
            run.program(call.output, 8 * tile, chip.cores, "tiles")
        return run.total()


@rule("typecast")
class Typecast(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        source, result = request.input(0), request.output
        if target.sharding and (shards := _shared_shards(request)):
            yield request._replace(outputs=(result.with_memory(shards),))
        call = request._replace(inputs=(unsharded(source),))
        yield call.with_layout(Layout.TILE if result.dtype.is_block_float else source.layout)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        source, result = call.input(0), call.output
        if source.layout is not result.layout or source.sharding != result.sharding:
            raise Refused("typecast keeps the layout and the sharding")
        if result.dtype.is_block_float and not result.is_tiled:
            raise Refused(f"{result.dtype} exists only as tiles")
        cores = source.sharding.core_count if source.sharding else min(source.pages, chip.cores)
        cb_bytes = 2 * (source.dtype.tile_bytes + result.dtype.tile_bytes)
        return Footprint(cb_bytes, cores, "tiles" if source.is_tiled else "rows")
