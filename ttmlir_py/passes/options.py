"""The options of the pipeline, from upstream's `key=value` strings or from Python keywords."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, Self

from ttmlir_py.dialects.attributes.enums import MATH_FIDELITIES
from ttmlir_py.dialects.diagnostics import Note
from ttmlir_py.errors import InputError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.system import Arch, System
from ttmlir_py.passes import option_values as read
from ttmlir_py.passes.option_values import by_name, choice, flag
from ttmlir_py.spelling import suggestion

_BLOCK_FLOAT = choice([DataType.BFP8, DataType.BFP4], "none")
_TILIZE = choice(["rows", "blocks", "single-core", "host"], "auto")
_RESHAPE = choice(["view", "tiled", "row-major", "pieces"], "auto")


class Options(NamedTuple):
    """A field is its option's name with underscores, annotated with the reader of its text."""

    system: Annotated[str | System, str] = ""
    system_desc_path: Annotated[str, str] = ""
    mock_system_desc_arch: Annotated[Arch | None, choice(Arch)] = None
    mesh_shape: Annotated[tuple[int, int] | None, read.grid] = None
    parallelism: Annotated[str | None, choice(["data", "tensor"], "none")] = None
    dispatch: Annotated[str, choice(["fast", "slow"])] = "fast"

    optimization_level: Annotated[int, choice(range(3))] = 2
    enable_optimizer: Annotated[bool | None, flag] = None
    memory_layout_analysis_enabled: Annotated[bool | None, flag] = None
    tensor_l1_usage_cap: Annotated[float, read.fraction] = 0.95
    enable_fusing_pass: Annotated[bool, flag] = True
    enable_const_eval: Annotated[bool, flag] = True
    enable_cpu_hoisted_const_eval: Annotated[bool, flag] = True
    enable_trace: Annotated[bool, flag] = False
    argument_types: Annotated[Params, by_name(read.roles, ";")] = NO_PARAMS

    float_dtype: Annotated[DataType, choice([DataType.F32, DataType.BF16])] = DataType.F32
    experimental_weight_dtype: Annotated[DataType | None, _BLOCK_FLOAT] = None
    compute_cfg_math_fidelity: Annotated[str | None, choice(MATH_FIDELITIES, "undefined")] = "hifi4"
    compute_cfg_fp32_dest_acc_en: Annotated[bool | None, read.optional_flag] = True
    compute_cfg_math_approx_mode: Annotated[bool | None, read.optional_flag] = None
    compute_cfg_packer_l1_acc: Annotated[bool | None, read.optional_flag] = None
    compute_cfg_dst_full_sync_en: Annotated[bool | None, read.optional_flag] = None

    tilize_strategy: Annotated[str | None, _TILIZE] = None
    reshape_strategy: Annotated[str | None, _RESHAPE] = None
    override_output_layout: Annotated[Params, by_name(read.output_layout)] = NO_PARAMS
    override_conv2d_config: Annotated[Params, by_name(read.conv2d_config)] = NO_PARAMS
    override_data_type: Annotated[Params, by_name(choice(read.DEVICE_TYPES))] = NO_PARAMS
    override_math_fidelity: Annotated[Params, by_name(choice(MATH_FIDELITIES))] = NO_PARAMS
    run_on_host: Annotated[Params, read.names] = NO_PARAMS

    @property
    def uses_l1(self) -> bool:
        """Whether results may stay in L1: from level 1, unless `enable-optimizer` says."""
        given = self.enable_optimizer
        return self.optimization_level >= 1 if given is None else given

    @property
    def uses_sharding(self) -> bool:
        given = self.memory_layout_analysis_enabled
        return self.uses_l1 and (self.optimization_level >= 2 if given is None else given)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(**_read_options(split_options(text)))

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Values are Python's, or the same text as on the command line. None is the default."""
        given = {name: value for name, value in keywords.items() if value is not None}
        loaded = {"system": given.pop("system")} if type(given.get("system")) is System else {}
        texts = [(name.replace("_", "-"), _as_text(name, value)) for name, value in given.items()]
        return cls(**_read_options(texts), **loaded)


DEFAULTS = Options()

_READERS = {
    name.replace("_", "-"): hint.__metadata__[0] for name, hint in Options.__annotations__.items()
}

INTERNAL = (
    "check-unique-locs",
    "composite-resolution",
    "decision-trace-dir",
    "disable-workarounds",
    "enable-aggressive-simplification",
    "enable-arith-to-stablehlo",
    "enable-compile-time-stats",
    "enable-composite-to-call",
    "enable-const-eval-inputs-to-system-memory",
    "enable-cpu-fallback",
    "enable-create-d2m-subgraphs",
    "enable-d2m-elementwise-fusion",
    "enable-decision-trace",
    "enable-decomposition-workaround-pass",
    "enable-dram-space-saving-optimization-pass",
    "enable-erase-inverse-ops-pass",
    "enable-fusing-conv2d-with-multiply-pattern",
    "enable-implicit-broadcast-folding-pass",
    "enable-layout-workaround-pass",
    "enable-permute-matmul-fusion",
    "enable-permute-slice-after-matmul-fusion",
    "enable-quant-dequant-conversion-pass",
    "enable-remove-dead-values",
    "enable-ttnn-decomposition-pass",
    "insert-memreconfig",
    "max-fallback-attempts",
    "max-legal-layouts",
    "mesh-topology",
    "row-major-enabled",
    "ttnn-perf-metrics-enabled",
    "ttnn-perf-metrics-output-file",
    "ttnn-perf-metrics-verbose-output-enabled",
    "use-mock-allocator-state",
)
"""Upstream's options that only tune its internals. They are accepted, with a note."""

REFUSED = {
    "enable-activation-dtype-lowering": ("false", "0"),
    "experimental-kv-cache-dtype": ("none",),
    "override-conv3d-config": ("",),
    "target-bit-width": ("32",),
}
"""Upstream's options that would change results, each with the values that change nothing."""

_OPTION = re.compile(r"""([^\s=]*+)(?:=(?:"([^"]*)"|'([^']*)'|\{([^{}]*)\}|(\S*)))?\s*""")


def split_options(text: str) -> list[tuple[str, str]]:
    """`a=1 b="x y"`. As in MLIR, a value may be in quotes or braces."""
    matches = _OPTION.findall(text.strip())
    return [(name, "".join(value)) for name, *value in matches if name or any(value)]


def _read_options(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in pairs:
        if name in _READERS:
            try:
                values[name.replace("-", "_")] = _READERS[name](text)
            except ValueError as error:
                raise InputError(f"option '{name}': {error}") from None
        elif name in INTERNAL:
            message = f"option '{name}' tunes upstream's internals, and has no effect here"
            warnings.warn(message, Note, stacklevel=1)
        elif name not in REFUSED:
            known = [*_READERS, *INTERNAL, *REFUSED]
            raise InputError(f"unknown option '{name}'{suggestion(name, known)}")
        elif text.lower() not in REFUSED[name]:
            raise InputError(f"option '{name}={text}' would change results, and is not supported")
    return values


def _as_text(name: str, value: Any) -> str:
    if isinstance(value, Mapping):
        separator = ";" if name == "argument_types" else ","
        return separator.join(f"{key}={_as_text(name, entry)}" for key, entry in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
