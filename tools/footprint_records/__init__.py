"""Turns the vendor's recorded calls into `Call`s. Each family of ops has a module here."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import (
    DRAM,
    HOST,
    L1,
    CoreRange,
    Layout,
    Memory,
    Scheme,
    Sharding,
    Space,
    TensorSpec,
)
from ttmlir_py.registry import Registry

_MEMORIES = {"dram": DRAM, "l1": L1, "host": HOST}


def dtype_from(name: str) -> DataType:
    return DataType[name.upper()]


def memory_from(memory: str | Mapping[str, Any]) -> Memory:
    if isinstance(memory, str):
        return _MEMORIES[memory]
    x, y = memory["grid"]
    cores = (CoreRange(0, 0, x - 1, y - 1),)
    return Memory(Space.L1, Sharding(Scheme[memory["sharded"].upper()], cores, *memory["shard"]))


def spec_from(tensor: Mapping[str, Any]) -> TensorSpec:
    dtype, layout = dtype_from(tensor["dtype"]), Layout(tensor["layout"])
    return TensorSpec(tuple(tensor["shape"]), dtype, layout, memory_from(tensor["memory"]))


@cache
def _chip(system: str) -> Chip:
    return preset(system).chip


class Record(NamedTuple):
    """What was asked of the vendor's library. Its answer is kept from the predictions."""

    op: str
    chip: Chip
    l1_small_size: int
    inputs: tuple[TensorSpec, ...]
    kwargs: Mapping[str, Any]

    @staticmethod
    def from_row(row: Mapping[str, Any]) -> "Record":
        inputs = tuple(map(spec_from, row["inputs"]))
        return Record(row["op"], _chip(row["system"]), row["l1_small_size"], inputs, row["kwargs"])

    def like(self, spec: TensorSpec) -> TensorSpec:
        """`spec` with the `dtype` and `memory_config` that the call names, if it does."""
        if dtype := self.kwargs.get("dtype") or self.kwargs.get("output_dtype"):
            spec = spec.with_dtype(dtype_from(dtype))
        if memory := self.kwargs.get("memory_config"):
            spec = spec.with_memory(memory_from(memory))
        return spec


CONVERTERS = Registry[str, Callable[[Record], Call | Sequence[Call]]](__name__)
calls_for = CONVERTERS.register
"""Decorator: gives the call, or the calls in order, that records of these ops stand for."""
