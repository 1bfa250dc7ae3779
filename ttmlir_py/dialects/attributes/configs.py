"""Structured attributes, as `Config`s. A field that is not set is absent from its `Config`."""

from functools import partial
from typing import Any

from xdsl.parser import AttrParser

from ttmlir_py.dialects.attributes.enums import DATA_TYPE, LAYOUT, MATH_FIDELITIES, MEMORY_LAYOUT
from ttmlir_py.dialects.attributes.syntax import (
    COUNT,
    FLAG,
    FLOAT,
    SYNTAXES,
    WORD,
    Syntax,
    enclosed,
    list_of,
    nested,
    one_of,
    sequence,
    struct,
)
from ttmlir_py.hardware.params import Config

FULL_NAMES: dict[str, str] = {}
"""For each `Config.kind`, its name with the dialect."""
FIELDS: dict[str, dict[str, Syntax]] = {}
"""For each `Config.kind`, the fields that it may have."""


def _declare(name: str, fields: dict[str, Syntax], syntax: Syntax) -> None:
    kind = name.partition(".")[2]
    FULL_NAMES[kind], FIELDS[kind], SYNTAXES[name] = name, fields, syntax


def _keyed(name: str, /, **fields: Syntax) -> None:
    _declare(name, fields, struct(fields, partial(Config, name.partition(".")[2])))


def _positional(name: str, /, **fields: Syntax) -> None:
    def build(*values: Any) -> Config:
        return Config(name.partition(".")[2], **dict(zip(fields, values, strict=False)))

    parse, text, _ = sequence(*fields.values(), build=build)
    _declare(name, fields, Syntax(parse, lambda config: text(map(config.get, fields))))


def _optional(syntax: Syntax, *names: str) -> dict[str, Syntax]:
    return dict.fromkeys(names, syntax.optional)


def _counts(*names: str) -> dict[str, Syntax]:
    return dict.fromkeys(names, COUNT)


_POINT = enclosed("(", sequence(COUNT, COUNT, separator=","), ")")
_RANGES = list_of(nested("ttnn.core_range", qualified=True))


def _parse_ranges(parser: AttrParser) -> tuple[Config, ...]:
    is_empty = parser.lexer.input.content.startswith(">", parser.pos)
    return () if is_empty else _RANGES.parse(parser)


_positional("ttnn.core_coord", x=COUNT, y=COUNT)
_positional("ttnn.core_range", start_coord=_POINT, end_coord=_POINT)
_positional(
    "ttnn.core_range_set",
    core_ranges=Syntax(_parse_ranges, lambda ranges: _RANGES.text(ranges) if ranges else ""),
)
_positional(
    "ttnn.shard_spec",
    core_range_set=nested("ttnn.core_range_set"),
    shape=nested("ttnn.shape"),
    shard_orientation=nested("ttnn.shard_orientation"),
)
_positional(
    "ttnn.memory_config",
    buffer_type=nested("ttnn.buffer_type"),
    tensor_memory_layout=nested("ttnn.tensor_memory_layout").optional,
    shard_spec=nested("ttnn.shard_spec", qualified=True).optional,
)
_keyed("ttnn.unary_with_param", op_type=WORD, params=list_of(FLOAT).optional)
_keyed(
    "ttnn.device_compute_kernel_config",
    math_fidelity=one_of(MATH_FIDELITIES).optional,
    **_optional(FLAG, "math_approx_mode", "fp32_dest_acc_en", "packer_l1_acc", "dst_full_sync_en"),
)

_GRID = nested("ttnn.core_coord", qualified=True)
_ACTIVATION = nested("ttnn.unary_with_param", qualified=True).optional
_SUBBLOCKS = _counts("in0_block_w", "out_subblock_h", "out_subblock_w")
_BLOCKS = _counts("out_block_h", "out_block_w")
_PER_CORE = _counts("per_core_m", "per_core_n")

_keyed(
    "ttnn.matmul_multi_core_reuse_program_config",
    compute_with_storage_grid_size=_GRID,
    **_SUBBLOCKS | _PER_CORE,
)
_keyed(
    "ttnn.matmul_multi_core_reuse_multi_cast_program_config",
    compute_with_storage_grid_size=_GRID,
    **_SUBBLOCKS | _BLOCKS | _PER_CORE,
    transpose_mcast=FLAG,
    fused_activation=_ACTIVATION,
    fuse_batch=FLAG,
)
_keyed(
    "ttnn.matmul_multi_core_reuse_multi_cast_1d_program_config",
    compute_with_storage_grid_size=_GRID,
    **_SUBBLOCKS | _BLOCKS | _PER_CORE,
    fuse_batch=FLAG,
    fused_activation=_ACTIVATION,
    mcast_in0=FLAG,
    gather_in0=FLAG,
    hop_cores=nested("ttnn.core_range_set", qualified=True),
    num_global_cb_receivers=COUNT,
    untilize_out=FLAG,
)
_keyed(
    "ttnn.matmul_multi_core_reuse_multi_cast_dram_sharded_program_config",
    in0_block_w=COUNT,
    **_PER_CORE,
    fused_activation=_ACTIVATION,
)
_keyed(
    "ttnn.sdpa_program_config",
    compute_with_storage_grid_size=nested("ttnn.core_coord"),
    sub_core_grids=nested("ttnn.core_range_set").optional,
    **_counts("q_chunk_size", "k_chunk_size"),
    exp_approx_mode=FLAG.optional,
    max_cores_per_head_batch=COUNT.optional,
)
_keyed(
    "ttnn.layernorm_sharded_multicore_program_config",
    compute_with_storage_grid_size=nested("ttnn.core_coord"),
    **_counts("subblock_w", "block_h", "block_w"),
    inplace=FLAG,
)

_keyed(
    "ttnn.conv2d_config",
    weights_dtype=DATA_TYPE.optional,
    activation=nested("ttnn.unary_with_param").optional,
    **_optional(FLAG, "deallocate_activation", "reallocate_halo_output"),
    **_optional(COUNT, "act_block_h_override", "act_block_w_div"),
    **_optional(FLAG, "reshard_if_not_optimal", "override_sharding_config"),
    shard_layout=MEMORY_LAYOUT.optional,
    core_grid=nested("ttnn.core_range_set").optional,
    transpose_shards=FLAG.optional,
    output_layout=LAYOUT.optional,
    **_optional(FLAG, "enable_act_double_buffer", "enable_weights_double_buffer"),
    **_optional(FLAG, "enable_kernel_stride_folding", "config_tensors_in_dram"),
)
_positional(
    "ttnn.conv2d_slice_config",
    slice_type=one_of(["dram_height", "dram_width", "l1_full"]),
    num_slices=COUNT,
)
_keyed(
    "ttnn.conv3d_config",
    weights_dtype=DATA_TYPE.optional,
    **_optional(COUNT, "t_out_block", "w_out_block", "h_out_block", "c_out_block", "c_in_block"),
    compute_with_storage_grid_size=nested("ttcore.grid", qualified=True).optional,
)
_keyed("ttir.flattened_compat", **_counts("batch_size", "input_height", "input_width"))
