"""Files of format version 1, which every later release must open. Never write them again."""

from pathlib import Path

import numpy as np
import pytest

import ttmlir_py

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, W = np.arange(20).reshape(5, 4) % 5 - 2, np.arange(12).reshape(4, 3) % 4 - 1
N = np.arange(7) + (1 << 25)


def test_the_binary_runs_on_the_descriptor():
    program = ttmlir_py.load(FIXTURES / "format_1.ttnn", system=FIXTURES / "format_1.ttsys")
    sums, doubled = program(X, W, N)
    shifted = X @ W - [1, -2, 0.5]
    np.testing.assert_array_equal(sums.astype(float), np.maximum(shifted, shifted / 4).sum(1))
    np.testing.assert_array_equal(doubled, 2 * N, strict=True)


def test_the_descriptor_keeps_its_figures():
    system = ttmlir_py.load_system(FIXTURES / "format_1.ttsys")
    assert [(chip.grid, chip.usable_l1) for chip in system.chips] == [((7, 8), 1393312)] * 2
    assert (system.capabilities, len(system.channels)) == ((1, 0), 2)


def test_a_damaged_constant_stops_the_run(tmp_path):
    data = (FIXTURES / "format_1.ttnn").read_bytes()
    (tmp_path / "bad.ttnn").write_bytes(data[:-64] + bytes([data[-64] ^ 1]) + data[-63:])
    with pytest.raises(ttmlir_py.InputError, match=r"bad\.ttnn.*a constant .* checksum"):
        ttmlir_py.load(tmp_path / "bad.ttnn")(X, W, N)
