"""Convolutions and pools."""

from collections.abc import Mapping
from typing import Any

from tools.footprint_records import Record, calls_for, dtype_from
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config, Params
from ttmlir_py.hardware.tensors import DRAM, Layout, Scheme, TensorSpec
from ttmlir_py.hardware.windows import window_of

_SLICE_TYPES = {"DRAMSliceHeight": "dram_height", "DRAMSliceWidth": "dram_width"}
_READERS = {"shard_layout": lambda name: Scheme[name.upper()], "weights_dtype": dtype_from}


def _config(kind: str, fields: Mapping[str, Any] | None) -> Config | None:
    if fields is None:
        return None
    read = {name: _READERS.get(name, lambda same: same)(value) for name, value in fields.items()}
    return Config(kind, **read)


def _slicing(fields: Mapping[str, Any] | None) -> Config | None:
    if fields is None:
        return None
    slice_type = _SLICE_TYPES.get(fields["slice_type"], "l1_full")
    return Config("conv2d_slice_config", slice_type=slice_type, num_slices=fields["num_slices"])


def _call(record: Record, result: TensorSpec, **settings: Any) -> Call:
    """`result` gives the width, type and layout. Where the vendor left it is not known."""
    given = record.kwargs.items()
    plain = {k: tuple(v) if isinstance(v, list) else v for k, v in given if not isinstance(v, dict)}
    params = Params({**plain, **settings})
    rows = window_of(params, record.inputs[0].shape).output_rows
    output = record.like(result.with_shape((1, 1, rows, result.width)).with_memory(DRAM))
    return Call(record.op, record.inputs, (output,), params)


@calls_for("conv2d")
def conv2d(record: Record) -> Call:
    kwargs = record.kwargs
    return _call(
        record,
        TensorSpec((kwargs["out_channels"],), record.inputs[0].dtype, Layout.TILE),
        conv2d_config=_config("conv2d_config", kwargs.get("conv_config")),
        compute_config=_config("device_compute_kernel_config", kwargs.get("compute_config")),
        conv2d_slice_config=_slicing(kwargs.get("slice_config")),
    )


@calls_for("max_pool2d", "avg_pool2d")
def pool(record: Record) -> Call:
    kwargs = record.kwargs
    scheme = kwargs.get("applied_shard_scheme")
    return _call(
        record,
        TensorSpec((kwargs["channels"],), DataType.BF16),
        input_height=kwargs["input_h"],
        input_width=kwargs["input_w"],
        count_include_pad=kwargs.get("count_include_pad", True),
        reallocate_halo_output=kwargs.get("reallocate_halo_output", True),
        applied_shard_scheme=scheme and Scheme[scheme.upper()],
        dram_slice_config=_slicing(kwargs.get("dram_slice_config")),
    )
