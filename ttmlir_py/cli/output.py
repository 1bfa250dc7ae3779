"""Where a command's product goes: a file, or with `-` standard output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from ttmlir_py.files import atomic_write

STANDARD_STREAM = "-"


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    with atomic_write(path) as stream:
        yield stream
