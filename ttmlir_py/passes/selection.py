"""Which ops an override names."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from xdsl.ir import Operation

from ttmlir_py.dialects.diagnostics import origin_of
from ttmlir_py.dialects.types import dtype_of, is_tensor
from ttmlir_py.errors import InputError
from ttmlir_py.hardware.params import Params
from ttmlir_py.spelling import suggestion


def _names(op: Operation) -> list[str]:
    """The name in its location, its kind, each `file:line` it came from, and its results' types."""
    origin = origin_of(op)
    lines = (f"{position.file}:{position.line}" for position in origin.positions)
    dtypes = (str(dtype_of(result)) for result in op.results if is_tensor(result))
    return [origin.name, op.name.partition(".")[2], *lines, *dtypes]


def _is_selected(op: Operation, pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in _names(op))


def selected(table: Params, op: Operation) -> Any:
    """The value of the first of the table's shell patterns that names `op`, or None."""
    return next((value for pattern, value in table.items() if _is_selected(op, pattern)), None)


def require_matches(option: str, table: Params, ops: Iterable[Operation]) -> None:
    """An override that names nothing is most likely misspelt, and must not pass silently."""
    ops = list(ops) if table else []
    for pattern in table:
        if not any(_is_selected(op, pattern) for op in ops):
            hint = suggestion(pattern, {name for op in ops for name in _names(op)[:2] if name})
            raise InputError(
                f"option '{option}': no op is named '{pattern}'"
                + (hint or "; if it was fused into another, add enable-fusing-pass=false")
            )
