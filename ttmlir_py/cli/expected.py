"""`--verify-diagnostics`: errors against the `expected-error` comments of the input."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ttmlir_py.dialects.diagnostics import Diagnostic, Origin, Source

_COMMENT = re.compile(r"expected-error *(?:@(above|below|[-+]\d{1,6}) *)?\{\{(.*)\}\}")


class _Expected(NamedTuple):
    line: int
    text: str
    offset: int


def unmet_expectations(source: Source, errors: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The errors that no comment expects, and the comments that no error meets."""
    waiting = _expectations(source)
    failures: list[Diagnostic] = []
    for error in errors:
        line = error.position.line if error.position else None
        met = [e for e in waiting if e.line == line and e.text in error.message]
        waiting = [expected for expected in waiting if expected not in met]
        if not met:
            failures.append(error._replace(message=f"unexpected error: {error.message}"))
    for _, text, offset in waiting:
        origin = Origin(source=source, offset=offset)
        failures.append(Diagnostic(f'expected error "{text}" was not produced', origin))
    return failures


def _expectations(source: Source) -> list[_Expected]:
    comments = {source.position(m.start()).line: m for m in _COMMENT.finditer(source.text)}
    found: list[_Expected] = []
    for line, comment in comments.items():
        place = comment[1] or "0"
        step = {"above": -1, "below": 1}.get(place)
        line += int(place) if step is None else step
        while step is not None and line in comments:
            line += step
        found.append(_Expected(line, comment[2], comment.start()))
    return found
