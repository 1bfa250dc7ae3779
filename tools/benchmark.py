"""Runs each benchmark in tools/benchmarks beside its peer. docs/benchmarks.md has the results.

python tools/benchmark.py [--vendor DIR] [--simulator LIBTTSIM] [NAME...]
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

FOLDER = Path(__file__).resolve().with_name("benchmarks")
P150 = FOLDER.parents[2] / "shared/vendor/clusters/blackhole_P150.yaml"
NAMES = sorted(path.stem for path in FOLDER.glob("*.py") if '"__main__"' in path.read_text())
_SIMULATOR = {"TT_METAL_SLOW_DISPATCH_MODE": "1", "TT_METAL_DISABLE_SFPLOADMACRO": "1"}


def invocation(
    name: str, vendor: Path | None, simulator: Path | None
) -> tuple[list[str], dict[str, str]] | None:
    """The benchmark's command line and environment; None if its peer was not given."""
    script = str(FOLDER / f"{name}.py")
    if vendor is None:
        return None if name in ("dispatch", "simulator") else ([sys.executable, script], {})
    in_vendors_python = [str(vendor / "ttnn/bin/python"), script]
    if name == "simulator":
        return simulator and (
            in_vendors_python,
            {"TT_METAL_SIMULATOR": str(simulator), **_SIMULATOR},
        )
    if name in ("dispatch", "tilizer"):
        return in_vendors_python, {"TT_METAL_MOCK_CLUSTER_DESC_PATH": str(P150)}
    return [sys.executable, script, *([str(vendor)] if name == "optimizer" else [])], {}


_EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--vendor", type=_EXISTING, help="Made by ../shared/vendor/setup; install us in it.")
@click.option("--simulator", type=_EXISTING, help="The vendor's libttsim.so.")
def main(names: tuple[str, ...], vendor: Path | None, simulator: Path | None) -> None:
    failed = False
    for name in names or NAMES:
        click.echo(f"## {name}\n")
        if (chosen := invocation(name, vendor, simulator)) is None:
            click.echo("Skipped: its peer needs --vendor, and the simulator --simulator too.\n")
            continue
        arguments, variables = chosen
        environment = {**os.environ, "TT_LOGGER_LEVEL": "error", **variables}
        with TemporaryDirectory() as scratch:
            failed |= bool(subprocess.run(arguments, env=environment, cwd=scratch).returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main()
