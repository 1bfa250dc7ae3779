"""Runs a case's command in this process, and says what is wrong with the way it ended."""

import io
import signal
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools.bad_input.cases import OUTPUT, Case
from ttmlir_py.cli import launch

PATIENCE = 10
"""Seconds of CPU time after which a command counts as hung."""
_MODULES = {"ttmlir-opt": "opt", "ttmlir-translate": "translate", "ttrt": "ttrt"}
_LONGEST_MESSAGE = 40_000


class _Hung(BaseException):
    """Not an `Exception`, so that no handler turns it into a message."""


def try_case(case: Case) -> tuple[int | None, str | None]:
    """The exit status, and the fault if there is one."""
    name, *arguments = case.command
    with TemporaryDirectory() as folder, chdir(folder):
        write_files(case, Path())
        output = io.TextIOWrapper(io.BytesIO(), "utf-8")
        errors = io.StringIO()
        try:
            with _alarm(), redirect_stdout(output), redirect_stderr(errors):
                status = launch.run(name, f"ttmlir_py.cli.{_MODULES[name]}", arguments)
        except (Exception, _Hung) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "ttmlir_py" in frame.filename][-1]
            return None, f"{type(error).__name__} at {last.filename}:{last.lineno}: {error!s:.120}"
        return status, _fault(case, status, errors.getvalue())


def write_files(case: Case, folder: Path) -> None:
    for name, data in case.files.items():
        (folder / name).write_bytes(data)


@contextmanager
def _alarm() -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _Hung

    previous = signal.signal(signal.SIGPROF, ring)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _fault(case: Case, status: int, errors: str) -> str | None:
    if any(Path().glob("**/*.part")):
        return "a draft was left behind"
    if "\x1b" in errors:
        return f"a control character reached the terminal: {errors!r:.120}"
    if status == 0:
        is_same = case.expected is None or np.array_equal(np.load(OUTPUT)["arr_0"], case.expected)
        return None if is_same else "a silently different result"
    if Path(OUTPUT).exists():
        return "an output was written in spite of the error"
    if "error" not in errors.lower() or len(errors) > _LONGEST_MESSAGE:
        return f"no readable error: {errors!r:.120}"
    if "out of memory" in errors or "Unable to allocate" in errors or "MemoryError" in errors:
        return f"it ran out of memory, where it should have refused: {errors!r:.160}"
    return None
