"""Compiles and runs TTIR files against the reference, and lists what falls short.

python tools/sweep.py                                  # all of ../shared/cases
python tools/sweep.py FILE_OR_FOLDER --system p150 --level 0 --level 2
python tools/sweep.py --vendor                         # on the mock, simulator or card
"""

import sys
import textwrap
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from time import process_time

import click

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tools.isolation import Ended, isolated  # noqa: E402
from tools.sweep_cases import Outcome, Settings, Status, is_ttir, run_case  # noqa: E402
from ttmlir_py.dialects.diagnostics import Note  # noqa: E402
from ttmlir_py.passes.options import split_options  # noqa: E402

CASES = ROOT.parent / "shared" / "cases"
_GROUP_DEPTH = 2


def find_cases(paths: Sequence[Path]) -> list[Path]:
    files = (file for path in paths for file in (sorted(path.rglob("*.mlir")) or [path]))
    return [file for file in files if file.is_file() and is_ttir(file)]


def _timed(path: Path, settings: Settings) -> tuple[Outcome, float]:
    warnings.simplefilter("ignore", Note)  # Here, since this may be another process.
    start = process_time()
    return run_case(path, settings), process_time() - start


def sweep(files: Sequence[Path], settings: Settings) -> Iterator[tuple[Outcome, float]]:
    run = partial(_timed, settings=settings)
    for result in isolated(run, files) if settings.on_vendor else map(run, files):
        if isinstance(result, Ended):
            status = Status.NOT_SIMULATED if result.is_not_simulated else Status.SHORT
            result = Outcome(status, str(result)), 0.0
        yield result


def _names(file: Path) -> tuple[str, str]:
    """The file's name for people, and the group that it is counted in."""
    if not file.resolve().is_relative_to(CASES):
        return str(file), str(file.parent)
    relative = file.resolve().relative_to(CASES)
    depth = _GROUP_DEPTH if relative.parts[0] == "upstream" else 1
    return str(relative), "/".join(relative.parts[:depth])


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--system", "systems", multiple=True, help="A preset or a descriptor; repeatable.")
@click.option("--level", "levels", multiple=True, help="An optimization-level; repeatable.")
@click.option("--options", default="", help="Pipeline options, over those of a file's RUN line.")
@click.option("--vendor", is_flag=True, help="Compile for the ttnn device, and run on it.")
@click.option(
    "--largest", default=8.0, help="GiB of arguments above which a run is dry; 0 for all runs."
)
@click.option("--seed", default=0, help="For the generated inputs.")
@click.option("--verbose", "-v", is_flag=True, help="List every file, with errors and CPU time.")
def main(
    paths: tuple[Path, ...],
    systems: tuple[str, ...],
    levels: tuple[str, ...],
    options: str,
    vendor: bool,
    largest: float,
    seed: int,
    verbose: bool,
) -> None:
    if vendor and systems:
        raise click.UsageError("--vendor compiles for the device that it opens; drop --system")
    files = find_cases(paths or [CASES])
    if not files:
        raise click.UsageError("no TTIR files were found")
    counts: dict[str, Counter[Status]] = defaultdict(Counter)
    for system, level in product(systems or [None], levels or [None]):
        chosen = [options, *([f"optimization-level={level}"] if level else [])]
        pairs = tuple(split_options(" ".join(chosen)))
        settings = Settings(system, pairs, vendor, largest * 2**30 or -1, seed)
        label = "".join(f" [{part}]" for part in (system, level and f"level {level}") if part)
        for (outcome, seconds), file in zip(sweep(files, settings), files, strict=True):
            name, group = _names(file)
            counts[group + label][outcome.status] += 1
            if verbose or outcome.status in (Status.SHORT, Status.NOT_SIMULATED):
                status = outcome.status.name.lower().replace("_", " ")
                click.echo(f"{name}{label}: {status} ({seconds:.1f} s)")
                click.echo(textwrap.indent(outcome.detail, "    "), nl=bool(outcome.detail))
    for group, count in counts.items():
        parts = ", ".join(f"{count[status]} {status}" for status in Status if count[status])
        click.echo(f"{group}: {count.total()} files: {parts}")
    sys.exit(any(count[Status.SHORT] for count in counts.values()))


if __name__ == "__main__":
    main()
