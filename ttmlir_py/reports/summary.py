"""Systems, memory figures and tensors in a few readable lines."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from ttmlir_py.hardware.calls import rule_for
from ttmlir_py.hardware.presets import PRESET_NAMES, preset
from ttmlir_py.hardware.system import Chip, System
from ttmlir_py.hardware.tensors import Space, TensorSpec
from ttmlir_py.hardware.topology import ONE_CHIP, gateways, links, mesh_text
from ttmlir_py.spelling import printable

if TYPE_CHECKING:
    from ttmlir_py.numerics.dtypes import Array
    from ttmlir_py.runtime.device import Device
    from ttmlir_py.schemas.fit import Usage
    from ttmlir_py.schemas.records import Function, Port

_MOST_HOST_OPS = 5
_POSITION = re.compile(r":\d+:\d+")


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} GiB"


def time_line(nanoseconds: list[int]) -> str:
    first, *later = nanoseconds
    best = f" at first, then {time_text(min(later) / 1e9)} at best" if later else ""
    return f"  time       {time_text(first / 1e9)}{best}"


def time_text(seconds: float) -> str:
    if seconds >= 0.999:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 999e-6 else f"{seconds * 1e6:.3g} us"


def system_name(system: System) -> str:
    """The preset's name if it is one."""
    count = len(system.chips)
    described = f"{f'{count} x ' if count > 1 else ''}{system.chip.arch} {system.chip.grid}"
    return next((name for name in PRESET_NAMES if preset(name) == system), described)


def without_folders(location: str) -> str:
    """`model.mlir:3:8 (fc1)` for `/home/me/model.mlir:3:8 (fc1)`."""
    position = _POSITION.search(location)
    return location[location.rfind("/", 0, position.start()) + 1 :] if position else location


def heading(file: str, function: str, device: "Device") -> str:
    mesh = "" if device.mesh == ONE_CHIP else f" as a {mesh_text(device.mesh)} mesh"
    kind = getattr(device, "kind", "model")
    return printable(f"{file}: @{function} on {system_name(device.system)}{mesh} ({kind})")


def system_lines(system: System) -> list[str]:
    """The figures of each kind of chip, then how each chip is reached and linked."""
    lines = [system_name(system)]
    figures = [_chip_text(chip) for chip in system.chips]
    for text in dict.fromkeys(figures):
        numbers = [number for number, each in enumerate(figures) if each == text]
        lines.append(f"  {_numbers_text(numbers)}: {text}")
    if len(system.chips) == 1:
        return lines
    lines.append(f"  {'chip':<6}{'host link':<17}Ethernet neighbours (channels)")
    nearest = gateways(system)
    for number, neighbours in links(system).items():
        gateway = nearest.get(number)
        route = {None: "none", number: "PCIe"}.get(gateway, f"through chip {gateway}")
        cabled = ", ".join(f"{other} ({count})" for other, count in sorted(neighbours.items()))
        lines.append(f"  {number:<6}{route:<17}{cabled or 'none'}")
    return lines


def _numbers_text(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"chip {numbers[0]}"
    is_run = numbers[-1] - numbers[0] + 1 == len(numbers)
    return f"chips {numbers[0]}-{numbers[-1]}" if is_run else f"chips {str(numbers)[1:-1]}"


def _chip_text(chip: Chip) -> str:
    banks = chip.num_dram_channels
    return (
        f"{chip.arch}\n"
        f"    grid  {chip.grid} (rows x columns), {chip.cores} cores\n"
        f"    L1    {chip.usable_l1:,} B usable of {chip.l1_size:,} B on each core\n"
        f"    DRAM  {banks} banks of {chip.dram_bank_bytes:,} B, "
        f"{size_text(banks * chip.dram_bank_bytes)} in all"
    )


def usage_lines(usage: "Usage") -> list[str]:
    lines = [
        f"  peak L1    {usage.peak_l1:,} B of {usage.l1_available:,} B on a core",
        f"  peak DRAM  {size_text(usage.peak_dram)} of {size_text(usage.dram_available)}",
        f"  ops        {usage.device_ops} on the device, {len(usage.host_ops)} on the host",
    ]
    places = {step.call.op: step.location for step in reversed(usage.host_ops)}
    for op, count in Counter(step.call.op for step in usage.host_ops).most_common(_MOST_HOST_OPS):
        place = printable(places[op]) or "an unknown place"
        others = f", and {count - 1} more" if count > 1 else ""
        lines.append(f"  host op    {op} at {place}{others}")
    return lines


def exchange_lines(function: "Function") -> list[str]:
    """The ops of each run that send data between chips."""
    from ttmlir_py.hardware.ops.collective import FabricRule

    ops = Counter(step.call.op for step in function.instructions)
    counts = [f"{n} {op}" for op, n in ops.most_common() if isinstance(rule_for(op), FabricRule)]
    return [f"  exchanges  {', '.join(counts)}"] if counts else []


def form_text(spec: TensorSpec) -> str:
    """Where a tensor lies and how, without its shape and type."""
    place = "on the host" if spec.space in (Space.HOST, None) else f"in {spec.space.name}"
    text = f"{'tiles' if spec.is_tiled else 'rows'} {place}"
    if (shards := spec.sharding) is None:
        return text
    return f"{text}, {shards.scheme.replace('_', ' ')} on {shards.core_count} cores"


def port_text(port: "Port") -> str:
    return str(port.spec.with_dtype(port.declared))


def values_text(array: "Array") -> str:
    import numpy as np

    if array.size == 0:
        return "empty"
    if array.dtype.kind in "biu":
        return f"min {int(array.min())}, max {int(array.max())}"
    with np.errstate(all="ignore"):
        values = array if array.dtype.itemsize >= 4 else array.astype(np.float32)
        mean = values.mean(dtype=np.float64)
        text = f"min {values.min():.4g}, max {values.max():.4g}, mean {mean:.4g}"
    if not np.isfinite(mean) and (count := array.size - np.count_nonzero(np.isfinite(values))):
        text += f", {count:,} not finite"
    return text
