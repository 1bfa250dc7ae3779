"""One chip's L1 and DRAM as a program runs: where each tensor lies, and whether a launch fits."""

import copy
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ttmlir_py.hardware.allocator import Allocator, bank_bytes
from ttmlir_py.hardware.calls import Call, Footprint, footprint
from ttmlir_py.hardware.formats import ceil_div, round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Space, TensorSpec


class OutOfMemory(Exception):
    def __init__(self, message: str, space: Space) -> None:
        super().__init__(message)
        self.space = space


class Buffer(NamedTuple):
    space: Space
    address: int
    size: int
    """Bytes in each bank."""


class DeviceMemory:
    """Tensors are known by any hashable key. Views share a buffer, which goes with the last one.

    Circular buffers grow up from the unreserved base of L1, and tensors down from L1-small at the
    top. With `l1_only`, tensors in DRAM are ignored.
    """

    def __init__(self, chip: Chip, l1_small_size: int = 0, l1_only: bool = False) -> None:
        self.chip = chip
        self.l1_small_size = l1_small_size
        self.l1 = Allocator(chip.l1_unreserved_base, chip.l1_size - l1_small_size, top_down=True)
        dram_base = chip.dram_unreserved_base
        self.dram = Allocator(dram_base, dram_base + chip.dram_bank_bytes, top_down=False)
        self.buffers: dict[Hashable, Buffer] = {}
        self.scratch: list[Buffer] = []
        """Where the last launch had its own temporary tensors."""
        self.l1_small_used = 0
        self.peak_l1 = 0
        """Bytes a core, of circular buffers and tensors together, above the unreserved base."""
        self.peak_dram = 0
        """Bytes over all banks."""
        self._l1_only = l1_only
        self._references: dict[Buffer, int] = {}
        self._launched: set[Hashable] = set()

    def copy(self) -> "DeviceMemory":
        other = copy.copy(self)
        other.l1, other.dram = self.l1.copy(), self.dram.copy()
        other.buffers, other._references = self.buffers.copy(), self._references.copy()
        other._launched = self._launched.copy()
        return other

    def address(self, key: Hashable) -> int | None:
        """None for a tensor that takes no memory on the device."""
        buffer = self.buffers.get(key)
        return None if buffer is None else buffer.address

    def allocate(self, key: Hashable, spec: TensorSpec) -> None:
        if spec.space is not None:
            self._hold(key, self._take(spec.space, bank_bytes(spec, self.chip), spec))

    def share(self, key: Hashable, source: Hashable) -> None:
        """Makes `key` another name for the buffer of `source`."""
        self._hold(key, self.buffers.get(source))

    def free(self, key: Hashable) -> None:
        buffer = self.buffers.pop(key, None)
        if buffer is None:
            return
        self._references[buffer] -= 1
        if not self._references[buffer]:
            del self._references[buffer]
            self._release(buffer)

    def launch(
        self, call: Call, operands: Sequence[Hashable | None], results: Sequence[Hashable]
    ) -> Footprint:
        """Allocates the results, or raises `OutOfMemory` or `Refused` as the device would."""
        needs = footprint(call, self.chip)
        scratch = self.scratch = []
        if needs.is_view:
            self.share(results[0], operands[0])
            return needs
        if self.l1.base + needs.l1_sought > self.l1.lowest_address:
            raise OutOfMemory(
                f"it looks for {needs.l1_sought:,} B below the tensors in L1, "
                f"and only {self.l1.lowest_address - self.l1.base:,} B are free there",
                Space.L1,
            )
        if needs.l1_small or needs.dram_retained:
            self._retain(call, needs, operands)
        try:
            if buffer := self._take(Space.L1, self._aligned(needs.l1_scratch), "scratch"):
                scratch.append(buffer)
            if buffer := self._take_dram(needs.dram_scratch, "scratch"):
                scratch.append(buffer)
            for key, spec in zip(results, call.outputs, strict=True):
                self.allocate(key, spec)
            self._check_circular_buffers(needs.cb_bytes)
        except OutOfMemory:
            for key in results:
                self.free(key)
            raise
        finally:
            for buffer in scratch:
                self._release(buffer)
        return needs

    def _check_circular_buffers(self, cb_bytes: int) -> None:
        end = self.l1.base + cb_bytes
        if end > self.chip.l1_size:
            raise OutOfMemory(
                f"circular buffers grow to {end:,} B, the reserved base included, "
                f"which is beyond the L1 size of {self.chip.l1_size:,} B",
                Space.L1,
            )
        if end > self.l1.lowest_address:
            raise OutOfMemory(
                f"circular buffers grow to {end:,} B, and clash with the tensors in L1, "
                f"which start at {self.l1.lowest_address:,} B",
                Space.L1,
            )
        self.peak_l1 = max(self.peak_l1, cb_bytes + self.l1.used + self.l1_small_size)

    def _retain(self, call: Call, needs: Footprint, operands: Sequence[Hashable | None]) -> None:
        """Takes what the first launch of a call keeps for later ones."""
        if needs.dram_retained and not self._l1_only:
            # Prepared weights are kept for each set of weights, which are the host operands.
            inputs = zip(operands, call.inputs, strict=True)
            owner = (call, *(key for key, spec in inputs if spec and spec.space is Space.HOST))
            if owner not in self._launched:
                self._take_dram(needs.dram_retained, "prepared weights")
                self._launched.add(owner)
        if needs.l1_small and call not in self._launched:
            self._launched.add(call)
            self.l1_small_used += self._aligned(needs.l1_small)
            if self.l1_small_used > self.l1_small_size and not self._l1_only:
                raise OutOfMemory(
                    f"L1-small grows to {self.l1_small_used:,} B, "
                    f"but the device was opened with {self.l1_small_size:,} B",
                    Space.L1,
                )

    def _aligned(self, size: int) -> int:
        return round_up(size, self.chip.noc_dram_address_align_bytes)

    def _take_dram(self, total: int, purpose: str) -> Buffer | None:
        size = self._aligned(ceil_div(total, self.chip.num_dram_channels))
        return self._take(Space.DRAM, size, purpose)

    def _take(self, space: Space, size: int, purpose: TensorSpec | str) -> Buffer | None:
        if not size or (self._l1_only and space is Space.DRAM):
            return None
        allocator = self.l1 if space is Space.L1 else self.dram
        address = allocator.allocate(size)
        if address is None:
            raise OutOfMemory(
                f"out of {space.name}: {purpose} needs {size:,} B in each bank, where "
                f"{allocator.used:,} B of {allocator.end - allocator.base:,} B are in use "
                f"and the largest free block is {allocator.largest_hole:,} B",
                space,
            )
        self.peak_l1 = max(self.peak_l1, self.l1.used + self.l1_small_size)
        self.peak_dram = max(self.peak_dram, self.dram.used * self.chip.num_dram_channels)
        return Buffer(space, address, size)

    def _hold(self, key: Hashable, buffer: Buffer | None) -> None:
        if buffer is not None:
            self.buffers[key] = buffer
            self._references[buffer] = self._references.get(buffer, 0) + 1

    def _release(self, buffer: Buffer) -> None:
        (self.l1 if buffer.space is Space.L1 else self.dram).free(buffer.address)
