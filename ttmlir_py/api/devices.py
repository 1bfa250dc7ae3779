"""The two kinds of device, each imported only when it is opened."""

from contextlib import closing
from typing import TYPE_CHECKING, Literal, get_args

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.system import System

if TYPE_CHECKING:
    from ttmlir_py.runtime.device import Device

Backend = Literal["model", "ttnn"]
BACKENDS: tuple[Backend, ...] = get_args(Backend)


def check_backend(backend: Backend) -> Backend:
    if backend not in BACKENDS:
        raise InputError(f"the backend must be {' or '.join(BACKENDS)}, not {backend!r}")
    return backend


def check_device(device: object) -> None:
    """Users of PyTorch expect to name a device here."""
    if device is not None and not hasattr(device, "upload"):
        raise InputError(
            f"device must be another program's .device, not {type(device).__name__}; "
            "system and backend choose where a program runs"
        )


def open_device(
    backend: Backend,
    system: System,
    settings: Params,
    *,
    dry_run: bool = False,
    op_timeout: float | None = None,
    eth_dispatch: bool = True,
) -> "Device":
    """A model of `system`, or the attached device with the dispatch that gives its grid."""
    if check_backend(backend) == "model":
        from ttmlir_py.runtime.model import ModelDevice

        return ModelDevice(system, settings, dry_run=dry_run)
    from ttmlir_py.runtime.vendor.device import VendorDevice

    return VendorDevice(
        system, settings, dry_run=dry_run, op_timeout=op_timeout, eth_dispatch=eth_dispatch
    )


def attached_system(eth_dispatch: bool = True) -> System:
    """What the card, simulator or mock that the vendor's library selects says of itself."""
    from ttmlir_py.runtime.vendor.device import VendorDevice

    with closing(VendorDevice(eth_dispatch=eth_dispatch)) as device:
        return device.system
