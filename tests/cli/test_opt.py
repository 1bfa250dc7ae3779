"""The two compiler commands, as processes where that matters."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from ttmlir_py.api.binaries import open_binary
from ttmlir_py.cli.launch import run

PIPELINE = "--ttir-to-ttnn-backend-pipeline"
PROGRAM = """func.func @main(%x: tensor<32x32xbf16>) -> tensor<32x32xbf16> {
  %0 = "ttir.exp"(%x) : (tensor<32x32xbf16>) -> tensor<32x32xbf16>
  return %0 : tensor<32x32xbf16>
}
"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.mlir"
    path.write_text(PROGRAM)
    return str(path)


def opt(*arguments):
    return run("ttmlir-opt", "ttmlir_py.cli.opt", arguments)


def start(entry, *arguments, flags=(), **streams):
    code = f"from ttmlir_py.cli.launch import {entry}; {entry}()"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    return subprocess.Popen([sys.executable, *flags, "-c", code, *arguments], **pipes)


def test_the_commands_pipe_and_take_one_dash(tmp_path):
    compiler = start("opt", "-ttir-to-ttnn-backend-pipeline=system=p150", flags=["-Ximporttime"])
    text, imports = compiler.communicate(PROGRAM.encode())
    assert b"numpy" not in imports
    data, errors = start("translate", "-ttnn-to-flatbuffer").communicate(text)
    assert errors == b""
    (tmp_path / "out.ttnn").write_bytes(data)
    binary = open_binary(tmp_path / "out.ttnn")
    assert binary.system.chip.arch == "blackhole"
    assert "exp" in [step.call.op for step in binary.functions[0].instructions]


def test_a_closed_pipe_ends_quietly(source):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("opt", source, stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


def test_an_interrupt_ends_quietly():
    # A job in the background ignores interrupts, and its children would inherit that.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = start("opt", f"{PIPELINE}=max-legal-layouts=1", preexec_fn=restore)
    assert process.stderr.readline().startswith(b"note: option 'max-legal-layouts'")
    process.send_signal(signal.SIGINT)
    assert (process.wait(timeout=60), process.communicate()) == (130, (b"", b""))


def test_a_failure_leaves_the_old_output(source, tmp_path):
    output = tmp_path / "out.mlir"
    output.write_text("old")
    assert opt(f"{PIPELINE}=argument-types=absent=input", source, f"-o={output}") == 1
    assert output.read_text() == "old"
    assert opt(PIPELINE, source, f"-o={output}") == 0
    assert '"ttnn.exp"' in output.read_text()


def test_passes_run_in_the_order_given(source, capsys):
    assert opt("--inline", source, "--mlir-print-ir-after-all", "--ttcore-register-device") == 0
    dumps = [line.split()[5] for line in capsys.readouterr().err.splitlines() if "Dump" in line]
    assert dumps == ["inline", "ttcore-register-device"]


def test_an_expected_error_that_does_not_come_fails(tmp_path, capsys):
    (tmp_path / "in.mlir").write_text(f"// expected-error @below {{{{never}}}}\n{PROGRAM}")
    assert opt("--verify-diagnostics", str(tmp_path / "in.mlir")) == 1
    assert 'in.mlir:1:4: error: expected error "never" was not' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ttir-to-ttnn-backend-pipline"], "did you mean 'ttir-to-ttnn-backend-pipeline'?"),
        (["--ttir-to-emitc-pipeline"], "there is no C++ back end"),
        (["--inline=a=1"], "takes no options"),
        ([PIPELINE, "system=p150", "in.mlir"], "takes its options in one string"),
        (["absent.mlir"], "absent.mlir: error: cannot read the file"),
    ],
)
def test_bad_command_lines(arguments, message, capsys):
    assert opt(*arguments) == 1
    assert message in capsys.readouterr().err
