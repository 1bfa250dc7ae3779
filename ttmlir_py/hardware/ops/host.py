"""Work that no device call can do."""

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, rule
from ttmlir_py.hardware.system import Chip


@rule("on_host")
class OnHost(Rule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        raise Refused("its tensors must all be on the host")
