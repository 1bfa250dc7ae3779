"""Fits the cost model on half of the published matmul times, and gives its error on the rest."""

import re
from collections.abc import Iterator, Sequence
from math import log
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click

from ttmlir_py.hardware.calls import Call, Target, rule_for
from ttmlir_py.hardware.costs import FIT, Fit, Work, time_of, work_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.ops.common import compute_config, first_cores
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.system import Chip, Dim2d
from ttmlir_py.hardware.tensors import DRAM, L1, Layout, Memory, Scheme, Sharding, Space, TensorSpec

FIGURES = Path(__file__).resolve().parents[2] / "shared/vendor/hardware-figures.md"
_START = Fit(8e-6, 8.0, 2.0, 0.8, 0.3)
_MOST = Fit(1e-4, 64.0, 16.0, 1.0, 1.0)
_BLACKHOLE_GRID = Dim2d(10, 13)
"""The published Blackhole times are for this grid, which current firmware no longer offers."""


class Sample(NamedTuple):
    name: str
    work: Work
    chip: Chip
    seconds: float

    def ratio(self, fit: Fit) -> float:
        return time_of(self.work, self.chip, fit).seconds / self.seconds


def _sample(chip: Chip, size: str, setting: str, microseconds: str) -> Sample:
    """`setting` is like `Tuned bf16 HiFi4`. A star marks a tuned run with everything in DRAM."""
    m, k, n = map(int, size.split("x"))
    kind, type_name, fidelity = setting.split()
    target = Target(chip, fidelity.lower(), fp32_dest_acc=False, sharding=True)
    dtype = DataType[type_name.upper()]
    a, b, result = (TensorSpec(s, dtype, Layout.TILE, DRAM) for s in [(m, k), (k, n), (m, n)])
    is_sharded = kind == "Tuned" and "*" not in microseconds
    if is_sharded:
        cores = first_cores(chip.cores, chip.grid.x)
        shards = Sharding(Scheme.BLOCK, cores, m // chip.grid.y, k // chip.grid.x)
        a, result = a.with_memory(Memory(Space.L1, shards)), result.with_memory(L1)
    call = Call("matmul", (a, b), (result,), Params(compute_config=compute_config(target)))
    if kind != "Default":
        offered = rule_for(call.op).candidates(call, target)
        call = next(c for c in offered if bool(c.output.sharding) == is_sharded)
    seconds = float(microseconds.rstrip("*")) * 1e-6
    return Sample(f"{chip.arch} {size} {setting}", work_of(call, chip), chip, seconds)


def read_samples(path: Path) -> Iterator[Sample]:
    tables = re.findall(r"^\| M x K x N .*\n.*\n(?:\|.*\n)+", path.read_text("utf-8"), re.MULTILINE)
    if len(tables) != 2:
        raise click.ClickException(f"{path} does not have the two tables of matmul times")
    wormhole, blackhole = (
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
        for table in tables
    )
    chip = preset("n150").chip
    for size, *times in wormhole[2:]:
        for setting, time in zip(wormhole[0][1:], times, strict=True):
            if time:
                yield _sample(chip, size, setting, time)
    chip = preset("p150").chip._replace(grid=_BLACKHOLE_GRID)
    for size, setting, time in list(zip(blackhole[0], *blackhole[2:], strict=True))[1:]:
        yield _sample(chip, size, f"Best {setting}", time)


def halves(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Alternate problem sizes, so that no size in the second half was fitted on."""
    sizes = list(dict.fromkeys(sample.name.split()[1] for sample in samples))
    first = [sample for sample in samples if sample.name.split()[1] in sizes[::2]]
    return first, [sample for sample in samples if sample not in first]


def fitted(samples: Sequence[Sample]) -> Fit:
    """A pattern search for the least sum of absolute logarithmic errors."""

    def loss(fit: Fit) -> float:
        return sum(abs(log(sample.ratio(fit))) for sample in samples)

    best = _START
    for step in (1.5, 1.2, 1.05, 1.01):
        previous = None
        while best != previous:
            previous = best
            neighbours = [
                best._replace(**{name: float(f"{min(value * factor, most):.3g}")})
                for name, value, most in zip(Fit._fields, best, _MOST, strict=True)
                for factor in (step, 1 / step)
            ]
            best = min([best, *neighbours], key=loss)
    return best


def errors(samples: Sequence[Sample], fit: Fit) -> list[float]:
    return [abs(sample.ratio(fit) - 1) for sample in samples]


@click.command(help=__doc__)
@click.argument(
    "figures", default=FIGURES, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("-v", "--verbose", is_flag=True, help="List every time beside its estimate.")
def main(figures: Path, verbose: bool) -> None:
    first, second = halves(list(read_samples(figures)))
    fit = fitted(first)
    click.echo(f"{fit}, {'as' if fit == FIT else 'which is NOT what is'} in hardware/costs.py")
    for title, samples in [("fitted on", first), ("held out", second)]:
        found = errors(samples, fit)
        click.echo(
            f"{title}: {len(found)} times, median error {median(found):.1%}, worst {max(found):.1%}"
        )
        for sample in samples if verbose else ():
            click.echo(
                f"  {sample.name:56}{sample.seconds * 1e6:10.1f} us{sample.ratio(fit):6.2f}x"
            )


if __name__ == "__main__":
    main()
