"""System descriptors: every figure about the chips that a program is planned for."""

from enum import IntFlag, StrEnum
from typing import NamedTuple

from ttmlir_py.errors import InputError


class Arch(StrEnum):
    WORMHOLE = "wormhole_b0"
    BLACKHOLE = "blackhole"


class Capability(IntFlag):
    """A chip with no capability is remote: the host reaches it through another chip."""

    HOST_MMIO = 1


DATA_TYPES = (
    *("f32", "f16", "bf16", "bfp_f8", "bfp_bf8", "bfp_f4", "bfp_bf4", "bfp_f2", "bfp_bf2"),
    *("u32", "u16", "u8", "si32"),
)
"""The element types that a descriptor can list, in the order of their codes in a `.ttsys`."""


class Dim2d(NamedTuple):
    """A size or a position, rows first."""

    y: int
    x: int

    def __str__(self) -> str:
        return f"{self.y}x{self.x}"


class Chip(NamedTuple):
    arch: Arch
    grid: Dim2d
    coord_translation_offsets: Dim2d
    l1_size: int
    num_dram_channels: int
    dram_channel_size: int
    noc_l1_address_align_bytes: int
    pcie_address_align_bytes: int
    noc_dram_address_align_bytes: int
    l1_unreserved_base: int
    erisc_l1_unreserved_base: int
    dram_unreserved_base: int
    dram_unreserved_end: int
    supported_data_types: tuple[str, ...]
    supported_tile_sizes: tuple[Dim2d, ...]
    dst_physical_size_tiles: int
    num_cbs: int
    num_compute_threads: int
    num_datamovement_threads: int
    dram_grid: Dim2d
    dram_bank_to_logical_worker_noc0: tuple[Dim2d, ...]
    dram_bank_to_logical_worker_noc1: tuple[Dim2d, ...]

    def __hash__(self) -> int:
        # Chips key the footprint cache, and those of one process seldom agree on these two.
        return self.l1_unreserved_base ^ hash(self.grid)

    @property
    def cores(self) -> int:
        return self.grid.y * self.grid.x

    @property
    def usable_l1(self) -> int:
        return self.l1_size - self.l1_unreserved_base

    @property
    def dram_bank_bytes(self) -> int:
        """Bytes that can be allocated in each of the `num_dram_channels` banks."""
        return self.dram_unreserved_end - self.dram_unreserved_base

    @property
    def dram_bytes(self) -> int:
        return self.num_dram_channels * self.dram_bank_bytes

    def dst_tiles(self, fp32: bool = False) -> int:
        """Tiles in the half of the destination register that a kernel works in."""
        return self.dst_physical_size_tiles // (4 if fp32 else 2)


class ChipCoord(NamedTuple):
    rack: int
    shelf: int
    y: int
    x: int


class Channel(NamedTuple):
    """One Ethernet link, with the core at each end."""

    chip0: int
    core0: Dim2d
    chip1: int
    core1: Dim2d


class Cpu(NamedTuple):
    role: str
    target_triple: str


class System(NamedTuple):
    cpus: tuple[Cpu, ...]
    chip_descs: tuple[Chip, ...]
    chip_desc_indices: tuple[int, ...]
    """For each chip, its entry in `chip_descs`."""
    capabilities: tuple[Capability, ...]
    coords: tuple[ChipCoord, ...]
    channels: tuple[Channel, ...]

    @property
    def chips(self) -> tuple[Chip, ...]:
        return tuple(self.chip_descs[index] for index in self.chip_desc_indices)

    @property
    def chip(self) -> Chip:
        """What one program can count on in every chip, however each was harvested."""
        first, *others = chips = dict.fromkeys(self.chips)
        if not others:
            return first
        return first._replace(
            grid=Dim2d(min(c.grid.y for c in chips), min(c.grid.x for c in chips)),
            l1_size=min(c.l1_size for c in chips),
            l1_unreserved_base=max(c.l1_unreserved_base for c in chips),
            num_dram_channels=min(c.num_dram_channels for c in chips),
            dram_unreserved_base=max(c.dram_unreserved_base for c in chips),
            dram_unreserved_end=min(c.dram_unreserved_end for c in chips),
        )


MOST_CHIPS = 1024
_ALIGNMENTS = [name for name in Chip._fields if name.endswith("align_bytes")]


def check_system(system: System) -> None:
    """Raises `InputError` unless the figures could describe real hardware."""
    count = len(system.chip_desc_indices)
    _check_range("the number of chips", count, 1, MOST_CHIPS)
    for index in system.chip_desc_indices:
        _check_range("an entry of chip_desc_indices", index, 0, len(system.chip_descs) - 1)
    if len(system.capabilities) != count:
        raise InputError(f"{count} chips have {len(system.capabilities)} chip_capabilities")
    for channel in system.channels:
        for chip in (channel.chip0, channel.chip1):
            _check_range("a chip in chip_channels", chip, 0, count - 1)
    if len({chip.arch for chip in system.chip_descs}) > 1:
        raise InputError("the chips of one system must have one architecture")
    for index, chip in enumerate(system.chip_descs):
        _check_chip(chip, f"chip_descs[{index}]")


def _check_chip(chip: Chip, name: str) -> None:
    for side in chip.grid:
        _check_range(f"a side of the grid of {name}", side, 1, 64)
    for field, (low, high) in {
        "l1_size": (1, 1 << 32),
        "l1_unreserved_base": (0, chip.l1_size - 1),
        "num_dram_channels": (1, 64),
        "dram_unreserved_end": (1, min(chip.dram_channel_size, (1 << 32) - 1)),
        "dram_unreserved_base": (0, chip.dram_unreserved_end - 1),
        "dst_physical_size_tiles": (4, 1024),
        **dict.fromkeys(_ALIGNMENTS, (1, 4096)),
    }.items():
        _check_range(f"{name}.{field}", getattr(chip, field), low, high)
    for field in _ALIGNMENTS:
        if (alignment := getattr(chip, field)).bit_count() != 1:
            raise InputError(f"{name}.{field} is {alignment}, which is not a power of two")
    if unknown := set(chip.supported_data_types).difference(DATA_TYPES):
        raise InputError(
            f"{name}.supported_data_types has '{min(unknown)}'; "
            f"it can list only {', '.join(DATA_TYPES)}"
        )


def _check_range(name: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} is {value}; it must be from {low} to {high}")
