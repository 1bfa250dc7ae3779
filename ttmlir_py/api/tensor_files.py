"""Arguments from `.npz` and `.safetensors` files. Nothing is unpickled."""

import os
import re
from collections.abc import Collection
from math import prod
from typing import IO

import numpy as np

from ttmlir_py.errors import InputError
from ttmlir_py.files import StrPath, reported
from ttmlir_py.numerics.dtypes import BFLOAT16, Array, as_numbers
from ttmlir_py.schemas.records import Function, Port

_HEADER_BYTES = 1 << 16
_WIDEST_ELEMENT = 16


def argument_names(function: Function) -> list[str]:
    """As the source names them, and otherwise `arg0`, `arg1` and so on."""
    return [port.name or f"arg{index}" for index, port in enumerate(function.inputs)]


def read_arguments(path: StrPath, function: Function) -> list[Array]:
    """The function's arguments in order, as the file holds them."""
    path = os.fspath(path)
    kind = ".safetensors" if path.endswith(".safetensors") else ".npz"
    try:
        with reported(path, "read the file"):
            arrays = (_read_npz if kind == ".npz" else _read_safetensors)(path, function)
        for index, (array, port) in enumerate(zip(arrays, function.inputs, strict=True)):
            if as_numbers(array, f"argument {index}").shape != port.spec.shape:
                raise InputError(
                    f"argument {index} of @{function.name} must have shape {port.spec.shape}, "
                    f"but has shape {array.shape}"
                )
        return arrays
    except InputError as error:
        raise InputError(error.message, path) from None
    except Exception as error:  # zipfile, zlib and NumPy's header parser share no narrower class
        raise InputError(f"not a valid {kind} file: {error}", path) from None


def _read_safetensors(path: str, function: Function) -> list[Array]:
    from safetensors import safe_open

    with safe_open(path, framework="numpy") as file:
        names, held = argument_names(function), set(file.keys())
        if missing := [name for name in names if name not in held]:
            raise InputError(f"no tensor is named {_some(missing)}; the file has {_some(held)}")
        return [file.get_tensor(name) for name in names]


def _read_npz(path: str, function: Function) -> list[Array]:
    from zipfile import ZipFile

    def read(archive: ZipFile, member: str, port: Port) -> Array:
        most = _HEADER_BYTES + _WIDEST_ELEMENT * port.spec.volume
        with archive.open(member) as stream:
            if archive.getinfo(member).file_size > most or _declared_bytes(stream) > most:
                shape = port.spec.shape
                raise InputError(f"{member} is too large for an argument of shape {shape}")
            stream.seek(0)
            array = np.lib.format.read_array(stream, allow_pickle=False)
            if stream.read(1):  # Reaching the end is also what checks the member's CRC.
                raise InputError(f"{member} has more bytes than its header describes")
        # NumPy saves bfloat16 as opaque pairs of bytes.
        return array.view(BFLOAT16) if array.dtype == np.dtype("V2") else array

    with ZipFile(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        keys = _in_argument_order(list(members), function)
        return [read(archive, members[k], p) for k, p in zip(keys, function.inputs, strict=True)]


def _declared_bytes(stream: IO[bytes]) -> int:
    """What an .npy header says that it holds: NumPy allocates that much before it reads."""
    npy = np.lib.format
    is_first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)
    return prod(shape) * dtype.itemsize


def _in_argument_order(keys: list[str], function: Function) -> list[str]:
    """By name if the keys name every argument, by number if they count up, else as stored."""
    names = argument_names(function)
    if len(set(names)) == len(names) and set(names) <= set(keys):
        return names
    if len(keys) != len(names):
        raise InputError(
            f"@{function.name} takes {len(names)} arguments, but the file has {len(keys)} arrays"
        )
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", key) for key in keys]
    if all(numbered) and len({match[1] for match in numbered if match}) == 1:
        return [match[0] for match in sorted(filter(None, numbered), key=lambda m: int(m[2]))]
    return keys


def _some(names: Collection[str]) -> str:
    shown = ", ".join(map(repr, sorted(names)[:5])) or "none"
    return f"{shown} and {len(names) - 5} more" if len(names) > 5 else shown
