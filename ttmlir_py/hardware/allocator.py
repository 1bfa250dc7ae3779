"""The vendor's bank allocator. All banks of a memory move in lockstep, so one stands for all."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ttmlir_py.hardware.formats import TILE, ceil_div, round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Space, TensorSpec


@lru_cache(maxsize=1 << 14)
def bank_bytes(spec: TensorSpec, chip: Chip) -> int:
    """What a tensor takes in each bank, with tile padding and alignment; 0 on the host."""
    if spec.space is Space.DRAM:
        banks, alignment = chip.num_dram_channels, chip.noc_dram_address_align_bytes
    elif spec.space is Space.L1:
        banks, alignment = chip.cores, chip.noc_l1_address_align_bytes
    else:
        return 0
    if (shard := spec.sharding) is None:
        pages, page_bytes = ceil_div(spec.pages, banks), spec.page_bytes
    elif spec.is_tiled:
        pages = ceil_div(shard.rows, TILE) * ceil_div(shard.columns, TILE)
        page_bytes = spec.page_bytes
    else:
        pages, page_bytes = shard.rows, shard.columns * spec.dtype.element_bytes
    # Buffers start on DRAM's alignment in L1 too, so that they can be copied between the two.
    return round_up(pages * round_up(page_bytes, alignment), chip.noc_dram_address_align_bytes)


def bytes_in(space: Space, specs: Iterable[TensorSpec | None], chip: Chip) -> int:
    """What those of the tensors that lie in `space` take in each of its banks."""
    return sum(bank_bytes(spec, chip) for spec in specs if spec and spec.space is space)


def alignment_for(specs: Iterable[TensorSpec], chip: Chip) -> int:
    """Of a buffer that these tensors are read into or written from."""
    if any(spec.space is Space.DRAM for spec in specs):
        return chip.noc_dram_address_align_bytes
    return chip.noc_l1_address_align_bytes


class Block(NamedTuple):
    address: int
    size: int


class Allocator:
    """First fit in `[base, end)`: from the bottom in DRAM, from the top in L1."""

    def __init__(self, base: int, end: int, top_down: bool) -> None:
        self.base = base
        self.end = end
        self.used = 0
        self._top_down = top_down
        self._holes = [Block(base, end - base)]
        self._sizes: dict[int, int] = {}

    def copy(self) -> "Allocator":
        copy = Allocator(self.base, self.end, self._top_down)
        copy.used, copy._holes, copy._sizes = self.used, self._holes.copy(), self._sizes.copy()
        return copy

    def allocate(self, size: int) -> int | None:
        """The address of `size` bytes, or None if no hole is large enough."""
        indices = range(len(self._holes))
        for index in reversed(indices) if self._top_down else indices:
            start, room = self._holes[index]
            if room < size:
                continue
            address = start + room - size if self._top_down else start
            rest = Block(start if self._top_down else start + size, room - size)
            self._holes[index : index + 1] = [rest] if rest.size else []
            self._sizes[address] = size
            self.used += size
            return address
        return None

    def free(self, address: int) -> None:
        size = self._sizes.pop(address)
        self.used -= size
        holes = self._holes
        first = last = bisect_left(holes, (address, 0))
        start, stop = address, address + size
        if last < len(holes) and holes[last].address == stop:
            stop += holes[last].size
            last += 1
        if first and holes[first - 1].address + holes[first - 1].size == start:
            first -= 1
            start = holes[first].address
        holes[first:last] = [Block(start, stop - start)]

    @property
    def lowest_address(self) -> int:
        """Where the first buffer starts, or `end` if there is none."""
        if not self._holes or self._holes[0].address != self.base:
            return self.base
        return self.base + self._holes[0].size

    @property
    def largest_hole(self) -> int:
        return max((hole.size for hole in self._holes), default=0)

    def blocks(self) -> list[Block]:
        """The buffers, by address."""
        return [Block(*item) for item in sorted(self._sizes.items())]
