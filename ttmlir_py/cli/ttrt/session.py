"""What all subcommands share: upstream's common flags, result files and exit codes."""

import functools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ttmlir_py.api.devices import BACKENDS
from ttmlir_py.cli.ttrt import artifacts
from ttmlir_py.errors import Error, InputError, MismatchError, terminal_safe
from ttmlir_py.files import StrPath, atomic_write, make_folder
from ttmlir_py.spelling import printable

_MISMATCH_EXIT_CODE = 42
_QUIET_LEVELS = ("WARNING", "ERROR", "CRITICAL")

backend_option = click.option(
    "--backend",
    type=click.Choice(BACKENDS),
    default="model",
    show_default=True,
    help="The device model, or the vendor's stack on a card, its simulator or its mock.",
)
dispatch_option = click.option(
    "--disable-eth-dispatch", is_flag=True, help="Dispatch from worker cores (ttnn backend)."
)


class Session:
    """One invocation: its messages, its artifacts, and a result for each file."""

    def __init__(self, artifact_dir: str, save_artifacts: bool, log_file: str) -> None:
        self.artifact_dir = Path(artifact_dir)
        self.save_artifacts = save_artifacts
        self.log_file = log_file
        self.results: list[dict[str, Any]] = []
        self.log: list[str] = []

    def show(self, text: str) -> None:
        """Prints what the user asked to see."""
        self.log.append(text)
        click.echo(text)

    def say(self, text: str) -> None:
        """Prints progress, unless TTRT_LOGGER_LEVEL turns it off."""
        if os.environ.get("TTRT_LOGGER_LEVEL", "").upper() not in _QUIET_LEVELS:
            self.show(terminal_safe(text))

    def warn(self, text: str) -> None:
        self.log.append(text)
        click.echo(text, err=True)

    def folder(self, *names: StrPath) -> Path:
        """A folder among the artifacts, made if need be."""
        path = self.artifact_dir.joinpath(*names)
        make_folder(path)
        return path

    @contextmanager
    def case(self, path: StrPath, **fields: Any) -> Iterator[dict[str, Any]]:
        """Records one file's result. A failure is reported, and the next file is still tried."""
        result = {
            "file_path": os.fspath(path),
            "result": "pass",
            "exception": "",
            "log_file": self.log_file,
            "artifacts": str(self.artifact_dir.absolute()),
            **fields,
        }
        self.results.append(result)
        try:
            yield result
        except Error as error:
            self._fail(result, error)
        except MemoryError:
            self._fail(result, Error("out of memory"))

    def _fail(self, result: dict[str, Any], error: Error) -> None:
        path, kind = (
            result["file_path"],
            "test_error" if isinstance(error, MismatchError) else "error",
        )
        result.update(result=kind, exception=str(error))
        self.warn(str(error) if error.location else f"{printable(path) or 'ttrt'}: error: {error}")
        if error.location and path not in error.location:
            self.warn(f"FAIL: {printable(path)}")

    @property
    def exit_code(self) -> int:
        failures = {result["result"] for result in self.results} - {"pass"}
        return _MISMATCH_EXIT_CODE if failures == {"test_error"} else int(bool(failures))

    def write(self, path: StrPath | None, default: str, text: str) -> None:
        """Writes a record of the session. Only a file that the user named has to be writable."""
        try:
            with atomic_write(path or default) as stream:
                stream.write(text.encode(errors="backslashreplace"))
        except InputError as error:
            if path:
                raise
            self.warn(f"{default}: warning: {error.message}")


def files_in(path: str, *suffixes: str) -> list[Path]:
    """The file itself, or those in the folder and below it that have one of the suffixes."""
    if not os.path.isdir(path):
        return [Path(path)]
    files = sorted(p for p in Path(path).rglob("*") if p.suffix in suffixes and p.is_file())
    if not files:
        raise InputError(f"the folder has no {' or '.join(suffixes)} file", path)
    return files


def subcommand(function: Callable[..., None]) -> click.Command:
    """A command with the common flags, whose function takes a `Session` first."""
    default_results = f"{function.__name__}_results.json"

    @click.command()
    @click.option("--artifact-dir", metavar="DIR", default="ttrt-artifacts", show_default=True)
    @click.option("--save-artifacts", is_flag=True, help="Write artifacts to that folder.")
    @click.option("--clean-artifacts", is_flag=True, help="Remove earlier artifacts first.")
    @click.option("--log-file", metavar="FILE", default="", help="Copy all messages there.")
    @click.option("--result-file", metavar="FILE", help=f"[default: {default_results}]")
    @functools.wraps(function)
    def command(
        artifact_dir: str,
        save_artifacts: bool,
        clean_artifacts: bool,
        log_file: str,
        result_file: str | None,
        **flags: Any,
    ) -> None:
        session = Session(artifact_dir, save_artifacts, log_file)
        try:
            if clean_artifacts:
                artifacts.clean(session.artifact_dir)
            function(session, **flags)
        except Error as error:
            with session.case(flags.get("path", "")):
                raise error from None
        session.write(result_file, default_results, json.dumps(session.results, indent=2) + "\n")
        session.write(None, "ttrt_report.xml", _junit(session.results))
        if log_file:
            session.write(log_file, "", "".join(f"{line}\n" for line in session.log))
        click.get_current_context().exit(session.exit_code)

    return command


def _junit(results: list[dict[str, Any]]) -> str:
    from xml.etree.ElementTree import Element, SubElement, tostring

    failures = sum(result["result"] != "pass" for result in results)
    counts = {"name": "TTRT", "tests": str(len(results)), "failures": str(failures), "skipped": "0"}
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts)
    for result in results:
        fields = {
            key: printable(result[key])  # XML has no controls
            for key in ("file_path", "result", "exception", "log_file", "artifacts")
        }
        case = SubElement(suite, "testcase", fields, name=fields["file_path"])
        if result["result"] != "pass":
            SubElement(case, "failure", message=fields["exception"])
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
