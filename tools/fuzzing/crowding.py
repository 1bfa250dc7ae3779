"""A vendor device that also makes each call in the least free L1 that the planner allows it.

Programs seldom fill L1 that far by chance, so a footprint that is too low would go unnoticed.
"""

from typing import Any

from ttmlir_py.hardware.allocator import bank_bytes
from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.formats import round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.planning.depths import room_for_buffers
from ttmlir_py.runtime.device import Launch
from ttmlir_py.runtime.vendor.device import VendorDevice


def least_room(call: Call, chip: Chip) -> int:
    needs, alignment = footprint(call, chip), chip.noc_dram_address_align_bytes
    results = sum(bank_bytes(spec, chip) for spec in call.outputs if spec.space is Space.L1)
    launched = room_for_buffers(call, needs) + round_up(needs.l1_scratch, alignment) + results
    return round_up(max(launched, needs.l1_sought), alignment)


class CrowdedDevice(VendorDevice):
    """For the mock: each call is made twice, and the first result is dropped."""

    def bind(self, call: Call) -> Launch:
        launch, chip = super().bind(call), self.system.chip
        if not (call.outputs and footprint(call, chip).programs):
            return launch

        def crowded(*operands: Any) -> Any:
            fillers = self._fill_all_but(least_room(call, chip))
            # A cached program would keep the choices that were made for another L1.
            self._mesh.clear_program_cache()
            launch(*operands)
            fillers.clear()
            self._mesh.clear_program_cache()
            return launch(*operands)

        return crowded

    def _fill_all_but(self, room: int) -> list[Any]:
        """Nothing, if the call relies on a hole among the tensors."""
        ttnn = self._ttnn
        blocks = ttnn.get_memory_view(self._mesh, ttnn.BufferType.L1).block_table
        holes = {int(b["address"]): int(b["size"]) for b in blocks if b["allocated"] == "no"}
        holes[0] = holes.get(0, 0) - room
        if holes[0] < 0:
            return []
        form = (ttnn.uint8, ttnn.ROW_MAJOR_LAYOUT, self._mesh, ttnn.L1_MEMORY_CONFIG)
        sizes = [size for _, size in sorted(holes.items(), reverse=True) if size]
        return [ttnn.allocate_tensor_on_device(ttnn.Shape([1, size]), *form) for size in sizes]
