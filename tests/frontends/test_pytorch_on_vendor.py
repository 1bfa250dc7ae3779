"""Dispatches the programs that `test_pytorch_ops.py` left in $TTMLIR_PYTORCH_BINARIES.

The vendor's environment has no PyTorch, so another one compiles them, for an n150.
"""

import os
from pathlib import Path

import numpy as np
import pytest

import ttmlir_py

FOLDER = os.environ.get("TTMLIR_PYTORCH_BINARIES")
BINARIES = sorted(Path(FOLDER).glob("*.ttnn")) if FOLDER else []


@pytest.mark.parametrize("path", BINARIES, ids=[path.stem for path in BINARIES])
def test_dispatches(path, vendor):
    """The device itself checks each result's type against the plan."""
    with ttmlir_py.load(path, device=vendor.for_binary(ttmlir_py.load(path).binary)) as program:
        function = program.function()
        results = program.run([np.zeros(port.spec.shape) for port in function.inputs])
    assert [each.shape for each in results] == [port.spec.shape for port in function.outputs]
