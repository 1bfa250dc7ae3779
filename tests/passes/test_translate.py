import pytest

from ttmlir_py.dialects.parser import parse_module, read_module
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.errors import CompileError
from ttmlir_py.passes.registry import Request, build_passes, run_passes
from ttmlir_py.passes.translate import translate

TTIR = """
func.func @main(%i: tensor<4xi64> {ttir.name = "ids"},
                %w: tensor<8x32xbf16> {ttcore.argument_type = #ttcore.argument_type<parameter>})
    -> tensor<4x32xi1> {
  %0 = "ttir.embedding"(%i, %w) : (tensor<4xi64>, tensor<8x32xbf16>) -> tensor<4x32xbf16> loc("row")
  %1 = "ttir.isfinite"(%0) : (tensor<4x32xbf16>) -> tensor<4x32xi1>
  return %1 : tensor<4x32xi1>
}
"""


def compiled(module, options=""):
    run_passes(module, build_passes([Request("ttir-to-ttnn-backend-pipeline", options)]))
    return module


def test_ports_locations_and_settings_come_through_text():
    text = print_module(compiled(parse_module(TTIR, "in.mlir"), "dispatch=slow"))
    binary = translate(parse_module(text, "ttnn.mlir"))
    (main,) = [function for function in binary.functions if function.is_public]
    assert [(port.name, port.role, port.declared) for port in (*main.inputs, *main.outputs)] == [
        ("ids", "input", "si64"),
        ("", "parameter", "bf16"),
        ("", "input", "i1"),
    ]
    (lookup,) = [step for step in main.instructions if step.call.op == "embedding"]
    assert lookup.location == "in.mlir:5:8 (row)"
    assert (binary.settings["dispatch"], binary.settings["mesh_shape"]) == ("slow", (1, 1))


@pytest.mark.parametrize("model", ["mlp_small", "resnet_small", "bert_small", "llama_small"])
def test_text_loses_nothing_of_a_compiled_program(shared, model):
    module = compiled(read_module(shared / "cases/goldens" / model / "ttir.mlir"))
    assert translate(parse_module(print_module(module))) == translate(module)


def test_upstreams_ttnn_becomes_records(shared):
    binary = translate(read_module(shared / "cases/goldens/mlp_small/upstream_O0.mlir"))
    (main,) = [function for function in binary.functions if function.is_public]
    ops = [step.call.op for step in main.instructions]
    assert binary.system.chip.grid == (10, 11)
    assert {"load_cached", "linear", "softmax", "deallocate"} <= set(ops)
    assert "get_device" not in ops


def test_ttir_is_refused_with_what_to_do():
    with pytest.raises(CompileError, match=r"in.mlir:5:8: .* not a TTNN op; run ttmlir-opt"):
        translate(parse_module(TTIR, "in.mlir"))
