"""What the planner may use, and whether one call fits when nothing else is in L1."""

from typing import NamedTuple

from ttmlir_py.hardware.allocator import bytes_in
from ttmlir_py.hardware.calls import Call, Refused, Target, footprint
from ttmlir_py.hardware.errata import violations
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.planning.depths import room_for_buffers

_DRAM_SCRATCH_SHARE = 1 / 8
_MOST_WASTED_DRAM = 16 << 20
"""Bytes of one call. Reading more takes longer than launching pieces does."""


class Limits(NamedTuple):
    target: Target
    l1_small_size: int = 0
    resident_bytes: int = 0
    """Bytes a core in which results may stay in L1; 0 keeps them all in DRAM."""
    tilize_strategy: str | None = None
    reshape_strategy: str | None = None

    @property
    def room(self) -> int:
        """Bytes a core for circular buffers and tensors together."""
        return self.target.chip.usable_l1 - self.l1_small_size

    def demand(self, call: Call) -> int | None:
        """Bytes a core that the call needs, its own tensors included; None if it is not allowed.

        Too much scratch or waste in DRAM counts as too much L1, since the remedy is pieces too.
        """
        chip = self.target.chip
        try:
            needs = footprint(call, chip)
        except Refused:
            return None
        if violations(call, self.target):
            return None
        operands = bytes_in(Space.L1, call.inputs, chip)
        results = 0 if needs.is_view else bytes_in(Space.L1, call.outputs, chip)
        launched = room_for_buffers(call, needs) + needs.l1_scratch + results
        in_l1 = operands + max(launched, needs.l1_sought)
        allowed_dram = _DRAM_SCRATCH_SHARE * chip.dram_bytes
        in_dram = max(needs.dram_scratch / allowed_dram, needs.dram_wasted / _MOST_WASTED_DRAM)
        return max(in_l1, int(self.room * in_dram))

    def allows(self, call: Call) -> bool:
        demand = self.demand(call)
        return demand is not None and demand <= self.room


class ForcedPlanError(Exception):
    """A strategy that the user asked for cannot be had."""

    @classmethod
    def of(cls, option: str, call: Call, limits: Limits) -> "ForcedPlanError":
        chip = limits.target.chip
        try:
            end = chip.l1_unreserved_base + footprint(call, chip).cb_bytes
        except Refused as refusal:
            return cls(f"{option} cannot be used for {call.input(0)}: {refusal}")
        return cls(
            f"{option} does not fit for {call.input(0)}: its circular buffers end at {end:,} B, "
            f"the reserved base of {chip.l1_unreserved_base:,} B included, "
            f"in an L1 of {chip.l1_size:,} B"
        )
