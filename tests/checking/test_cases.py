"""The shared cases on the model device."""

import pytest

import ttmlir_py
from tests.cases import (
    GOLDENS,
    SEEDS,
    SMALL_SEEDS,
    assert_golden,
    golden_arrays,
    golden_path,
    seed_path,
)
from tools.sweep import find_cases
from tools.sweep_cases import Settings, Status, run_case

SYSTEMS = ["n150", "p150", "n300_7x8.ttsys"]


def system_named(shared, name):
    return str(shared / "cases" / "systems" / name) if name.endswith(".ttsys") else name


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("name", GOLDENS)
def test_goldens(shared, name, system):
    program = ttmlir_py.compile(golden_path(shared, name), system=system_named(shared, system))
    assert_golden(shared, name, program.run(golden_arrays(shared, name, "inputs.npz")))


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("name", SEEDS)
def test_seeds(shared, name, system):
    """The large ones are computed for one system; for the others they get a dry run."""
    has_values = name in SMALL_SEEDS or system == SYSTEMS[-1]
    settings = Settings(system_named(shared, system), largest=float("inf") if has_values else 0)
    status, detail = run_case(seed_path(shared, name), settings)
    assert status is (Status.MATCHES if has_values else Status.COMPILES), detail


@pytest.mark.parametrize("file", ["upstream_O0.ttnn", "upstream_O0.mlir"])
@pytest.mark.parametrize("name", ["mlp_small", "resnet_small"])
def test_upstreams_own_output_runs(shared, name, file):
    path = golden_path(shared, name, file)
    program = ttmlir_py.load(path) if path.suffix == ".ttnn" else ttmlir_py.compile(path)
    assert_golden(shared, name, program.run(golden_arrays(shared, name, "inputs.npz")))


@pytest.mark.parametrize("folder", ["reported", "upstream/invalid", "upstream/ops"])
def test_the_quick_part_of_the_sweep(shared, folder):
    """Functions with more than 256 KiB of arguments get a dry run."""
    files = find_cases([shared / "cases" / folder])
    outcomes = {file.name: run_case(file, Settings(largest=1 << 18)) for file in files}
    assert outcomes
    assert {
        name: each.detail for name, each in outcomes.items() if each.status is Status.SHORT
    } == {}


NEGATE = """func.func @main(%x: tensor<2xf32>) -> tensor<SIZExf32> {
  %0 = "ttir.neg"(%x) : (tensor<2xf32>) -> tensor<SIZExf32>
  return %0 : tensor<SIZExf32>
}
"""


@pytest.mark.parametrize(
    ("head", "size", "status"),
    [
        ("", 2, Status.MATCHES),
        ("", 3, Status.SHORT),
        ("// RUN: not ttmlir-opt\n// CHECK: error: 'ttir.neg' op shape\n", 3, Status.REFUSED),
        ("// RUN: not ttmlir-opt\n// CHECK: error: 'ttir.neg' op shape\n", 2, Status.SHORT),
        ("// RUN: not ttmlir-opt\n// CHECK: error: 'ttir.abs' op shape\n", 3, Status.SHORT),
    ],
)
def test_the_sweep_can_fail(tmp_path, head, size, status):
    path = tmp_path / "case.mlir"
    path.write_text(head + NEGATE.replace("SIZE", str(size)))
    assert run_case(path, Settings()).status is status
