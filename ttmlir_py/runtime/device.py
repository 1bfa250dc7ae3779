"""What the executor needs from a device.

A tensor on the host is a NumPy array, whatever its layout, or a `PerChip` of them if it differs
between chips. The executor runs host ops itself.
A tensor on a device is a `Buffer` that only that device can read, and it spans all the chips that
the device has open.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from ttmlir_py.errors import DeviceError, Error, InputError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.system import System
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.topology import Mesh
from ttmlir_py.numerics.meshes import Arrays

Buffer = Any
Launch = Callable[..., Any]
"""Takes one value for each of a call's inputs: a buffer, an array if that input is on the host, or
None if it is absent. Returns the result, or a sequence if there are several; what an in-place op
returns is ignored."""


class Device(Protocol):
    system: System
    mesh: Mesh
    l1_small_size: int
    dry_run: bool
    """Tensors are allocated and calls are checked, but no data is read, made or moved."""
    has_values: bool
    """Whether results mean anything: not in a dry run, nor on the vendor's mock."""
    may_end_process: bool
    """Whether a launch may fail by ending the process, as the vendor's simulator does."""

    def upload(self, array: Arrays, spec: TensorSpec) -> Buffer:
        """A tensor on the device, rounded to its type as the vendor's host rounds.

        The array has the spec's shape, any strides, and any type that holds its values. The device
        never writes to it, and keeps it only if it is frozen. A dry run does not read it.
        """
        ...

    def download(self, buffer: Buffer, spec: TensorSpec) -> Arrays:
        """The tensor's values, in its stored or its compute type. Later calls leave them alone."""
        ...

    def bind(self, call: Call) -> Launch:
        """Does once all the work that the call's launches can share.

        The call has a tensor on the device, and is not a constant or a transfer to or from it.
        Between launches it may keep only what it makes of operands on the host.
        """
        ...

    def free(self, buffer: Buffer) -> None:
        """Drops one tensor, once for each result or upload. Memory goes with its last view.

        After `close` it does nothing.
        """
        ...

    def close(self) -> None: ...


class _Reported(DeviceError):
    """A failure that already names the work that failed."""


@contextmanager
def reporting(work: str, location: str = "") -> Iterator[None]:
    """Turns any failure of a device into one error that names the work."""
    try:
        yield
    except (_Reported, InputError):
        raise
    except Exception as error:
        cause = error.message if isinstance(error, Error) else str(error) or type(error).__name__
        raise _Reported(f"{work} failed: {cause}", location) from error
