"""Compiles random graphs for random systems, and checks their values against the reference.

python tools/fuzz.py --count 5000            # on the model device
python tools/fuzz.py --count 2000 --vendor   # dispatched on the vendor's mock, for its own system
python tools/fuzz.py --first 1234 --count 1 --keep failures/
"""

import sys
import textwrap
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tools.fuzzing.graphs import random_program
from tools.fuzzing.steps import STEPS
from tools.fuzzing.systems import random_system
from tools.sweep import sweep
from tools.sweep_cases import Settings, Status
from ttmlir_py.schemas.descriptors import save_system


def write_case(seed: int, folder: Path, on_vendor: bool = False) -> tuple[Path, Settings]:
    """The program of that seed as a file, and how it is to be run."""
    random = Random(f"settings {seed}")
    path = folder / f"{seed}.mlir"
    path.write_text(random_program(seed, STEPS), encoding="utf-8")
    options = (("optimization-level", random.choice("0122")),)
    if on_vendor:
        return path, Settings(None, options, on_vendor, seed=seed)
    save_system(random_system(random), system := path.with_suffix(".json"))
    return path, Settings(str(system), options, seed=seed)


@click.command(help=__doc__)
@click.option("--count", default=200, help="How many programs.")
@click.option("--first", default=0, help="The first seed.")
@click.option("--vendor", is_flag=True, help="Dispatch on the ttnn device.")
@click.option("--keep", type=click.Path(path_type=Path), help="A folder for what falls short.")
def main(count: int, first: int, vendor: bool, keep: Path | None) -> None:
    counts: Counter[Status] = Counter()
    seeds = range(first, first + count)
    with TemporaryDirectory() as scratch:
        cases = (write_case(seed, Path(scratch), vendor) for seed in seeds)
        for seed, (outcome, _) in zip(seeds, sweep(cases), strict=True):
            counts[outcome.status] += 1
            if outcome.status is not Status.SHORT:
                continue
            click.echo(f"seed {seed}:\n{textwrap.indent(outcome.detail, '    ')}")
            if keep is not None:
                keep.mkdir(parents=True, exist_ok=True)
                _, settings = write_case(seed, keep, vendor)
                click.echo(f"    kept in {keep}, for {' '.join(map('='.join, settings.options))}")
    click.echo(f"{count} programs: " + ", ".join(f"{n} {status}" for status, n in counts.items()))
    sys.exit(bool(counts[Status.SHORT]))


if __name__ == "__main__":
    main()
