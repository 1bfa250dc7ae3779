"""Forms of whole programs that upstream's tests have."""

import numpy as np
import pytest

import ttmlir_py
from ttmlir_py.errors import CompileError

MODULE = """module ATTRIBUTES {
  func.func private @body(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = "ttir.OP"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
  func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = ttcore.load_cached(@body, [%x]) : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}
"""
X = np.float32([-2, -1, 1, 2])


def module(op, mesh=""):
    attributes = f'attributes {{ttcore.meshes = #ttcore.meshes<[<"mesh" = {mesh}>]>}}' * bool(mesh)
    return MODULE.replace("OP", op).replace("ATTRIBUTES", attributes)


def test_each_module_keeps_its_own_functions():
    with ttmlir_py.compile(module("neg") + module("abs") + module("sign")) as program:
        results = {name: program.run([X], name)[0] for name in ("main", "main_1", "main_2")}
    np.testing.assert_equal(results, {"main": -X, "main_1": abs(X), "main_2": np.sign(X)})


def test_modules_for_different_meshes_are_refused():
    with pytest.raises(CompileError, match=r"has another ttcore\.meshes"):
        ttmlir_py.compile(module("neg", "1x1") + module("abs", "1x2"))


def test_an_unsigned_bit_is_a_boolean():
    text = """func.func @main() -> tensor<2xui1> {
      %0 = "ttir.constant"() <{value = dense<[1, 0]> : tensor<2xui1>}> : () -> tensor<2xui1>
      return %0 : tensor<2xui1>
    }"""
    with ttmlir_py.compile(text) as program:
        assert program.run([])[0].tolist() == [True, False]
