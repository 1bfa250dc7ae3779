"""An estimate of each call's time on the device, from compute, DRAM, the NoC and dispatch.

Nothing here was measured on silicon: docs/cost-model.md says where each figure comes from.
"""

from functools import lru_cache
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.formats import TILE, ceil_div
from ttmlir_py.hardware.system import Arch, Chip
from ttmlir_py.hardware.tensors import Space, TensorSpec


class Speeds(NamedTuple):
    """Published rates, which a system descriptor does not carry."""

    clock_hertz: float
    dram_bank_bytes_per_second: float
    noc_link_bytes_per_cycle: int


SPEEDS = {
    Arch.WORMHOLE: Speeds(1.0e9, 288e9 / 12, 32),
    Arch.BLACKHOLE: Speeds(1.35e9, 512e9 / 8, 64),
}
PRODUCT_CYCLES = {"lofi": 16, "hifi2": 32, "hifi3": 48, "hifi4": 64}
"""Cycles of one 32x32x32 product, by math fidelity."""

_CYCLES_PER_TILE = 100
"""For one tile through an op that is not a product."""
_HOST_BYTES_PER_SECOND = 2e9
_HOST_CALL_SECONDS = 100e-6


class Fit(NamedTuple):
    """The free parameters, as `tools/fit_costs.py` prints them."""

    dispatch_seconds: float = 8e-6
    product_overhead_cycles: float = 8.0
    dram_efficiency: float = 0.8
    exposed: float = 0.3
    """The share of the shorter phases that does not overlap with the longest."""


FIT = Fit()


class Estimate(NamedTuple):
    seconds: float
    bound: str
    """The largest part: `compute`, `dram`, `noc`, `dispatch` or `host`; `free` for a view."""
    dram_bytes: int = 0
    noc_bytes: int = 0
    """Bytes to and from L1 that is not the core's own."""


class Work(NamedTuple):
    """What a call asks of the chip."""

    cores: int
    programs: int = 1
    tile_products: int = 0
    fidelity: str = "hifi4"
    tiles: int = 0
    """Tiles through the vector unit or the data movers, for an op that is not a product."""
    dram_bytes: int = 0
    noc_bytes: int = 0


def time_of(work: Work, chip: Chip, fit: Fit = FIT) -> Estimate:
    speeds = SPEEDS[chip.arch]
    product_cycles = PRODUCT_CYCLES[work.fidelity] + fit.product_overhead_cycles
    cycles = work.tile_products * product_cycles + work.tiles * _CYCLES_PER_TILE
    core_hertz = work.cores * speeds.clock_hertz
    dram_rate = chip.num_dram_channels * speeds.dram_bank_bytes_per_second * fit.dram_efficiency
    phases = {
        "compute": cycles / core_hertz,
        "dram": work.dram_bytes / dram_rate,
        "noc": (work.dram_bytes + work.noc_bytes) / (core_hertz * speeds.noc_link_bytes_per_cycle),
    }
    longest = max(phases.values())
    busy = longest + fit.exposed * (sum(phases.values()) - longest)
    phases["dispatch"] = work.programs * fit.dispatch_seconds
    bound = max(phases, key=phases.__getitem__)
    return Estimate(busy + phases["dispatch"], bound, work.dram_bytes, work.noc_bytes)


@lru_cache(maxsize=1 << 16)
def estimate(call: Call, chip: Chip) -> Estimate:
    """Raises `Refused` for a call that the vendor's library rejects."""
    tensors = call.tensors
    if any(spec.space is Space.HOST for spec in tensors):
        moved = sum(spec.nbytes for spec in tensors)
        seconds = _HOST_CALL_SECONDS + moved / _HOST_BYTES_PER_SECOND
        return Estimate(seconds, "host", _bytes_in(Space.DRAM, tensors))
    needs = footprint(call, chip)
    if needs.is_view or not needs.programs:
        return Estimate(0.0, "free")
    if not call.outputs:
        # An in-place op touches no more of its first operand than it is given to write.
        tensors = [*tensors[1:], *(spec.with_memory(tensors[0].memory) for spec in tensors[1:2])]
    largest = max((spec.volume for spec in tensors), default=0)
    config = call.params.get("compute_config") or {}
    work = Work(
        cores=needs.cores or chip.cores,
        programs=needs.programs,
        tile_products=needs.tile_products,
        fidelity=config.get("math_fidelity") or "hifi2",
        tiles=0 if needs.tile_products else ceil_div(largest, TILE * TILE) * needs.programs,
        dram_bytes=_bytes_in(Space.DRAM, tensors) + 2 * needs.dram_scratch,
        noc_bytes=_remote_l1_bytes(tensors),
    )
    return time_of(work, chip)


def _bytes_in(space: Space, tensors: list[TensorSpec]) -> int:
    return sum(spec.nbytes for spec in tensors if spec.space is space)


def _remote_l1_bytes(tensors: list[TensorSpec]) -> int:
    """Tensors that are sharded alike are worked on in place; all others cross the NoC."""
    local = tensors[-1].sharding if tensors else None

    def is_local(spec: TensorSpec) -> bool:
        own = spec.sharding
        if own is None or local is None:
            return own is not None
        return (own.scheme, own.cores) == (local.scheme, local.cores)

    return _bytes_in(Space.L1, [spec for spec in tensors if not is_local(spec)])
