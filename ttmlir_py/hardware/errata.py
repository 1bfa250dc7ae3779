"""Calls that the vendor's library accepts, but that hang or give wrong values.

The planner drops a candidate that has an erratum, and the verifier refuses a program with one.
"""

from collections.abc import Callable
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, Target
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.system import Arch

_LONGEST_GATHERED_ROW = 1920


class Erratum(NamedTuple):
    name: str
    ops: tuple[str, ...]
    applies: Callable[[Call, Target], bool]
    condition: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.condition}; {self.remedy} (erratum {self.name})"


def _multicasts_subblocks(call: Call, target: Target) -> bool:
    if target.chip.arch is not Arch.BLACKHOLE or not target.slow_dispatch:
        return False
    config = call.params.get("matmul_program_config")
    if config is None:
        return True  # The vendor's own choice multicasts, with the largest sub-block that it can.
    subblock = config.get("out_subblock_h", 2) * config.get("out_subblock_w", 1)
    return "multi_cast" in config.kind and subblock > 1


def _misreads_partial_sums(call: Call, target: Target) -> bool:
    from ttmlir_py.hardware.ops.convolution_program import Convolution

    return Convolution.of(call, target.chip).misreads_partial_sums()


def _pads_f32_rows(call: Call, _: Target) -> bool:
    x = call.input(0)
    return x.dtype is DataType.F32 and not x.is_tiled and call.params["value"] != 0


ERRATA = (
    Erratum(
        "blackhole-multicast-hang",
        ("matmul", "linear"),
        _multicasts_subblocks,
        "on Blackhole under slow dispatch, a multicast matmul with sub-blocks above one tile "
        "hangs at random",
        "give it a program configuration with 1x1 sub-blocks, as dispatch=slow does",
    ),
    Erratum(
        "convolution-partial-sums",
        ("conv2d", "conv_transpose2d"),
        _misreads_partial_sums,
        "with packer_l1_acc, a block-sharded convolution whose contraction is one block with a "
        "bias, or two without, reads its partial sums in the wrong type",
        "turn packer_l1_acc off",
    ),
    Erratum(
        "integer-pool",
        ("max_pool2d", "avg_pool2d"),
        lambda call, _: not call.input(0).dtype.is_float,
        "a pool rounds integers to bf16",
        "combine slices of the image instead",
    ),
    Erratum(
        "unsigned-reduction",
        ("sum", "max", "min"),
        lambda call, _: call.input(0).dtype is DataType.U32,
        "a reduction of u32 has undefined behaviour",
        "reduce si32, with the top bit flipped for a maximum or minimum",
    ),
    Erratum(
        "f32-row-pad",
        ("pad",),
        _pads_f32_rows,
        "a row-major pad of f32 writes a value other than 0 as two bf16",
        "pad tiles, or join the tensor to a fill",
    ),
    Erratum(
        "negative-integer-pad",
        ("pad",),
        lambda call, _: call.params["value"] < 0 and not call.input(0).dtype.is_float,
        "a pad of integers converts a negative value to an unsigned one",
        "join the tensor to a fill",
    ),
    Erratum(
        "long-row-gather",
        ("gather",),
        lambda call, _: (
            not call.input(1).is_tiled
            and call.input(1).shape[call.params["dim"]] > _LONGEST_GATHERED_ROW
        ),
        f"a row-major gather splits over {_LONGEST_GATHERED_ROW} indices between cores, and "
        "reads them misaligned",
        "gather tiles",
    ),
)


def violations(call: Call, target: Target) -> list[Erratum]:
    return [
        erratum
        for erratum in ERRATA
        if call.op in erratum.ops and not call.on_host and erratum.applies(call, target)
    ]
