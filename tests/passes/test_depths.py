from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from ttmlir_py.hardware.allocator import Allocator
from ttmlir_py.hardware.calls import Call, Footprint
from ttmlir_py.hardware.memory import Buffer
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.planning.depths import depths_after

TOP = 1_000_000
CALL = Call("any", (), ())
SIZES = st.integers(1, 50)
CALLS = st.tuples(SIZES, st.lists(SIZES, max_size=3), st.integers(0, 3), st.integers(0, 5))


@settings(derandomize=True, max_examples=200)
@given(st.lists(CALLS, max_size=25))
def test_the_bound_holds_in_whatever_order_a_call_allocates(calls):
    """The replay takes scratch as one block; the device takes pieces, around the result."""
    replayed, real = Allocator(0, TOP, top_down=True), Allocator(0, TOP, top_down=True)
    memory = SimpleNamespace(l1=replayed, buffers={})
    addresses, depths = {}, {}
    for key, (size, pieces, position, victim) in enumerate(calls):
        before = set(memory.buffers.values())
        scratch = replayed.allocate(sum(pieces)) if pieces else None
        memory.buffers[key] = Buffer(Space.L1, replayed.allocate(size), size)
        if pieces:
            replayed.free(scratch)
        depths = depths_after(depths, before, memory, CALL, Footprint(l1_scratch=sum(pieces)))

        taken = list(map(real.allocate, pieces[:position]))
        addresses[key] = real.allocate(size)
        for address in [*taken, *map(real.allocate, pieces[position:])]:
            real.free(address)
        for live, buffer in memory.buffers.items():
            assert TOP - addresses[live] <= depths.get(buffer, TOP - buffer.address)

        if victim < len(memory.buffers):
            dead = list(memory.buffers)[victim]
            replayed.free(memory.buffers.pop(dead).address)
            real.free(addresses[dead])
