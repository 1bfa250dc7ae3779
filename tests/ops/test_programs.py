"""Forms of whole programs that upstream's tests have."""

import numpy as np
import pytest

import ttmlir_py
from ttmlir_py.dialects.diagnostics import Note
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


def test_layouts_in_ttir_are_planned_again():
    layout = "#ttnn.ttnn_layout<(d0) -> (0, d0), <1x1>, memref<1x4xf32, #l1>, <interleaved>>"
    text = module("neg").replace("4xf32>", f"4xf32, {layout}>")
    text = text.replace("ttcore.load_cached(@body, [%x])", '"ttir.neg"(%x)')
    with pytest.warns(Note, match="layouts in TTIR types are ignored"):
        program = ttmlir_py.compile(f"#l1 = #ttnn.buffer_type<l1>\n{text}")
    with program:
        np.testing.assert_equal(program.run([X]), [-X])


@pytest.mark.parametrize(
    ("value", "type", "message"),
    [
        ("sparse<[[0]], [2.0]>", "2xf32", "must be dense or dense_resource, not sparse"),
        ("dense<1>", "2x!quant.uniform<i8:f32:1, {0.5, 0.5}>", "axis 1 is out of range"),
        ("dense<1>", "3x!quant.uniform<i8:f32:0, {0.5, 0.5}>", "has size 3, but 2 scales"),
    ],
)
def test_impossible_constants_are_refused(value, type, message):
    text = f"""func.func @main() {{
      %0 = "ttir.constant"() <{{value = {value} : tensor<{type}>}}> : () -> tensor<{type}>
      return
    }}"""
    with pytest.raises(CompileError, match=message):
        ttmlir_py.compile(text)
