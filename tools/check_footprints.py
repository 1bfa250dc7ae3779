"""Scores the footprint rules against calls recorded on the vendor's mock device."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import click

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tools.footprint_records import CONVERTERS, Record
from ttmlir_py.hardware.calls import Call, Refused
from ttmlir_py.hardware.memory import DeviceMemory, OutOfMemory

LEAST_EXACT = 0.90
LEAST_CLOSE = 0.97


class Verdict(StrEnum):
    EXACT = "exact"
    CLOSE = "close"
    """At most 10% above the record."""
    HIGH = "high"
    REFUSED = "refused"
    """We would not make a call that the vendor ran."""
    LOW = "low"
    FAILS = "both fail"
    FALSE_FIT = "false fit"


class Score(NamedTuple):
    row: Mapping[str, Any]
    verdict: Verdict
    predicted: int | str
    """Bytes of circular buffers, or why the call fails."""


def predict(record: Record) -> int | str:
    try:
        calls = _calls_of(record)
        return max(_launch(call, record) for call in calls)
    except (Refused, OutOfMemory) as failure:
        return str(failure)


def _calls_of(record: Record) -> Sequence[Call]:
    try:
        calls = CONVERTERS.entries[record.op](record)
    except (KeyError, TypeError) as error:
        raise Refused(f"no rule covers this op or these settings: {error!r}") from error
    return [calls] if isinstance(calls, Call) else calls


def _launch(call: Call, record: Record) -> int:
    """The call's circular buffers, on a device that holds only its operands."""
    memory = DeviceMemory(record.chip, record.l1_small_size)
    for index, spec in enumerate(call.inputs):
        if spec is not None:
            memory.allocate(index, spec)
    results = [f"result {index}" for index in range(len(call.outputs))]
    return memory.launch(call, range(len(call.inputs)), results).cb_bytes


def score(row: Mapping[str, Any], record: Record) -> Score:
    predicted, result = predict(record), row["result"]
    if isinstance(predicted, str):
        verdict = Verdict.REFUSED if result["ok"] else Verdict.FAILS
    elif not result["ok"]:
        verdict = Verdict.FALSE_FIT
    elif predicted == result["cb_peak_bytes"]:
        verdict = Verdict.EXACT
    elif predicted < result["cb_peak_bytes"]:
        verdict = Verdict.LOW
    else:
        verdict = Verdict.CLOSE if predicted <= 1.1 * result["cb_peak_bytes"] else Verdict.HIGH
    return Score(row, verdict, predicted)


def score_files(paths: Iterable[Path], ops: tuple[str, ...] = ()) -> Iterator[Score]:
    for path in paths:
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                record, _ = Record.from_row(row), row["result"]["ok"]
            except (ValueError, KeyError, TypeError) as error:
                raise click.ClickException(f"{path}:{number}: not a record: {error!r}") from error
            if not ops or record.op in ops:
                yield score(row, record)


def shares(counts: Counter[Verdict]) -> tuple[float, float]:
    """Of the calls that the vendor ran, the fractions predicted exactly and within 10%."""
    ran = counts.total() - counts[Verdict.FAILS] - counts[Verdict.FALSE_FIT]
    exact, close = counts[Verdict.EXACT], counts[Verdict.CLOSE]
    return (exact / ran, (exact + close) / ran) if ran else (1.0, 1.0)


def shortfalls(counts: Counter[Verdict]) -> list[str]:
    exact, close = shares(counts)
    goals = {
        "there are no records": counts.total() > 0,
        f"{counts[Verdict.FALSE_FIT]} call(s) said to fit had failed": not counts[
            Verdict.FALSE_FIT
        ],
        f"{counts[Verdict.LOW]} prediction(s) are below the record": not counts[Verdict.LOW],
        f"{exact:.1%} are exact, below {LEAST_EXACT:.0%}": exact >= LEAST_EXACT,
        f"{close:.1%} are within 10%, below {LEAST_CLOSE:.0%}": close >= LEAST_CLOSE,
    }
    return [message for message, is_met in goals.items() if not is_met]


def _describe(miss: Score) -> str:
    row, result = miss.row, miss.row["result"]
    inputs = [" ".join(map(str, tensor.values())) for tensor in row["inputs"]]
    recorded = result["cb_peak_bytes"] if result["ok"] else result["error"]
    return (
        f"{miss.verdict}: {row['id']} {row['system']} {row['op']} {inputs} {row['kwargs']}\n"
        f"    recorded {recorded}; predicted {miss.predicted}"
    )


@click.command(help=__doc__)
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--op", "ops", multiple=True, help="Score only this op; may be repeated.")
@click.option("--misses", is_flag=True, help="List each record that is not matched exactly.")
def main(files: tuple[Path, ...], ops: tuple[str, ...], misses: bool) -> None:
    by_op: defaultdict[str, Counter[Verdict]] = defaultdict(Counter)
    for scored in score_files(files, ops):
        by_op[scored.row["op"]][scored.verdict] += 1
        if misses and scored.verdict not in (Verdict.EXACT, Verdict.FAILS):
            click.echo(_describe(scored))
    total = sum(by_op.values(), Counter[Verdict]())
    click.echo(f"{'op':32}{'records':>10}" + "".join(f"{verdict:>10}" for verdict in Verdict))
    for op, counts in [*sorted(by_op.items()), ("all", total)]:
        click.echo(f"{op:32}{counts.total():10}" + "".join(f"{counts[v]:10}" for v in Verdict))
    click.echo(
        "Of the calls that ran, {:.1%} are exact and {:.1%} within 10%.".format(*shares(total))
    )
    if missed := shortfalls(total):
        raise click.ClickException("; ".join(missed))


if __name__ == "__main__":
    main()
