"""Entry points of the commands: one way to fail, and no time lost at the start or the end."""

import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from ttmlir_py.errors import Error, terminal_safe

_INTERRUPTED, _PIPE_CLOSED = 130, 141
"""As a shell reports SIGINT and SIGPIPE."""
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""At Python's 700, the collector's share of the time grows with the program."""


def opt() -> NoReturn:
    _compile_and_exit("ttmlir-opt", "ttmlir_py.cli.opt")


def translate() -> NoReturn:
    _compile_and_exit("ttmlir-translate", "ttmlir_py.cli.translate")


def ttrt() -> NoReturn:
    """Keeps the collector and Python's orderly exit: it holds large arrays and a device."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    sys.exit(run("ttrt", "ttmlir_py.cli.ttrt", sys.argv[1:]))


def _compile_and_exit(name: str, module: str) -> NoReturn:
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads slows NumPy's import.
    os._exit(run(name, module, sys.argv[1:]))


def run(name: str, module: str, arguments: Sequence[str]) -> int:
    """Runs the click command `main` of `module`, and gives the exit status."""
    for stream, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, stream) is None:  # closed by the caller
            setattr(sys, stream, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name may be any bytes.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_note
            status = _invoke(name, module, arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would otherwise complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except MemoryError:
        return _fail(f"{name}: error: out of memory")
    except OSError as error:
        return _fail(f"{name}: error: {error}")
    except Error as error:
        return _fail(str(error) if error.location else f"{name}: error: {error}")


def _invoke(name: str, module: str, arguments: Sequence[str]) -> int:
    import click

    command: click.Command = importlib.import_module(module).main
    try:
        with command.make_context(name, list(arguments)) as context:
            command.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return 1
    return 0


def _fail(text: str) -> int:
    print(text, file=sys.stderr, flush=True)
    return 1


def _show_note(message: Warning | str, *details: Any, **more: Any) -> None:
    print(terminal_safe(f"note: {message}"), file=sys.stderr, flush=True)
