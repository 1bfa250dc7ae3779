"""Arguments that a function changes: it returns their new values, and a call writes them back."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ttmlir_py.api.tensor_files import argument_names
from ttmlir_py.errors import InputError
from ttmlir_py.frontends.torch_tensors import UPDATED, is_torch, to_torch
from ttmlir_py.runtime.resident import DeviceTensor
from ttmlir_py.schemas.records import Function


def updates_of(function: Function) -> dict[int, int]:
    """The index of the argument that each such result belongs to."""
    arguments = {UPDATED + port.name: index for index, port in enumerate(function.inputs)}
    results = enumerate(function.outputs)
    return {index: arguments[port.name] for index, port in results if port.name in arguments}


def check_updatable(function: Function, values: Sequence[Any], written: Collection[int]) -> None:
    """`values` are arrays and `DeviceTensor`s; `written` has the indices of those that change."""
    if not written:
        return
    names = argument_names(function)
    if len(values) != len(names):
        raise InputError(f"@{function.name} takes {len(names)} argument(s), but got {len(values)}")
    for index in written:
        value = values[index]
        is_array = isinstance(value, np.ndarray)
        if not (value.flags.writeable if is_array else isinstance(value, DeviceTensor)):
            raise InputError(f"argument {names[index]} is changed in place, so must be writable")
        for other, rival in enumerate(values):
            overlaps = is_array and isinstance(rival, np.ndarray) and np.shares_memory(value, rival)
            if other != index and (overlaps or rival is value):
                raise InputError(
                    f"argument {names[index]} is changed in place, "
                    f"so must not share memory with {names[other]}"
                )


def write_back(argument: Any, new: Any) -> None:
    if isinstance(argument, DeviceTensor):
        argument.assign(new)
    elif is_torch(argument):
        argument.detach().copy_(to_torch(new))
    else:
        argument[...] = new
