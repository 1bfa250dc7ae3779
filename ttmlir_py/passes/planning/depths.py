"""How far down L1 a tensor can lie, where the replay cannot know its address.

A call with scratch in L1 allocates and frees it in an order of its own, so its result may land in
another hole than the replay says, and so may all that is allocated while that result lives. First
fit still gives a bound: a buffer goes below all the others only if every hole is too small for it.
"""

from collections.abc import Collection, Mapping

from ttmlir_py.hardware.calls import Call, Footprint
from ttmlir_py.hardware.memory import Buffer, DeviceMemory, OutOfMemory
from ttmlir_py.hardware.tensors import Space

Depths = Mapping[Buffer, int]
"""For each buffer whose address is unsure, the most bytes from the top of L1 to its start."""

_ROOM_TO_SPILL = 16_384
"""Circular buffers enough to copy a tensor out again."""
_GAPS = 1024
"""A footprint adds up the buffers, but those that hold rows leave gaps so as to start aligned."""


def room_for_buffers(call: Call, needs: Footprint) -> int:
    """What the planner keeps free below all tensors while the call runs."""
    gaps = _GAPS * any(not spec.is_tiled for spec in call.tensors)
    fills_l1 = any(spec.space is Space.L1 for spec in call.outputs)
    return max(needs.cb_bytes + gaps, _ROOM_TO_SPILL * fills_l1)


def depths_after(
    depths: Depths, before: Collection[Buffer], memory: DeviceMemory, call: Call, needs: Footprint
) -> Depths:
    """For the launch that `memory` has just replayed. Raises if it might not fit on the device."""
    made = [buffer for buffer in memory.buffers.values() if buffer not in before]
    depths = {buffer: depth for buffer, depth in depths.items() if buffer in before}
    if needs.is_view:
        return depths
    room = room_for_buffers(call, needs)
    if not (depths or (made and needs.l1_scratch)):
        _require_room(memory, room + needs.l1_scratch, memory.l1.lowest_address)
        return depths
    top = memory.l1.end
    deepest = max((depths.get(buffer, top - buffer.address) for buffer in before), default=0)
    sizes = [needs.l1_scratch, *(buffer.size for buffer in made)]
    with_holes = sum(buffer.size + max(sizes) for buffer in before)
    depth = min(deepest, with_holes) + sum(sizes)
    _require_room(memory, needs.l1_sought, top - deepest)
    _require_room(memory, room, top - max(deepest, depth))
    return depths | dict.fromkeys(made, depth)


def _require_room(memory: DeviceMemory, size: int, below: int) -> None:
    if memory.l1.base + size > below:
        raise OutOfMemory("circular buffers might clash with the tensors in L1", Space.L1)
