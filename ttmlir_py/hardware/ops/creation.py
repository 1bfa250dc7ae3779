"""Creating calls. All but `rand` fill their tensor on the host and upload it."""

from collections.abc import Iterable

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import HOST, Layout


@rule("full", "zeros", "ones", "empty", "arange")
class Upload(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        yield request.with_layout(Layout.TILE)
        yield request.with_layout(Layout.ROW_MAJOR)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        dtype = call.output.dtype
        if dtype.is_block_float and not call.output.is_tiled:
            raise Refused(f"{dtype} exists only as tiles")
        if call.op == "arange" and (dtype.is_block_float or dtype.bits == 8):
            raise Refused(f"arange cannot count in {dtype}")
        return Footprint(strategy="upload", programs=0)


@rule("constant")
class Constant(Upload):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        """On the host, where it can be packed for whatever uses it."""
        yield request._replace(outputs=(request.output.with_memory(HOST),)).with_layout(
            Layout.ROW_MAJOR
        )


@rule("rand")
class Rand(Rule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        result = call.output
        if not result.is_tiled or not result.dtype.is_float or result.dtype.is_block_float:
            raise Refused("rand makes tiles of bf16 or f32")
        return Footprint(2 * result.dtype.tile_bytes, min(result.pages, chip.cores), "tiles")
