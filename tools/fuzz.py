"""Compiles random graphs for random systems, and checks their values against the reference.

A program fails if it is refused, gives a wrong value, or computes on floats on the host. One
with a kernel that the vendor's simulator lacks is counted apart.

\b
python tools/fuzz.py --count 5000            # on the model device
python tools/fuzz.py --count 2000 --vendor   # on the vendor's mock or simulator, for its own system
python tools/fuzz.py --count 500 --large     # tensors of real models' sizes, in dry runs
python tools/fuzz.py --first 1234 --count 1 --keep failures/
"""

import sys
import textwrap
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tools.fuzzing.trials import Trial, fault, vendor_fault
from tools.isolation import Ended, isolated
from ttmlir_py.schemas.descriptors import save_system


def _keep(trial: Trial, folder: Path, on_vendor: bool) -> None:
    """Writes the program, with its options on a RUN line, and the system that it was made for."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{trial.seed}.mlir"
    options = [f"{name.replace('_', '-')}={v}" for name, v in trial.options(on_vendor).items()]
    if not on_vendor:
        save_system(trial.system(), path.with_suffix(".json"))
        options.append(f"system-desc-path={path.with_suffix('.json')}")
    run = f'// RUN: ttmlir-opt --ttir-to-ttnn-backend-pipeline="{" ".join(options)}" %s'
    path.write_text(f"{run}\n{trial.text()}", encoding="utf-8")


@click.command(help=__doc__)
@click.option("--count", default=200, help="How many programs.")
@click.option("--first", default=0, help="The first seed.")
@click.option("--vendor", is_flag=True, help="Dispatch on the ttnn device.")
@click.option("--large", is_flag=True, help="Large tensors, and no values.")
@click.option("--crowded", is_flag=True, help="On the mock, also fill L1 around each call.")
@click.option("--keep", type=click.Path(path_type=Path), help="A folder for programs that fail.")
def main(
    count: int, first: int, vendor: bool, large: bool, crowded: bool, keep: Path | None
) -> None:
    if crowded and not vendor:
        raise click.UsageError("--crowded needs --vendor")
    trials = [Trial(seed, large, crowded) for seed in range(first, first + count)]
    faults = isolated(vendor_fault, trials) if vendor else map(fault, trials)
    failed = not_simulated = 0
    for done, (trial, found) in enumerate(zip(trials, faults, strict=True), start=1):
        if isinstance(found, Ended) and found.is_not_simulated:
            not_simulated += 1
            click.echo(f"seed {trial.seed} is not simulated: {found}")
        elif found:
            failed += 1
            click.echo(f"seed {trial.seed}:\n{textwrap.indent(str(found), '    ')}")
            if keep is not None:
                _keep(trial, keep, vendor)
        if done % 100 == 0 or done == count:
            others = f", {not_simulated} not simulated" if not_simulated else ""
            click.echo(f"{done} programs from seed {first}: {failed} failed{others}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
