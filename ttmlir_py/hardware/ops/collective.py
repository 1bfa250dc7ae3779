"""Rules for calls between chips. Their semaphores lie in L1-small."""

from collections.abc import Iterable

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.costs import RereadingRule, Traffic
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.common import check_interleaved_tiles, interleaved_tiles, refuse_unless
from ttmlir_py.hardware.ops.movement import MovementRule
from ttmlir_py.hardware.ops.slicing import sliced
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.system import Arch, Chip
from ttmlir_py.hardware.tensors import DRAM, HOST, Layout, Shape, TensorSpec

REDUCED_TYPES = (DataType.BF16, DataType.F32, DataType.BFP8)
IN_TWO_CALLS = "scatter, gather"
"""An all-reduce made as the vendor makes it, but with its semaphores out of the tensors' L1."""

_PACKET_BYTES = 4352
_CORES_PER_LINK = 10


def cuts_no_tile(shape: Shape, dim: int) -> bool:
    """Whether tensors of this shape can be joined along `dim` tile by tile."""
    return dim % len(shape) < len(shape) - 2 or shape[dim] % TILE == 0


@rule("distribute_tensor", "aggregate_tensor")
class OnHost(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        x = request.input(0)
        layout = Layout.TILE if x.dtype.is_block_float else Layout.ROW_MAJOR
        whole = TensorSpec(x.shape, x.dtype, layout, HOST)
        yield request._replace(inputs=(whole,), outputs=(whole.with_shape(request.output.shape),))

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        raise Refused("its operand and its result must be on the host")


@rule("mesh_partition")
class Partition(MovementRule):
    """A slice that starts elsewhere on each chip."""

    def is_sound(self, call: Call) -> bool:
        result = call.output
        is_whole = result.rank > 1 and cuts_no_tile(result.shape, call.params["dim"])
        return is_whole or not result.is_tiled

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        refuse_unless(self.is_sound(call), "its parts must be whole tiles")
        dim, shape = call.params["dim"], call.output.shape
        second = with_entry([0] * len(shape), dim, shape[dim])
        return sliced(run, call.input(0), call.output, second, is_strided=False)


class FabricRule(RereadingRule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        x, result = map(interleaved_tiles, request.tensors)
        yield request._replace(inputs=(x,), outputs=(result,))
        if x.memory != DRAM:
            yield request._replace(inputs=(x.with_memory(DRAM),), outputs=(result,))

    def traffic(self, call: Call, chip: Chip) -> Traffic:
        """All but a chip's own part crosses its links; for an all-reduce, at most all, twice."""
        given = call.input(0).nbytes
        crossing = abs(call.output.nbytes - given) or 2 * given
        directions = 2 if call.params["topology"] == "ring" else 1
        return Traffic(link_bytes=crossing // (directions * (call.params["num_links"] or 1)))


def _needs(call: Call, chip: Chip, cb_bytes: int, semaphores: int, strategy: str) -> Footprint:
    return Footprint(
        cb_bytes,
        cores=min(_CORES_PER_LINK * (call.params["num_links"] or 1), chip.cores),
        strategy=strategy,
        l1_small=semaphores * chip.noc_dram_address_align_bytes,
    )


def _tiles_per_packet(x: TensorSpec) -> int:
    return max(_PACKET_BYTES // x.page_bytes, 1)


@rule("all_gather")
class AllGather(FabricRule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        x = call.input(0)
        check_interleaved_tiles(call.tensors, DataType)
        is_direct = cuts_no_tile(x.shape, call.params["all_gather_dim"])
        refuse_unless(is_direct, "no footprint is known for joining parts of tiles")
        packets = 3 * (4 if chip.arch is Arch.BLACKHOLE else 3)
        cb_bytes = packets * _tiles_per_packet(x) * x.page_bytes
        return _needs(call, chip, cb_bytes, 2, call.params["topology"] or "")


@rule("reduce_scatter", "all_reduce")
class Reduce(FabricRule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        x, params = call.input(0), call.params
        check_interleaved_tiles(call.tensors, REDUCED_TYPES)
        refuse_unless(params["reduce_type"] == "sum", "the vendor's collectives only sum")
        is_direct = x.rank > 1 and cuts_no_tile(call.output.shape, params.get("scatter_dim", -1))
        refuse_unless(is_direct, "no footprint is known for scattering parts of tiles")
        is_ring = params["topology"] == "ring"
        buffers, depth = (5, 2) if is_ring else (4, 3)
        cb_bytes = buffers * depth * min(4 * _tiles_per_packet(x), 8) * x.page_bytes
        # A line reduces in both directions at once, each in a buffer of its own.
        scratch = x.nbytes * (1 if is_ring else 2)
        if call.op == "reduce_scatter":
            needs = _needs(call, chip, cb_bytes, 4, params["topology"] or "")
            return needs._replace(dram_scratch=scratch)
        needs = _needs(call, chip, cb_bytes, 6, IN_TWO_CALLS)
        return needs._replace(dram_scratch=scratch + x.nbytes // 2, programs=2)
