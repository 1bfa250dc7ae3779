import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttmlir_py.hardware.allocator import Allocator, bank_bytes
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.memory import DeviceMemory, OutOfMemory
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import DRAM, L1, Layout, TensorSpec

CHIP = preset("p150").chip


def tiled(*shape, memory=L1):
    return TensorSpec(shape, DataType.BF16, Layout.TILE, memory)


def test_addresses_are_those_of_the_vendors_mock():
    """Recorded on a P150 opened with 1,024 B of L1-small."""
    memory = DeviceMemory(CHIP, l1_small_size=1024)
    specs = [tiled(1, 24), tiled(1500, 2000), tiled(1, 100)]
    specs += [tiled(1500, 1000).with_layout(Layout.ROW_MAJOR), tiled(500, 1, memory=DRAM)]
    specs += [tiled(33, 24, memory=DRAM).with_layout(Layout.ROW_MAJOR), tiled(1, memory=DRAM)]
    for key, spec in enumerate(specs):
        memory.allocate(key, spec)
    addresses = [1569792, 1514496, 1512448, 1484416, 1048704, 1052800, 1053120]
    assert list(map(memory.address, range(len(specs)))) == addresses


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(-8, 40).filter(bool), max_size=60), st.booleans())
def test_first_fit_against_a_map_of_bytes(actions, top_down):
    """A positive action allocates that much, and a negative one frees."""
    allocator, used, live = Allocator(10, 210, top_down), set(), []
    for action in actions:
        if action < 0 and live:
            address, size = live.pop(action % len(live))
            allocator.free(address)
            used -= set(range(address, address + size))
        elif action > 0:
            free = [a for a in range(10, 211 - action) if used.isdisjoint(range(a, a + action))]
            address = allocator.allocate(action)
            assert address == (max if top_down else min)(free, default=None)
            if address is not None:
                live.append((address, action))
                used |= set(range(address, address + action))
        assert allocator.lowest_address == min(used, default=210)


def test_a_view_keeps_its_buffer_alive():
    memory = DeviceMemory(CHIP)
    memory.allocate("source", tiled(64, 64))
    view = Call("reshape", (tiled(64, 64),), (tiled(1, 64, 64),), Params(shape=(1, 64, 64)))
    memory.launch(view, ["source"], ["view"])
    memory.free("source")
    assert memory.l1.used == bank_bytes(tiled(64, 64), CHIP)
    memory.free("view")
    assert memory.l1.used == 0


def test_a_hole_is_no_room_for_a_call_that_chooses_by_the_free_l1():
    """The result would fit in the hole, but the vendor looks only below the tensors."""
    x = tiled(32 * 220 * CHIP.cores - 1, 32)
    memory = DeviceMemory(CHIP)
    memory.allocate("hole", tiled(32 * 300 * CHIP.cores, 32))
    memory.allocate("x", x)
    memory.free("hole")
    memory.copy().launch(Call("exp", (x,), (x,)), ["x"], ["result"])
    untilize = Call("to_layout", (x,), (x.with_layout(Layout.ROW_MAJOR),))
    with pytest.raises(OutOfMemory, match="below the tensors in L1"):
        memory.launch(untilize, ["x"], ["result"])


def test_circular_buffers_clash_with_a_tensor_low_in_l1():
    memory = DeviceMemory(CHIP)
    memory.allocate("filler", tiled(32 * 712, 32 * CHIP.cores))
    memory.allocate("low", tiled(32, 32))
    memory.free("filler")
    with pytest.raises(OutOfMemory, match="clash with the tensors in L1"):
        memory.launch(Call("exp", (tiled(32, 32),), (tiled(32, 32),)), ["low"], ["result"])
    assert "result" not in memory.buffers
