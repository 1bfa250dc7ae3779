"""StableHLO as text: the command, the shared cases, and what is refused."""

import random
import re

import numpy as np
import pytest

import ttmlir_py
from tests.cases import GOLDENS, assert_golden, golden_arrays, golden_path
from ttmlir_py.cli.launch import run
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.errors import CompileError
from ttmlir_py.frontends.stablehlo import import_stablehlo

LOOP = """
func.func @main(%x: tensor<2x3xf32> loc("x"), %n: tensor<i32> loc("n")) -> tensor<3x2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %a = %x) : tensor<i32>, tensor<2x3xf32>
  cond {
    %end = stablehlo.constant dense<3> : tensor<i32>
    %more = stablehlo.compare LT, %i, %end, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %twice = func.call @double(%a) : (tensor<2x3xf32>) -> tensor<2x3xf32> loc(#call)
    stablehlo.return %next, %twice : tensor<i32>, tensor<2x3xf32>
  }
  %t = stablehlo.transpose %r#1, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %s = stablehlo.custom_call @Sharding(%t) {mhlo.sharding = "{replicated}"}
    : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %s : tensor<3x2xf32>
}
func.func private @double(%a: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.add %a, %a : tensor<2x3xf32> loc("add")
  return %0 : tensor<2x3xf32>
}
#call = loc("layer"("model.py":7:2 to :9))
"""


def opt(*arguments):
    return run("ttmlir-opt", "ttmlir_py.cli.opt", list(map(str, arguments)))


@pytest.mark.parametrize("name", GOLDENS)
def test_goldens(shared, name):
    with ttmlir_py.compile(golden_path(shared, name, "stablehlo.mlir")) as program:
        assert_golden(shared, name, program.run(golden_arrays(shared, name, "inputs.npz")))


@pytest.mark.parametrize("name", ["mlp", "resnet50", "bert_base", "llama_1b"])
def test_benchmarks_are_as_lean_as_from_ttir(shared, name):
    def count(file):
        program = ttmlir_py.compile(shared / "cases/benchmarks" / name / file, system="p150")
        return sum(each.call.op != "deallocate" for each in program.function().instructions)

    # Upstream's TTIR does not clamp the indices of a gather.
    assert count("stablehlo.mlir") <= count("ttir.mlir") + (name == "llama_1b")


def test_text_runs_with_its_arguments_by_name():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for text in (LOOP, "\ufeff// é\n" + LOOP.replace("\n", "\r\n")):
        with ttmlir_py.compile(text) as program:
            np.testing.assert_array_equal(program(x=x, n=np.int32(0)), 8 * x.T)


def test_an_inlined_op_keeps_its_line_and_that_of_the_model():
    text = print_module(import_stablehlo(LOOP, "in.mlir"), all_locations=True, aliases=False)
    assert 'loc(callsite("layer/add"("in.mlir":21:8) at "model.py":7:2))' in text


def test_the_command_takes_the_steps_apart_or_together(tmp_path):
    source, ttir, together, apart = (tmp_path / f"{name}.mlir" for name in "abcd")
    source.write_text(LOOP)
    first = "--stablehlo-pipeline=mesh-shape=1,1 argument-types=main=parameter,input"
    second, third = "--stablehlo-to-ttir-pipeline", "--ttir-to-ttnn-backend-pipeline"
    assert opt(first, second, third, source, "-o", together) == 0
    assert opt(first, source, "-o", ttir) == 0
    assert opt(second, third, ttir, "-o", apart) == 0
    ops = [re.findall(r'"ttnn\.\w+"|load_cached', path.read_text()) for path in (together, apart)]
    assert ops[0] == ops[1]
    assert "load_cached" in ops[0]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--inline", "convert StableHLO with --stablehlo-to-ttir-pipeline"),
        ("--stablehlo-pipeline=mesh-shape=1,2", "give the other options to"),
    ],
)
def test_the_command_says_what_to_do(tmp_path, capsys, flag, message):
    (source := tmp_path / "in.mlir").write_text(LOOP)
    assert opt(flag, source) == 1
    assert message in capsys.readouterr().err


def test_all_unsupported_ops_are_in_one_error():
    text = LOOP.replace("LT, %i, %end", "LT, %i, %n").replace("@Sharding", "@mine")
    with pytest.raises(CompileError) as caught:
        import_stablehlo(text.replace("stablehlo.add %a, %a", "stablehlo.cholesky %a"), "in.mlir")
    assert re.findall(r"in.mlir:(\d+):\d+: error: (.*)", str(caught.value)) == [
        (
            "4",
            "'stablehlo.while' op is not supported when the number of trips depends on the inputs",
        ),
        ("16", "'stablehlo.custom_call' op is not supported with the target @mine"),
        ("21", "'stablehlo.cholesky' op is not supported"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("dims = [1, 0]", "dims = [1, 1]", 15, "must name each of 2 dimensions once"),
        ("dims = [1, 0]", "dims = [0, 1]", 15, "gives (tensor<2x3xf32>), but (tensor<3x2xf32>)"),
        (", dims = [1, 0]", "", 15, "requires attribute 'permutation'"),
        ("add %a, %a", "add %a", 21, "takes 2 operand(s), but has 1"),
        ("add %i, %one", "add %i, %a", 11, "tensor<2x3xf32>"),
        ("add %i, %one", "add %i, %nothing", 11, "%nothing is used before"),
        ("LT,", "NEAR,", 7, "cannot compare by 'NEAR'"),
        ("dense<3>", "dense<100000>", 4, "more than 1,024 trips"),
        ("%x: tensor<2x3xf32>", "%x: tensor<?x3xf32>", 2, "dynamic shapes are not supported"),
        (
            "stablehlo.add %a, %a : tensor<2x3xf32>",
            "call @double(%a) : (tensor<2x3xf32>) -> tensor<2x3xf32>",
            21,
            "is recursive",
        ),
    ],
)
def test_errors_name_their_line(old, new, line, message):
    with pytest.raises(CompileError, match=rf"^in.mlir:{line}:\d+: error: .*{re.escape(message)}"):
        import_stablehlo(LOOP.replace(old, new), "in.mlir")


def test_damaged_text_is_converted_or_refused_with_a_place():
    draw, words = random.Random(0), re.findall(r"\w+|\s+|.", LOOP)
    for _ in range(300):
        damaged = list(words)
        damaged[draw.randrange(len(words))] = draw.choice(["", "-1", *words])
        try:
            import_stablehlo("".join(damaged), "in.mlir")
        except CompileError as error:
            assert re.match(r"in.mlir:\d+:\d+: error: ", str(error))
