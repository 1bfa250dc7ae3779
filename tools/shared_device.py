"""One open vendor device for many programs, since a process can hold only one."""

from functools import cached_property

from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.system import System
from ttmlir_py.runtime.vendor.device import VendorDevice
from ttmlir_py.schemas.records import Binary


class SharedDevice:
    """Its devices check each result's shape, type, layout and memory against the plan."""

    def __init__(self) -> None:
        self._device: VendorDevice | None = None
        self._key: tuple[Params, bool, type] | None = None

    @cached_property
    def system(self) -> System:
        self.close()
        with VendorDevice() as device:
            return device.system

    def for_binary(
        self, binary: Binary, dry_run: bool = False, cls: type[VendorDevice] = VendorDevice
    ) -> VendorDevice:
        # Only closing the device gives back the L1-small that earlier programs took.
        key = binary.settings, dry_run, cls
        if self._device is None or key != self._key or binary.settings.get("l1_small_size"):
            self.close()
            self._key = key
            self._device = cls(binary.system, binary.settings, dry_run=dry_run, check_results=True)
        return self._device

    def close(self) -> None:
        device, self._device = self._device, None
        if device is not None:
            device.close()
