"""Gives the commands damaged files and options. None may crash, hang or change a result silently.

python tools/fuzz_inputs.py --count 1000                      # of each kind, on a built-in program
python tools/fuzz_inputs.py --kind ttir-text my/*.mlir        # on programs of your own
python tools/fuzz_inputs.py --kind ttsys --first 17 --count 1 --keep failures/
"""

import resource
import shlex
import sys
from collections import Counter
from pathlib import Path
from random import Random

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tools.bad_input.cases import MAKERS, SAMPLE, Sample
from tools.bad_input.trials import try_case, write_files
from ttmlir_py.errors import Error

MEMORY_CAP = 3 << 30


@click.command(help=__doc__.partition("\n")[0])
@click.argument("programs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--kind", "kinds", multiple=True, type=click.Choice(MAKERS), default=list(MAKERS))
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=100, help="Cases of each kind, for each program.")
@click.option("--keep", type=Path, help="A folder for the first case of each distinct fault.")
def main(programs: list[Path], kinds: list[str], first: int, count: int, keep: Path | None) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    outcomes = {kind: Counter[str]() for kind in kinds}
    seen: set[str] = set()
    for path in programs or [SAMPLE]:
        try:
            sample = Sample(path)
        except Error:
            click.echo(f"{path} does not compile, and is left out")
            continue
        for kind in kinds:
            for seed in range(first, first + count):
                case = MAKERS[kind](sample, Random(f"{path.name} {seed}"))
                status, fault = try_case(case)
                outcomes[kind]["FAULTS" if fault else "refused" if status else "accepted"] += 1
                if fault is None or (place := fault.partition(": ")[0]) in seen:
                    continue
                seen.add(place)
                name = f"{path.stem}-{kind}-{seed}"
                click.echo(f"{name}: {fault}\n    {shlex.join(case.command)!a:.200}")
                if keep is not None:
                    (keep / name).mkdir(parents=True, exist_ok=True)
                    write_files(case, keep / name)
    for kind, counts in outcomes.items():
        click.echo(f"{kind:<18}{', '.join(f'{n} {what}' for what, n in sorted(counts.items()))}")
    sys.exit(bool(seen))


if __name__ == "__main__":
    main()
