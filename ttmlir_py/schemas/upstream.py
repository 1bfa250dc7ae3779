"""Binaries written by upstream tt-mlir, which are run through the TTNN text that they embed."""

import mmap

from ttmlir_py.errors import InputError
from ttmlir_py.schemas import flat

_MODULE_MARK = b".system_desc<"


def is_upstream_binary(data: mmap.mmap | bytes) -> bool:
    return data[flat.IDENTIFIER] == b"TTNN"


def embedded_mlir(data: mmap.mmap | bytes, path: str) -> bytes:
    """The text of the module.

    Upstream's schema changes with every op, and has moved this string between tables. So it is
    found by what stays: a flatbuffer string that has both a system descriptor and TTNN layouts.
    """
    if len(data) != (size := flat.encoded_size(data[:4])):
        raise InputError(f"the binary is damaged: it has {len(data):,} B, not {size:,}", path)
    end = 0
    while (mark := data.find(_MODULE_MARK, end)) >= 0 and (end := data.find(b"\0", mark)) >= 0:
        # A string follows its length, whose last zero byte is at most four bytes before the text.
        zero = data.rfind(b"\0", 0, mark)
        for start in range(max(zero + 1, 4), zero + 6):
            is_string = int.from_bytes(data[start - 4 : start], "little") == end - start
            if is_string and data.find(b"#ttnn.", start, end) >= 0:
                return data[start:end]
    raise InputError("this binary of upstream tt-mlir embeds no TTNN text, or is damaged", path)
