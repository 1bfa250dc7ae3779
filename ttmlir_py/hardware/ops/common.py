"""Small facts and forms that the rules of several families share."""

from collections.abc import Collection, Iterable
from functools import cache
from math import isqrt

from ttmlir_py.hardware.calls import Refused, Target
from ttmlir_py.hardware.formats import DataType, round_up
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, L1, CoreRange, Layout, Space, TensorSpec


def refuse_unless(condition: object, message: str) -> None:
    if not condition:
        raise Refused(message)


@cache
def divisors(number: int) -> tuple[int, ...]:
    """Largest first."""
    low = [d for d in range(1, isqrt(number) + 1) if number % d == 0]
    return tuple(sorted({*low, *(number // d for d in low)}, reverse=True))


def largest_divisor(number: int, limit: int) -> int:
    return next((d for d in divisors(number) if d <= limit), 1)


def power_of_two_from(number: int) -> int:
    return 1 << (number - 1).bit_length()


def first_cores(count: int, width: int) -> tuple[CoreRange, ...]:
    """The first `count` cores, in row order, of a grid `width` wide."""
    rows, rest = divmod(count, width)
    whole, partial = CoreRange(0, 0, width - 1, rows - 1), CoreRange(0, rows, rest - 1, rows)
    return (whole,) * (rows > 0) + (partial,) * (rest > 0)


def compute_config(target: Target, **settings: bool) -> Config:
    return Config(
        "device_compute_kernel_config",
        math_fidelity=target.math_fidelity,
        math_approx_mode=False,
        fp32_dest_acc_en=target.fp32_dest_acc,
        **settings,
    )


def exact_activation(name: str) -> Config:
    """A fused activation, with the parameters that turn the vendor's approximation off."""
    params = {"gelu": (0.0,), "sigmoid": (4.0, 0.0)}.get(name)
    return Config("unary_with_param", op_type=name, **({"params": params} if params else {}))


def unsharded(spec: TensorSpec) -> TensorSpec:
    """`spec` interleaved: in L1 if it lies there, and else in DRAM."""
    return spec.with_memory(L1 if spec.space is Space.L1 else DRAM)


def interleaved_tiles(spec: TensorSpec) -> TensorSpec:
    return unsharded(spec).with_layout(Layout.TILE)


def check_tiles(specs: Iterable[TensorSpec | None], dtypes: Collection[DataType]) -> None:
    for spec in filter(None, specs):
        refuse_unless(spec.dtype in dtypes, f"the kernel takes no {spec.dtype}")
        refuse_unless(
            spec.is_tiled and spec.volume and spec.space is not Space.HOST,
            "the kernel takes tiles on the device",
        )


def check_interleaved_tiles(
    specs: Collection[TensorSpec | None], dtypes: Collection[DataType]
) -> None:
    check_tiles(specs, dtypes)
    for spec in filter(None, specs):
        refuse_unless(spec.sharding is None, "no footprint is known for a sharded operand")


def index_rows(spec: TensorSpec) -> TensorSpec:
    """How the vendor takes positions and page tables."""
    return TensorSpec(spec.shape, DataType.I32, Layout.ROW_MAJOR, DRAM)


def index_bytes(spec: TensorSpec | None, chip: Chip) -> int:
    """The buffer for one row of positions, or of a page table."""
    if spec is None:
        return 0
    refuse_unless(not spec.is_tiled and spec.dtype is DataType.I32, "indices must be si32 rows")
    return round_up(spec.page_bytes, chip.noc_dram_address_align_bytes)
