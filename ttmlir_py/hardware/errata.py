"""Calls that the vendor's library accepts, but that hang or give wrong values.

The planner drops a candidate that has an erratum, and the verifier refuses a program with one.
"""

from collections.abc import Callable
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, Target
from ttmlir_py.hardware.system import Arch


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


ERRATA = (
    Erratum(
        "blackhole-multicast-hang",
        ("matmul", "linear"),
        _multicasts_subblocks,
        "on Blackhole under slow dispatch, a multicast matmul with sub-blocks above one tile "
        "hangs at random",
        "give it a program configuration with 1x1 sub-blocks, as dispatch=slow does",
    ),
)


def violations(call: Call, target: Target) -> list[Erratum]:
    return [
        erratum
        for erratum in ERRATA
        if call.op in erratum.ops and not call.on_host and erratum.applies(call, target)
    ]
