"""The fit rule: a binary runs on any system of its architecture that has what it really needs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ttmlir_py.errors import DeviceError, InputError
from ttmlir_py.hardware.calls import Call, Refused
from ttmlir_py.hardware.memory import OutOfMemory
from ttmlir_py.hardware.params import Config, Params
from ttmlir_py.hardware.system import Chip, Dim2d, System
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.hardware.topology import find_mesh, mesh_of
from ttmlir_py.schemas.generated.system_desc import ChipDesc
from ttmlir_py.schemas.records import DEALLOCATE, LOAD_CACHED, Binary, Function, Instruction
from ttmlir_py.schemas.replay import Replay

_ALIGNMENTS = ("noc_l1_address_align_bytes", "noc_dram_address_align_bytes")
_BEARING_FIELDS = {
    Space.L1: ("l1_size", "l1_unreserved_base", "grid", *_ALIGNMENTS),
    Space.DRAM: ("num_dram_channels", "dram_unreserved_base", "dram_unreserved_end", *_ALIGNMENTS),
    None: ("grid", "dst_physical_size_tiles", "num_dram_channels", "l1_size", "l1_unreserved_base"),
}
"""The figures that can make a memory overflow, or else make the vendor's library refuse a call."""
_PLUMBING = (
    *(DEALLOCATE, LOAD_CACHED),
    *("to_layout", "typecast", "distribute_tensor", "aggregate_tensor"),
)
_FILE_NAMES = dict(zip(Chip._fields, ChipDesc.fields, strict=True))


class FitError(DeviceError):
    """A system that lacks something that the program needs."""


class Usage(NamedTuple):
    """What one function takes of one chip, in bytes."""

    peak_l1: int
    """On the fullest core: circular buffers and tensors, above the reserved base."""
    l1_available: int
    peak_dram: int
    """Over all banks, weights included."""
    dram_available: int
    device_ops: int
    """Calls that launch a program at every run."""
    host_ops: tuple[Instruction, ...]
    """Work that NumPy does at every run, because the device has no exact way to do it."""


def usage(binary: Binary, function: Function, system: System) -> Usage:
    """Raises `FitError` if the function overflows the system's memory."""
    chip = system.chip
    replay = Replay(binary, function, chip)
    try:
        launches = [launch for launch in replay if launch.function is function]
    except (OutOfMemory, Refused) as error:
        raise _overflow(error, replay.instruction, binary.system.chip, chip) from None
    return Usage(
        replay.memory.peak_l1,
        chip.usable_l1,
        replay.memory.peak_dram,
        chip.dram_bytes,
        sum(launch.footprint.programs > 0 and not launch.footprint.is_view for launch in launches),
        tuple(step for step in function.instructions if _computes_on_host(step.call)),
    )


def _computes_on_host(call: Call) -> bool:
    return bool(call.inputs) and call.on_host and call.op not in _PLUMBING


def check_fit(binary: Binary, system: System, l1_small_size: int | None = None) -> None:
    """Raises `FitError` with the field at fault, and its value in the binary and in `system`.

    `l1_small_size` is that of a device that is already open.
    """
    planned, actual = binary.system.chip, system.chip
    if actual.arch != planned.arch:
        raise FitError(f"the program does not fit: {_difference('arch', planned, actual)}")
    try:
        find_mesh(system, *mesh_of(binary.settings))
    except InputError as error:
        raise FitError(f"the program does not fit: {error.message}") from None
    if l1_small_size not in (None, binary.settings.get("l1_small_size", 0)):
        binary = binary._replace(settings=binary.settings.updated(l1_small_size=l1_small_size))
    elif actual == planned:
        return
    steps = {step.call: step for f in reversed(binary.functions) for step in f.instructions[::-1]}
    for step in reversed(steps.values()):
        _check_call(step, planned, actual)
    for function in binary.public_functions:
        usage(binary, function, system)


def _check_call(step: Instruction, planned: Chip, actual: Chip) -> None:
    grids = [*_named_grids(step.call.params)]
    for spec in step.call.tensors:
        if spec.space is Space.L1 and spec.sharding is not None:
            grids += [Dim2d(cores.y1 + 1, cores.x1 + 1) for cores in spec.sharding.cores]
        is_listed = spec.dtype in planned.supported_data_types and spec.space is not Space.HOST
        if is_listed and spec.dtype not in actual.supported_data_types:
            raise _misfit(step, f"it uses {spec.dtype}", ["supported_data_types"], planned, actual)
    for grid in grids:
        if grid.y > actual.grid.y or grid.x > actual.grid.x:
            raise _misfit(step, f"it needs a grid of {grid}", ["grid"], planned, actual)


def _named_grids(value: Any) -> Iterator[Dim2d]:
    """The least grid that holds each set of cores that an attribute names."""
    if isinstance(value, Config):
        if value.kind == "core_range":
            x, y = value["end_coord"]
            yield Dim2d(y + 1, x + 1)
        elif isinstance(grid := value.get("compute_with_storage_grid_size"), Config):
            yield Dim2d(grid["y"], grid["x"])
        elif grid is not None:
            yield Dim2d(*grid)
    if isinstance(value, Params | tuple):
        for item in value.values() if isinstance(value, Params) else value:
            yield from _named_grids(item)


def _overflow(
    error: OutOfMemory | Refused, step: Instruction | None, planned: Chip, actual: Chip
) -> FitError:
    bearing = _BEARING_FIELDS[error.space if isinstance(error, OutOfMemory) else None]
    fields = [name for name in bearing if getattr(planned, name) != getattr(actual, name)]
    return _misfit(step, str(error), fields, planned, actual)


def _misfit(
    step: Instruction | None, cause: str, fields: list[str], planned: Chip, actual: Chip
) -> FitError:
    subject, location = (f"ttnn.{step.call.op}", step.location) if step else ("an argument", "")
    differences = [_difference(name, planned, actual) for name in fields]
    return FitError("; ".join([f"{subject} does not fit: {cause}", *differences]), location)


def _difference(field: str, planned: Chip, actual: Chip) -> str:
    ours, theirs = getattr(planned, field), getattr(actual, field)
    return f"{_FILE_NAMES[field]} is {ours} in the binary and {theirs} on the device"
