"""Reading and writing files, with failures as messages and no half-written output."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ttmlir_py.errors import InputError

StrPath = str | os.PathLike[str]
_CHUNK = 1 << 20


@contextmanager
def reported(path: StrPath, action: str) -> Iterator[None]:
    """Turns a failure of the operating system into an error about `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot {action}: {error.strerror or error}", os.fspath(path)) from None


def read_bytes(path: StrPath, limit: int) -> bytes:
    with reported(path, "read the file"), open(path, "rb") as stream:
        return read_all(stream, os.fspath(path), limit)


def read_all(stream: BinaryIO, name: str, limit: int) -> bytes:
    """Takes memory for what is there, not for the limit. A file too large is not read at all."""
    size = 0
    with suppress(io.UnsupportedOperation):  # a stream that is not a file's
        size = os.fstat(stream.fileno()).st_size
    data = io.BytesIO()
    while max(size, data.tell()) <= limit:
        if not data.write(stream.read(_CHUNK)):
            return data.getvalue()
    raise InputError(f"the file is larger than the limit of {limit:,} B", name)


def make_folder(path: StrPath) -> None:
    with reported(path, "make the folder"):
        os.makedirs(path, exist_ok=True)


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """A stream whose bytes replace the file only once all are written.

    The old file is unlinked, not changed, so a process that has it mapped is not disturbed.
    """
    with reported(path, "write the file"):
        # A device or a pipe is written in place. For a folder's name, `open` has the right error.
        if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
            with open(path, "wb") as stream:
                yield stream
            return
        target = os.path.realpath(path)
        draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.part")
        try:
            with open(draft, "xb") as stream:
                with suppress(OSError):  # There is no old file, or the file system has no modes.
                    os.chmod(draft, os.stat(target).st_mode & 0o777)
                yield stream
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
