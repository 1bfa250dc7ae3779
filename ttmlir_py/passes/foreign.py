"""Makes a program that another compiler planned into one that our runtime can run and check."""

import warnings
from contextlib import suppress

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp

from ttmlir_py.dialects import ttcore, ttnn
from ttmlir_py.dialects.diagnostics import Note, location_text
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.windows import FlattenedOp
from ttmlir_py.dialects.types import is_tensor, spec_of
from ttmlir_py.hardware.calls import Refused, footprint
from ttmlir_py.hardware.formats import round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.passes.rewriting import functions
from ttmlir_py.passes.translate import call_of

_NO_WORK = (ttnn.LayoutOp, ttnn.DeallocateOp, ttnn.GetDeviceOp)
_L1_SMALL = "ttnn.l1_small_size"
_L1_SMALL_STEP = 4096


def adopt_foreign_ops(module: ModuleOp) -> None:
    if (system := ttcore.find_system(module)) is None:
        return
    ops = (op for function in functions(module) for op in function.body.ops)
    foreign = [op for op in ops if isinstance(op, TensorOp) and _is_foreign(op)]
    refusals = {op: reason for op in foreign if (reason := _refusal_of_shards(op, system.chip))}
    if (first := next(iter(refusals), None)) is not None:
        note = f"{len(refusals)} sharded op(s) run interleaved instead, such as '{first.name}'"
        warnings.warn(f"{location_text(first)}: {note}: {refusals[first]}", Note, stacklevel=1)
    _reserve_l1_small(module, [op for op in foreign if isinstance(op, FlattenedOp)], system.chip)
    # Users come first, since they may read the scales in a quantized result's type.
    for op in reversed(foreign):
        if isinstance(op, ttnn.ConvolutionOp):
            _free_activation(op)
        if op in refusals or isinstance(op, ttnn.RewrittenOp):
            from ttmlir_py.passes.replan import replan

            replan(op, system.chip)


def _is_foreign(op: TensorOp) -> bool:
    """Whether it is a placed call that our planner has not marked."""
    if ttcore.PLAN in op.attributes or isinstance(op, _NO_WORK):
        return False
    tensors = filter(is_tensor, (*op.operands, *op.results))
    return ttcore.is_compiled(op.name) and all(spec_of(value).memory for value in tensors)


def _refusal_of_shards(op: TensorOp, chip: Chip) -> str:
    """The vendor takes shards in more calls than those whose footprint is known."""
    call = call_of(op)
    if isinstance(op, ttnn.RewrittenOp) or not any(spec.sharding for spec in call.tensors):
        return ""
    try:
        footprint(call, chip)
    except Refused as refusal:
        return str(refusal)
    return ""


def _reserve_l1_small(module: ModuleOp, ops: list[FlattenedOp], chip: Chip) -> None:
    """Upstream's text does not say how much: its runtime always sets some aside."""
    needed = 0
    for call in set(map(call_of, ops)):
        with suppress(Refused):
            needed += round_up(footprint(call, chip).l1_small, chip.noc_dram_address_align_bytes)
    attributes = ttcore.device_module(module).attributes
    if needed and _L1_SMALL not in module.attributes | attributes:
        ttcore.set_discardable(attributes, _L1_SMALL, round_up(needed, _L1_SMALL_STEP))


def _free_activation(op: ttnn.ConvolutionOp) -> None:
    """Spells out what `deallocate_activation` does inside the call."""
    if not (op.conv2d_config or {}).get("deallocate_activation") or op.parent is None:
        return
    if not any(isinstance(use.operation, ttnn.DeallocateOp | ReturnOp) for use in op.input.uses):
        free = ttnn.DeallocateOp.make([op.input], {}, (), location=op.location)
        op.parent.insert_op_after(free, op)
