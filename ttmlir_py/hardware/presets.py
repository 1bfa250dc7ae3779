"""Descriptors of Tenstorrent's products, as ttnn 0.81.1 reports them under worker dispatch."""

from collections.abc import Iterable
from functools import cache

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.system import (
    DATA_TYPES,
    Arch,
    Capability,
    Channel,
    Chip,
    ChipCoord,
    Cpu,
    Dim2d,
    System,
)

HOST_CPU = Cpu("host", "x86_64-pc-linux")


def _pairs(text: str) -> list[tuple[int, int]]:
    return [(int(a), int(b)) for a, b in (pair.split(",") for pair in text.split())]


def _dims(text: str) -> tuple[Dim2d, ...]:
    return tuple(Dim2d(y, x) for y, x in _pairs(text))


def _with_banks(chip: Chip, noc0: str, noc1: str = "") -> Chip:
    """`chip` with one DRAM bank for each `y,x`, the worker that is nearest to that bank."""
    workers = _dims(noc0)
    return chip._replace(
        num_dram_channels=len(workers),
        dram_grid=Dim2d(1, len(workers)),
        dram_bank_to_logical_worker_noc0=workers,
        dram_bank_to_logical_worker_noc1=_dims(noc1) or workers,
    )


_WORMHOLE = Chip(
    arch=Arch.WORMHOLE,
    grid=Dim2d(8, 8),
    coord_translation_offsets=Dim2d(18, 18),
    l1_size=1_499_136,
    num_dram_channels=12,
    dram_channel_size=1 << 30,
    noc_l1_address_align_bytes=16,
    pcie_address_align_bytes=32,
    noc_dram_address_align_bytes=32,
    l1_unreserved_base=105_824,
    erisc_l1_unreserved_base=88_896,
    dram_unreserved_base=1_048_640,
    dram_unreserved_end=1 << 30,
    supported_data_types=DATA_TYPES,
    supported_tile_sizes=_dims("4,16 16,16 32,16 4,32 16,32 32,32"),
    dst_physical_size_tiles=16,
    num_cbs=32,
    num_compute_threads=1,
    num_datamovement_threads=2,
    dram_grid=Dim2d(1, 12),
    dram_bank_to_logical_worker_noc0=(),
    dram_bank_to_logical_worker_noc1=(),
)
_BLACKHOLE = _WORMHOLE._replace(
    arch=Arch.BLACKHOLE,
    grid=Dim2d(10, 11),
    coord_translation_offsets=Dim2d(2, 1),
    l1_size=1_572_864,
    num_dram_channels=8,
    dram_channel_size=4_278_190_080,
    pcie_address_align_bytes=64,
    noc_dram_address_align_bytes=64,
    l1_unreserved_base=111_744,
    dram_unreserved_base=1_048_704,
    dram_unreserved_end=4_278_190_080,
    num_cbs=64,
    dram_grid=Dim2d(1, 8),
)
TYPICAL_CHIPS = {chip.arch: chip for chip in (_WORMHOLE, _BLACKHOLE)}
"""The figures that stand in where a source of descriptors gives none."""

_N150 = _with_banks(_WORMHOLE, "7,3 0,0 4,0 5,0 0,4 7,7 1,4 6,4 3,6 2,4 4,4 5,4")
# Ethernet dispatch frees an eighth row, but a program for seven runs under either kind.
_TWO_ROWS_HARVESTED = _WORMHOLE._replace(grid=Dim2d(7, 8))
_N300 = _with_banks(_TWO_ROWS_HARVESTED, "6,3 0,2 3,0 4,0 2,6 6,7 0,4 5,4 2,5 1,4 3,4 4,4")
_T3K = _with_banks(_TWO_ROWS_HARVESTED, "6,3 0,0 4,0 5,0 0,4 3,7 1,4 6,4 3,6 2,4 4,4 5,4")
_GALAXY = _with_banks(
    _WORMHOLE._replace(grid=Dim2d(9, 8)), "8,3 0,0 4,0 5,0 0,4 8,7 1,4 7,4 6,4 2,4 4,4 5,4"
)
_P100 = _with_banks(_BLACKHOLE, "9,0 0,0 7,0 9,6 1,6 6,6 4,6", "0,0 8,0 2,0 0,6 8,6 2,6 5,6")
_P150 = _with_banks(
    _BLACKHOLE, "9,0 0,0 7,0 3,0 9,6 1,6 6,6 4,6", "0,0 8,0 2,0 5,0 0,6 8,6 2,6 5,6"
)
_P300 = _with_banks(
    _BLACKHOLE, "9,0 0,0 7,0 3,0 9,7 1,7 6,7 4,7", "0,0 8,0 2,0 5,0 0,7 8,7 2,7 5,7"
)


