"""Runs the `// RUN:` lines of the IR files in this folder, all in one process.

A line is commands joined by pipes: `ttmlir-opt`, `ttmlir-translate`, and last `FileCheck`.
`%s` is the file. `not` before a command expects it to fail, and pipes its errors on.
"""

import io
import re
import shlex
import sys
from pathlib import Path

import pytest
from filecheck.main import main as filecheck

from ttmlir_py.cli.launch import run

RUNS = [
    pytest.param(path, line, id=f"{path.stem}-{index}")
    for path in sorted(Path(__file__).parent.rglob("*.mlir"))
    for index, line in enumerate(re.findall(r"// RUN: (.*)", path.read_text()))
]


def status_of(name, *arguments):
    if name != "FileCheck":
        return run(name, f"ttmlir_py.cli.{name.removeprefix('ttmlir-')}", arguments)
    with pytest.raises(SystemExit) as done:
        filecheck([name, *arguments])
    return done.value.code


@pytest.mark.parametrize(("path", "line"), RUNS)
def test_file(path, line, capsys, monkeypatch):
    monkeypatch.chdir(path.parent)
    piped = ""
    for command in line.replace("%s", path.name).split(" | "):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        must_fail = command.startswith("not ")
        status = status_of(*shlex.split(command.removeprefix("not ")))
        out, err = capsys.readouterr()
        assert bool(status) == must_fail, f"{command}\n{out}{err}"
        piped = err if must_fail else out
