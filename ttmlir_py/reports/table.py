"""A profile as the table that `ttrt perf` prints."""

from collections.abc import Iterator, Mapping, Sequence

from ttmlir_py.reports.profile import Kind, Op, Profile, estimated_seconds, seconds_by_bound
from ttmlir_py.reports.summary import size_text, time_text, usage_lines, without_folders
from ttmlir_py.spelling import printable

Measured = Mapping[int, float]
"""Seconds, by an op's index in its profile."""

_LONGEST_LOCATION = 44
_COLUMNS = {
    "#": ">",
    "op": "<",
    "location": "<",
    "result": "<",
    "strategy": "<",
    "cores": ">",
    "L1 in use": ">",
    "DRAM moved": ">",
    "est. time": ">",
    "bound": "<",
    "measured": ">",
}
"""Each heading, with its alignment."""


def perf_lines(profile: Profile, measured: Measured | None = None, once: bool = False) -> list[str]:
    """The work of every run, then totals. `once` also lists the work that runs once."""
    indexed = list(enumerate(profile.ops))
    each_run = [(index, op) for index, op in indexed if not op.runs_once]
    first_run = [(index, op) for index, op in indexed if op.runs_once]
    lines = []
    if once and first_run:
        lines += ["  Once, before the first run:", *_table(first_run, measured), "", "  Every run:"]
    lines += [*_table(each_run, measured), "", *usage_lines(profile.usage)]
    lines.append(f"  every run  {_total(each_run, measured)}")
    total = estimated_seconds(profile.every_run)
    bounds = seconds_by_bound(profile.every_run).items()
    if shares := ", ".join(f"{bound} {seconds / total:.0%}" for bound, seconds in bounds):
        lines.append(f"  bound by   {shares}")
    if first_run:
        lines.append(
            f"  once       {_total(first_run, measured)}, in {len(first_run)} ops on weights"
        )
    return lines


def _total(ops: Sequence[tuple[int, Op]], measured: Measured | None) -> str:
    text = f"{time_text(estimated_seconds(op for _, op in ops))} estimated"
    if measured is not None:
        text += f", {time_text(sum(measured.get(index, 0) for index, _ in ops))} measured"
    return f"{text}, {size_text(sum(op.estimate.dram_bytes for _, op in ops))} of DRAM moved"


def _table(ops: Sequence[tuple[int, Op]], measured: Measured | None) -> Iterator[str]:
    headings = list(_COLUMNS)[: -1 if measured is None else None]
    rows = [headings, *(_cells(index, op, measured) for index, op in ops)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{_COLUMNS[h]}{w}}}" for h, w in zip(headings, widths, strict=True))
    return (f"  {layout.format(*row)}".rstrip() for row in rows)


def _cells(index: int, op: Op, measured: Measured | None) -> list[str]:
    is_launched, (seconds, bound, dram_bytes, _) = op.kind is Kind.DEVICE, op.estimate[:4]
    cells = [
        str(index),
        op.call.op,
        _short(op.instruction.location),
        ", ".join(map(str, op.call.outputs[:1])),
        "HOST" if op.kind is Kind.HOST else op.strategy,
        str(op.footprint.cores or "") if is_launched else "",
        size_text(op.l1_bytes) if is_launched else "",
        size_text(dram_bytes) if dram_bytes else "",
        time_text(seconds) if seconds else "",
        bound if seconds else "",
    ]
    if measured is not None:
        cells.append(time_text(measured[index]) if index in measured else "")
    return cells


def _short(location: str) -> str:
    """The CSV has the whole."""
    location = printable(without_folders(location))
    return (
        location
        if len(location) <= _LONGEST_LOCATION
        else f"...{location[3 - _LONGEST_LOCATION :]}"
    )
