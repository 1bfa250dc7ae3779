"""Times whole processes, and prints tables."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[3] / "shared"
PIPELINE = "--ttir-to-ttnn-backend-pipeline"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory."""
    output: str


def command(name: str) -> str:
    """One of the toolchain's commands, from the environment that runs the benchmark."""
    return str(Path(sys.executable).with_name(name))


def run(
    *arguments: object, repeats: int = 1, folder: Path | None = None, env: Mapping[str, str] = {}
) -> Run:
    """The quickest of some runs. Without cached bytecode, imports would be what is timed."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **env}
    runs = []
    for _ in range(repeats):
        with TemporaryFile("w+") as output:
            start = perf_counter()
            words = list(map(str, arguments))
            process = subprocess.Popen(
                words, stdout=output, stderr=output, cwd=folder, env=environment
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = perf_counter() - start
            output.seek(0)
            runs.append(Run(seconds, usage.ru_maxrss / 1024, output.read()))
        if status:
            sys.exit(f"{' '.join(words)} failed:\n{runs[-1].output}")
    return min(runs)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time, since rows may take minutes."""
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
