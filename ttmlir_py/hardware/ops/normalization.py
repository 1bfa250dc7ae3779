"""Softmax, layer norm and RMS norm. Each holds a whole row of tiles in L1, or else streams it."""

from collections.abc import Iterator

from ttmlir_py.hardware.allocator import bytes_in
from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.common import compute_config, interleaved_tiles, largest_divisor
from ttmlir_py.hardware.ops.reshaping import fill_padding
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Space, TensorSpec

_DTYPES = (DataType.F32, DataType.BF16, DataType.BFP8)
_NARROW, _WIDE = DataType.BF16.tile_bytes, DataType.F32.tile_bytes

_SOFTMAX_ROW_SHARE = 0.9
"""Of all L1, that a softmax gives to holding a row."""
_SOFTMAX_STREAM_TILES = 80
_GENERAL_SOFTMAX_END = 512 * 1024
"""The address below which the general softmax keeps the buffers of a whole row or column."""
_NORM_ROW_SHARE = 0.95
"""Of free L1, the most that a norm gives to its buffers."""
_NORM_STREAM_BYTES = 56 * _NARROW
"""Of each buffer of intermediates, when a row is streamed; twice that for a plain bf16 row."""


def _accumulates_in_f32(call: Call, default: bool) -> bool:
    config = call.params.get("compute_config")
    return default if config is None else config.get("fp32_dest_acc_en", False)


def _tiled(spec: TensorSpec) -> TensorSpec:
    return interleaved_tiles(spec if spec.dtype in _DTYPES else spec.with_dtype(DataType.BF16))


class _RowRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterator[Call]:
        if not all(spec.dtype.is_float for spec in request.tensors):
            return
        inputs = tuple(spec and _tiled(spec) for spec in request.inputs)
        dtype = _tiled(request.input(0)).dtype
        call = request._replace(inputs=inputs, outputs=(_tiled(request.output).with_dtype(dtype),))
        if "compute_config" in call.params and call.params["compute_config"] is None:
            wide = target.fp32_dest_acc or dtype is DataType.F32
            call = call.with_params(
                compute_config=compute_config(target._replace(fp32_dest_acc=wide))
            )
        yield call

    def checked_input(self, call: Call) -> TensorSpec:
        x = call.input(0)
        if x.dtype not in _DTYPES or not x.is_tiled:
            raise Refused(f"{call.op} takes tiles of f32, bf16 or bfp8, not {x.layout} {x.dtype}")
        if any(spec.sharding for spec in call.tensors):
            raise Refused(f"only {call.op} of interleaved tensors has a known footprint")
        return x


def _is_of_rows(call: Call) -> bool:
    rank = call.input(0).rank
    return rank <= 4 and call.params["dimension"] % rank == rank - 1


def reads_padding(call: Call) -> bool:
    """A softmax of rows masks their padding by adding -inf, which leaves NaN where it held inf.

    Our call therefore first fills that padding, in place.
    """
    return _is_of_rows(call) and call.input(0).width % TILE != 0


@rule("softmax")
class SoftmaxRule(_RowRule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        x = self.checked_input(call)
        if _is_of_rows(call):
            run, needs = Launches(chip, call.inputs), _softmax_of_rows(call, chip)
            if reads_padding(call):
                fill_padding(run, x)
            run.program(call.output, needs.cb_bytes, needs.cores, needs.strategy)
            return run.total()
        from_end = x.rank - call.params["dimension"] % x.rank
        in_f32 = _accumulates_in_f32(call, True)
        if x.dtype is DataType.F32 and not in_f32:
            raise Refused("the general softmax of f32 needs fp32_dest_acc_en")
        tile, sums = x.dtype.tile_bytes, _WIDE if in_f32 else _NARROW
        if from_end > 2:
            cores = min(chip.cores, x.pages // max(1, x.shape[-from_end]))
            return Footprint(5 * (tile + sums), cores, "across tiles")
        length = ceil_div(x.shape[-from_end], TILE)
        fixed, step = 3 * (max(tile, _NARROW) + sums), 2 * (tile + sums)
        cores = min(chip.cores, x.pages // max(1, length))
        if chip.l1_unreserved_base + fixed + length * step <= _GENERAL_SOFTMAX_END:
            return Footprint(fixed + length * step, cores, "whole rows")
        return Footprint(fixed + 2 * step - sums, cores, "streamed rows")


def _softmax_of_rows(call: Call, chip: Chip) -> Footprint:
    x, is_stable = call.input(0), call.params["numericStable"]
    in_f32 = _accumulates_in_f32(call, True)
    tile, sums = x.dtype.tile_bytes, _WIDE if in_f32 else _NARROW
    # Left to itself, the vendor sums in f32 and keeps the exponentials in bf16.
    kept = _WIDE if _accumulates_in_f32(call, x.dtype is DataType.F32) else _NARROW

    width, block = x.tile_columns, chip.dst_tiles(in_f32)
    divisor = largest_divisor(max(1, width), block)
    if ceil_div(width, block) == width // divisor:
        block = divisor
    row = round_up(width, block)
    # The maximum is found in the input's buffer, or in a copy if padding must be masked first.
    is_masked = x.width % TILE != 0
    read = row if is_stable and not is_masked else 2 * block
    rows = read * tile + row * kept * (1 + (is_stable and is_masked))
    written = 2 * block * tile
    fixed = written + 2 * sums + max(tile, _NARROW) + _NARROW + is_stable * kept
    cores = min(chip.cores, x.tile_rows)
    if rows + written + 5 * kept <= _SOFTMAX_ROW_SHARE * chip.l1_size:
        return Footprint(fixed + rows, cores, "whole rows")
    streamed = _SOFTMAX_STREAM_TILES // block * block * (tile + 2 * kept)
    return Footprint(fixed + 2 * sums + kept + streamed, cores, "streamed rows")


@rule("layer_norm", "rms_norm")
class NormRule(_RowRule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        x, is_centred = self.checked_input(call), call.op == "layer_norm"
        affine = [spec for spec in call.inputs[1:] if spec is not None]
        in_f32 = _accumulates_in_f32(call, is_centred)
        tile, kept, block = x.dtype.tile_bytes, _WIDE if in_f32 else _NARROW, chip.dst_tiles(in_f32)

        statistics = 2 * (1 + is_centred) + 8 + (2 * block if affine else 0)
        fixed = 2 * block * tile + 4 * _NARROW + statistics * kept
        read = tile + sum(spec.dtype.tile_bytes for spec in affine)
        whole = fixed + round_up(x.tile_columns, block) * (read + (1 + is_centred) * kept)
        cores = min(chip.cores, x.tile_rows)
        # A row-major weight or bias cannot be streamed, so the row is held even if it cannot fit.
        needs = Footprint(whole, cores, "whole rows")
        if not all(spec.is_tiled for spec in affine):
            return needs
        if whole >= _NORM_ROW_SHARE * chip.usable_l1:
            length = _NORM_STREAM_BYTES // kept * (1 if affine or x.dtype is DataType.F32 else 2)
            needs = Footprint(fixed + kept + length * (read + 2 * kept), cores, "streamed rows")
        result = bytes_in(Space.L1, call.outputs, chip)
        return needs._replace(l1_sought=int(needs.cb_bytes / _NORM_ROW_SHARE) + 1 + result)
