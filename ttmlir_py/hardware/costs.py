"""An estimate of each call's time, from compute, DRAM, the NoC, Ethernet and dispatch.

Nothing here was measured on silicon: docs/cost-model.md says where each figure comes from.
"""

from functools import lru_cache
from itertools import chain, repeat
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, Rule, footprint, rule_for
from ttmlir_py.hardware.formats import TILE, ceil_div
from ttmlir_py.hardware.system import Arch, Chip
from ttmlir_py.hardware.tensors import DRAM, Space, TensorSpec


class Speeds(NamedTuple):
    """Published rates, which a system descriptor does not carry."""

    clock_hertz: float
    dram_bank_bytes_per_second: float
    noc_link_bytes_per_cycle: int
    ethernet_link_bytes_per_second: float
    """In each direction."""


SPEEDS = {
    Arch.WORMHOLE: Speeds(1.0e9, 288e9 / 12, 32, 100e9 / 8),
    Arch.BLACKHOLE: Speeds(1.35e9, 512e9 / 8, 64, 400e9 / 8),
}
PRODUCT_CYCLES = {"lofi": 16, "hifi2": 32, "hifi3": 48, "hifi4": 64}
"""Cycles of one 32x32x32 product, by math fidelity."""

_DRAM_EFFICIENCY = 250 / 288
"""The share of the peak that published decode matmuls reach."""
_CYCLES_PER_TILE = 100
"""For one tile through an op that is not a product."""
_HOST_BYTES_PER_SECOND = 2e9
_HOST_CALL_SECONDS = 100e-6


class Fit(NamedTuple):
    """The free parameters, as `tools/fit_costs.py` prints them."""

    dispatch_seconds: float = 6.35e-6
    product_overhead_cycles: float = 2.72
    product_write_cost: float = 5.04
    """What a byte of a product's result costs in DRAM, in bytes read: it leaves in bursts."""
    noc_efficiency: float = 0.605
    exposed: float = 0.372
    """The share of the shorter phases that does not overlap with the longest."""


FIT = Fit()


class Estimate(NamedTuple):
    seconds: float
    bound: str
    """The largest part: `compute`, `dram`, `noc`, `ethernet`, `dispatch`, `host`; or `free`."""
    dram_bytes: int = 0
    noc_bytes: int = 0
    """Bytes to and from L1 that is not the core's own."""


class Traffic(NamedTuple):
    reads: tuple[float, ...] = ()
    """How many times each of the first operands is read; the others are read once."""
    core_bytes: int = 0
    """Bytes that reach the busiest core, by multicast too."""
    link_bytes: int = 0
    """Bytes through the busiest Ethernet link, in one direction."""


class RereadingRule(Rule):
    """The rule of an op that works in blocks, and so moves more than its operands once."""

    def traffic(self, call: Call, chip: Chip) -> Traffic:
        raise NotImplementedError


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
    core_bytes: int = 0
    burst_bytes: int = 0
    """Those of `dram_bytes` that are a product's result."""
    link_bytes: int = 0


def time_of(work: Work, chip: Chip, fit: Fit = FIT) -> Estimate:
    speeds = SPEEDS[chip.arch]
    product_cycles = PRODUCT_CYCLES[work.fidelity] + fit.product_overhead_cycles
    cycles = work.tile_products * product_cycles + work.tiles * _CYCLES_PER_TILE
    core_hertz = work.cores * speeds.clock_hertz
    dram_rate = chip.num_dram_channels * speeds.dram_bank_bytes_per_second * _DRAM_EFFICIENCY
    burst_bytes = work.burst_bytes * (fit.product_write_cost - 1)
    noc_rate = speeds.clock_hertz * speeds.noc_link_bytes_per_cycle * fit.noc_efficiency
    core_bytes = max(work.core_bytes, (work.dram_bytes + work.noc_bytes) / work.cores)
    phases = {
        "compute": cycles / core_hertz,
        "dram": (work.dram_bytes + burst_bytes) / dram_rate,
        "noc": core_bytes / noc_rate,
        "ethernet": work.link_bytes / speeds.ethernet_link_bytes_per_second,
    }
    longest = max(phases.values())
    busy = longest + fit.exposed * (sum(phases.values()) - longest)
    phases["dispatch"] = work.programs * fit.dispatch_seconds
    bound = max(phases, key=phases.__getitem__)
    return Estimate(busy + phases["dispatch"], bound, work.dram_bytes, work.noc_bytes)


@lru_cache(maxsize=1 << 16)
def estimate(call: Call, chip: Chip) -> Estimate:
    """Raises `Refused` for a call that the vendor's library rejects."""
    tensors, needs = call.tensors, footprint(call, chip)
    if any(spec.space is Space.HOST for spec in tensors) and not needs.dram_retained:
        seconds = _HOST_CALL_SECONDS + sum(spec.nbytes for spec in tensors) / _HOST_BYTES_PER_SECOND
        return Estimate(seconds, "host", sum(s.nbytes for s in tensors if s.space is Space.DRAM))
    if needs.is_view or not needs.programs:
        return Estimate(0.0, "free")
    return time_of(work_of(call, chip), chip)


def work_of(call: Call, chip: Chip) -> Work:
    needs, rule = footprint(call, chip), rule_for(call.op)
    # Weights that a call takes from the host are uploaded once, and read from DRAM.
    tensors = [s.with_memory(DRAM) if s.space is Space.HOST else s for s in call.tensors]
    traffic = rule.traffic(call, chip) if isinstance(rule, RereadingRule) else Traffic()
    if not call.outputs and len(tensors) > 1:
        # An in-place op touches no more of its first operand than it is given to write.
        tensors[0] = tensors[1].with_memory(tensors[0].memory)
    last = tensors[-1]
    # With temporaries, the vendor converts the whole operand first.
    if (picked := rule.PICKS_FROM) is not None and needs.programs == 1:
        source = tensors[picked]
        tensors[picked] = min(source, source.with_shape(last.shape), key=lambda spec: spec.nbytes)
    moved: dict[Space | None, int] = {Space.DRAM: 2 * needs.dram_scratch, Space.L1: 0}
    for spec, reads in zip(tensors, chain(traffic.reads, repeat(1)), strict=False):
        if not _is_local(spec, last):
            moved[spec.space] += int(spec.nbytes * reads)
    largest = max(
        spec.pages if spec.is_tiled else ceil_div(spec.volume, TILE**2) for spec in tensors
    )
    return Work(
        cores=needs.cores or chip.cores,
        programs=needs.programs,
        tile_products=needs.tile_products,
        fidelity=(call.params.get("compute_config") or {}).get("math_fidelity") or "hifi2",
        tiles=0 if needs.tile_products else largest * needs.programs,
        dram_bytes=moved[Space.DRAM],
        noc_bytes=moved[Space.L1],
        core_bytes=traffic.core_bytes,
        link_bytes=traffic.link_bytes,
        burst_bytes=last.nbytes if needs.tile_products and last.space is Space.DRAM else 0,
    )


def _is_local(spec: TensorSpec, result: TensorSpec) -> bool:
    """A shard is worked on where it lies, unless the result is sharded in another way."""
    own, other = spec.sharding, result.sharding
    if own is None or spec.space is not Space.L1:
        return False
    return other is None or (own.scheme, own.cores) == (other.scheme, other.cores)
