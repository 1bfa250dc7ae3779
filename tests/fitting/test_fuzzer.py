"""A seeded slice of the fuzzer on the model device, and proof that it can fail."""

import pytest
from click.testing import CliRunner

from tools.fuzz import main
from tools.fuzzing.trials import Trial, fault
from ttmlir_py.hardware.calls import Refused
from ttmlir_py.hardware.ops.normalization import SoftmaxRule
from ttmlir_py.passes import rewriting
from ttmlir_py.runtime.executor import Executor


def fuzz(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("arguments", [("--count", 200), ("--count", 25, "--large")])
def test_random_programs(arguments):
    outcome = fuzz(*arguments)
    assert outcome.exit_code == 0, outcome.output


def test_a_wrong_value_fails_and_is_kept(monkeypatch, tmp_path):
    run = Executor.run
    monkeypatch.setattr(Executor, "run", lambda *a, **k: [x + 9 for x in run(*a, **k)])
    outcome = fuzz("--first", 1, "--count", 1, "--keep", tmp_path)
    assert outcome.exit_code == 1
    assert "1 failed" in outcome.output
    assert (tmp_path / "1.mlir").read_text().endswith(Trial(1).text())


def test_floats_on_the_host_fail(monkeypatch):
    def refuse(*_):
        raise Refused("for the test")

    text = """func.func @main(%x: tensor<7x91xf32>) -> tensor<7x91xf32> {
      %0 = "ttir.softmax"(%x) <{dimension = 1 : si32}> : (tensor<7x91xf32>) -> tensor<7x91xf32>
      return %0 : tensor<7x91xf32>
    }"""
    monkeypatch.setattr(Trial, "text", lambda _: text)
    monkeypatch.setattr(SoftmaxRule, "footprint", refuse)
    monkeypatch.setattr(rewriting.FALLBACKS, "entries", {})
    assert fault(Trial(0)) == "softmax of 7x91xf32 runs on the host"