def _cables(cores: str, chips: Iterable[tuple[int, int]]) -> list[Channel]:
    """Between each pair of `chips`, a channel for each pair of Ethernet `cores`."""
    return [
        Channel(chip0, Dim2d(core0, 0), chip1, Dim2d(core1, 0))
        for chip0, chip1 in chips
        for core0, core1 in _pairs(cores)
    ]


def _system(
    chip: Chip, count: int = 1, *cables: list[Channel], remote: int = 0, places: str = ""
) -> System:
    """`count` equal chips, of which the last `remote` have no PCIe link of their own."""
    return System(
        cpus=(HOST_CPU,),
        chip_descs=(chip,),
        chip_desc_indices=(0,) * count,
        capabilities=(Capability.HOST_MMIO,) * (count - remote) + (Capability(0),) * remote,
        coords=tuple(ChipCoord(0, 0, y, x) for y, x in _pairs(places or "0,0")),
        channels=tuple(sorted(channel for group in cables for channel in group)),
    )


def _t3k() -> System:
    return _system(
        _T3K,
        8,
        _cables("8,0 9,1", _pairs("0,4 1,5 2,6 3,7")),
        _cables("6,6 7,7", _pairs("0,2 4,5 6,7")),
        _cables("14,14 15,15", _pairs("0,1 2,3")),
        _cables("0,0 1,1", _pairs("1,3")),
        remote=4,
        places="0,1 1,1 0,2 1,2 0,0 1,0 0,3 1,3",
    )


def _galaxy() -> System:
    return _system(
        _GALAXY,
        32,
        _cables("8,4 9,5 10,6 11,7", ((c, c + 4) for c in range(32) if c % 16 < 12)),
        _cables("12,0 13,1 14,2 15,3", ((c, c + 16) for c in range(16))),
        _cables("8,8 9,9 10,10 11,11", _pairs("12,13 14,15 28,29 30,31")),
        _cables("12,12 13,13 14,14 15,15", ((c, c + 2) for c in range(16, 32) if c % 4 < 2)),
    )


def _blackhole_galaxy() -> System:
    return _system(
        _P300._replace(grid=Dim2d(10, 12)),
        32,
        _cables("4,2 5,3", ((c, c + 1) for c in range(32) if c % 4 < 3)),
        _cables("6,0 7,1", ((c, c + 4) for c in range(32) if c % 8 < 4)),
        _cables("0,0 1,1", _pairs("0,8 1,9 2,26 10,18 16,24 17,25")),
        _cables("2,2 3,3", _pairs("0,24 4,28 8,16 12,20")),
        _cables("4,4 5,5", _pairs("3,27 7,31 11,19 15,23")),
        _cables("6,6 7,7", ((c, c + 8) for c in range(32) if c % 16 // 4 == 1)),
        _cables("8,8 9,9", _pairs("2,10 3,11 6,30 7,31 14,22 15,23 18,26 19,27")),
    )


_PRESETS = {
    "n150": lambda: _system(_N150),
    "n300": lambda: _system(_N300, 2, _cables("8,0 9,1", [(0, 1)]), remote=1, places="0,0 0,1"),
    "t3k": _t3k,
    "galaxy": _galaxy,
    "p100": lambda: _system(_P100),
    "p150": lambda: _system(_P150),
    "p300": lambda: _system(_P300, 2, _cables("2,9 3,8", [(0, 1)])),
    "blackhole-galaxy": _blackhole_galaxy,
}
PRESET_NAMES = tuple(_PRESETS)
"""Each architecture's products, from the smallest to the largest."""
DEFAULT_PRESET = "n150"


@cache
def preset(name: str) -> System:
    if name not in _PRESETS:
        raise InputError(f"no system is named '{name}'; the presets are {', '.join(_PRESETS)}")
    return _PRESETS[name]()


def presets_of(arch: Arch) -> list[str]:
    """From the smallest to the largest."""
    return [name for name in PRESET_NAMES if preset(name).chips[0].arch is arch]
