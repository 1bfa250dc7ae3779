"""A vendor device that also makes each call in the least free L1 that the planner allows it.

Programs seldom fill L1 that far by chance, so a footprint that is too low would go unnoticed.
"""

from typing import Any

from ttmlir_py.hardware.allocator import bytes_in
from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.formats import round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.planning.depths import room_for_buffers
from ttmlir_py.runtime.device import Launch
from ttmlir_py.runtime.vendor.device import VendorDevice


def least_room(call: Call, chip: Chip) -> tuple[int, int]:
    """The bytes below all tensors, and those of a hole among them that the results take."""
    needs, alignment = footprint(call, chip), chip.noc_dram_address_align_bytes
    results = bytes_in(Space.L1, call.outputs, chip)
    # The planner counts on no hole where scratch makes the order of allocations unsure.
    hole = 0 if needs.l1_scratch else results
    below = room_for_buffers(call, needs) + round_up(needs.l1_scratch, alignment) + results - hole
    return round_up(max(below, needs.l1_sought), alignment), hole


class CrowdedDevice(VendorDevice):
    """For the mock: each call is made twice, and the first result is dropped."""

    def bind(self, call: Call) -> Launch:
        launch, chip = super().bind(call), self.system.chip
        if not (call.outputs and footprint(call, chip).programs):
            return launch

        def crowded(*operands: Any) -> Any:
            fillers = self._fill_all_but(*least_room(call, chip))
            # A cached program would keep the choices that were made for another L1.
            self._mesh.clear_program_cache()
            launch(*operands)
            fillers.clear()
            self._mesh.clear_program_cache()
            return launch(*operands)

        return crowded

    def _fill_all_but(self, room: int, hole: int) -> list[Any]:
        """Nothing, if L1 is as crowded already."""
        blocks = self._ttnn.get_memory_view(self._mesh, self._ttnn.BufferType.L1).block_table
        free = {int(b["address"]): int(b["size"]) for b in blocks if b["allocated"] == "no"}
        excess = free.pop(0, 0) - room - hole
        if excess <= 0:
            return []
        fillers = [self._take(size) for _, size in sorted(free.items(), reverse=True)]
        kept_open = self._take(hole) if hole else None
        fillers.append(self._take(excess))
        del kept_open
        return fillers

    def _take(self, size: int) -> Any:
        ttnn = self._ttnn
        form = (ttnn.uint8, ttnn.ROW_MAJOR_LAYOUT, self._mesh, ttnn.L1_MEMORY_CONFIG)
        return ttnn.allocate_tensor_on_device(ttnn.Shape([1, size]), *form)
