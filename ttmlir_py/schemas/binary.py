"""The `.ttnn` file: a flatbuffer, its checksum, and a segment of constants.

    size-prefixed flatbuffer | CRC-32 of it | zeros to 64 B | constant, zeros to 64 B | ...

Every byte is covered by a check: the program's when it is loaded, and each constant's when that
constant is first used. Constants are mapped, not read, so loading takes no time in their size.
"""

import mmap
import os
import struct
import zlib
from functools import cached_property
from typing import Any, BinaryIO

from ttmlir_py.errors import InputError
from ttmlir_py.files import StrPath, read_all, reported
from ttmlir_py.hardware.formats import round_up
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.schemas import flat
from ttmlir_py.schemas.generated import program as schema
from ttmlir_py.schemas.pools import Packer, unpack
from ttmlir_py.schemas.records import Binary
from ttmlir_py.schemas.validation import check_binary, require

FORMAT_VERSION = 1
ALIGNMENT = 64
LARGEST_PIPED = 1 << 32


def _padding(size: int) -> bytes:
    return bytes(-size % ALIGNMENT)


def _seal(flatbuffer: bytes) -> bytes:
    """What lies between the flatbuffer and the first constant."""
    return zlib.crc32(flatbuffer).to_bytes(4, "little") + _padding(len(flatbuffer) + 4)


def write_binary(binary: Binary, stream: BinaryIO) -> None:
    """Writes in one pass, with no copy of the constants, so `stream` may be a pipe."""
    packer = Packer()
    program = packer.program(binary)
    offset = 0
    for entry, constant in zip(program["constants"], packer.constants, strict=True):
        size = memoryview(data := constant.data).nbytes
        entry.update(
            offset=offset, size=size, checksum=zlib.crc32(_padding(size), zlib.crc32(data))
        )
        offset += round_up(size, ALIGNMENT)
    program["format_version"] = FORMAT_VERSION
    try:
        flatbuffer = flat.encode(schema.Program, schema.IDENTIFIER, program)
    except struct.error as error:
        raise InputError(f"the program has a number too large for a binary: {error}") from None
    stream.write(flatbuffer + _seal(flatbuffer))
    for entry, constant in zip(program["constants"], packer.constants, strict=True):
        stream.write(constant.data)
        stream.write(_padding(entry["size"]))


class MappedDense(Dense):
    """A constant in a mapped file, which is checked when it is first read."""

    def __init__(self, spec: TensorSpec, entry: dict[str, Any], segment: memoryview, path: str):
        start, size = entry["offset"], entry["size"]
        super().__init__(spec, segment[start : start + size])
        self._padded = segment[start : start + round_up(size, ALIGNMENT)]
        self._checksum = entry["checksum"]
        self._path = path

    @cached_property
    def data(self) -> bytes | memoryview:  # pyright: ignore[reportIncompatibleMethodOverride]
        if zlib.crc32(self._padded) != self._checksum:
            raise _damaged(f"a constant of {self.spec} does not match its checksum", self._path)
        return self._data


def map_file(path: StrPath) -> mmap.mmap | bytes:
    with reported(path, "read the file"), open(path, "rb") as stream:
        if os.fstat(stream.fileno()).st_size == 0:  # empty, or a pipe: neither can be mapped
            return b"" if stream.seekable() else read_all(stream, os.fspath(path), LARGEST_PIPED)
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def decode_binary(data: mmap.mmap | bytes, path: str, check_constants: bool = False) -> Binary:
    """The program in `data`, whose constants keep `data` alive. `path` is for messages."""
    if data[flat.IDENTIFIER] != schema.IDENTIFIER:
        raise InputError("the file is not a .ttnn binary, or its header is damaged", path)
    size = flat.encoded_size(data[:4])
    if size > len(data):
        raise _damaged(f"it has {len(data):,} B, but its program alone takes {size:,}", path)
    flatbuffer = data[:size]
    seal = _seal(flatbuffer)
    if data[size : size + len(seal)] != seal:
        raise _damaged("the program does not match its checksum", path)
    segment = memoryview(data)[size + len(seal) :]

    def constant(spec: TensorSpec, entry: dict[str, Any]) -> Dense:
        sizes = (spec.dtype.element_bytes, spec.volume * spec.dtype.element_bytes)
        require(entry["size"] in sizes, f"a constant of {spec} has {entry['size']:,} B")
        require(entry["offset"] + entry["size"] <= len(segment), "a constant lies outside the file")
        dense = MappedDense(spec, entry, segment, path)
        if check_constants:
            _ = dense.data
        return dense

    try:
        program = flat.decode(schema.Program, flatbuffer)
        if program["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"the binary has format version {program['format_version']}, and this release of "
                f"ttmlir-py reads version {FORMAT_VERSION}"
            )
        expected = sum(round_up(entry["size"], ALIGNMENT) for entry in program["constants"])
        if len(segment) != expected:
            raise _damaged(f"it has {len(segment):,} B of constants, not {expected:,}", path)
        binary = unpack(program, constant)
        check_binary(binary)
        return binary
    except (ValueError, LookupError, TypeError) as error:
        raise _damaged(f"its records are inconsistent ({error})", path) from None
    except InputError as error:
        raise InputError(error.message, path) from None


def _damaged(cause: str, path: str) -> InputError:
    return InputError(f"the binary is damaged: {cause}", path)
