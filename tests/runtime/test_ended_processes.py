"""What is left to read when a device ends the process, as the vendor's simulator does."""

import os
import subprocess
import sys

import pytest

from tools.isolation import Ended, isolated

PROGRAM = """
import os, sys, numpy, ttmlir_py
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.model import ModelDevice

class Ending(ModelDevice):
    may_end_process = True

    def bind(self, call):
        return (lambda *_: os._exit(1)) if call.op == sys.argv[1] else super().bind(call)

binary = ttmlir_py.compile('''
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "ttir.exp"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "ttir.sin"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}''').binary
Executor(binary, Ending(binary.system)).run([numpy.ones(2, "f4")])
"""


@pytest.mark.parametrize(
    ("op", "status", "message"),
    [
        (
            "sin",
            1,
            "<input>:4:8: error: the process ended while the simulator ran 'ttnn.sin'; "
            "the pipeline's option run-on-host can avoid it\n",
        ),
        ("cos", 0, ""),
    ],
)
def test_the_op_that_ends_the_process_is_named(op, status, message):
    run = subprocess.run([sys.executable, "-c", PROGRAM, op], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (status, message)


def end_with(line):
    if line is not None:
        os.write(1, line.encode())
        os._exit(1)
    return "alive"


def test_a_limit_of_the_simulator_is_told_from_a_fault():
    lacks, fault = "UnsupportedFunctionality: tensix_sfpgt: lreg_dest=9", "UndefinedBehavior: noc"
    lines = [f"[7] ERROR: {lacks}\n", f"[8] ERROR: {fault}\n", "", None]
    *ends, last = isolated(end_with, lines)
    assert [(str(end), end.is_not_simulated) for end in ends if isinstance(end, Ended)] == [
        (lacks, True),
        (fault, False),
        ("the vendor's library ended the process", False),
    ]
    assert last == "alive"
