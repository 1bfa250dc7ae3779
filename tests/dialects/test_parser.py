import importlib
import random
import re
from pathlib import Path

import pytest

from ttmlir_py.dialects.diagnostics import Note, location_name, location_text
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.unsupported import LEFT_OUT
from ttmlir_py.errors import CompileError
from ttmlir_py.passes.inlining import inline_calls


def program(line):
    return f"func.func @main(%x: tensor<2xf32>) {{\n  %0 = {line}\n  return\n}}\n"


NEG = '"ttir.neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>'


def only_op(module):
    return module.body.block.first_op.body.block.first_op


@pytest.mark.parametrize(
    ("written", "name", "text"),
    [
        ("", "", "in.mlir:2:8"),
        ("loc(unknown)", "", "in.mlir:2:8"),
        ('loc("-":7:7)', "", "in.mlir:2:8"),
        ('loc("conv1")', "conv1", "in.mlir:2:8 (conv1)"),
        ('loc("m.py":4)', "", "in.mlir:2:8 (m.py:4:0)"),
        ("loc(#b)", "conv1", "in.mlir:2:8 (conv1, m.py:4:22)"),
        ('loc(fused<"why">[#a, "x)"])', "why", "in.mlir:2:8 (why, m.py:4:22)"),
        ('loc(callsite(#b at "outer.py":1:1))', "conv1", "in.mlir:2:8 (conv1, m.py:4:22)"),
    ],
)
def test_locations(written, name, text):
    aliases = '#a = loc("m.py":4:22 to :42)\n#b = loc("conv1"(#a))\n'
    op = only_op(parse_module(program(f"{NEG} {written}") + aliases, "in.mlir"))
    assert (location_name(op), location_text(op)) == (name, text)


def test_a_compiled_op_keeps_its_source_through_text():
    module = parse_module(program(f'{NEG} loc("n"("m.py":4:2))'), "in.mlir")
    text = print_module(module, all_locations=True).replace("ttir.neg", "ttnn.neg")
    op = only_op(parse_module(text, "ttnn.mlir"))
    assert location_text(op) == "in.mlir:2:8 (n, m.py:4:2)"


def test_an_error_shows_the_line_in_the_file_being_read():
    line = '"ttir.neg"(%x) : (tensor<2xf32>) -> tensor<3xf32> loc("m.py":4:2)'
    with pytest.raises(CompileError) as caught:
        parse_module(program(line), "in.mlir")
    assert str(caught.value).splitlines() == [
        "in.mlir:2:8: error: 'ttir.neg' op result must have shape 2, but is declared as 3",
        f"  %0 = {line}",
        "       ^",
        "note: from m.py:4:2",
    ]


def test_a_long_line_is_clipped_around_the_caret():
    with pytest.raises(CompileError) as caught:
        parse_module(" " * 50_000 + "~" + " " * 50_000, "in.mlir")
    head, line, caret = str(caught.value).splitlines()
    assert head.startswith("in.mlir:1:50001: error:")
    assert len(line) < 200
    assert line[caret.index("^")] == "~"


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"// note\n{text}".replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", " // größe 尺寸 : (\n"),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace(" ", "\t\n"),
    ],
)
def test_spelling_does_not_change_the_program(respell):
    text = program(NEG)
    assert print_module(parse_module(respell(text))) == print_module(parse_module(text))


def test_an_attribute_that_upstream_ignores_gets_a_note():
    with pytest.warns(Note, match="has no attribute 'dtype'; it is ignored"):
        module = parse_module(program(NEG.replace(" :", " <{dtype = f32}> :")))
    assert not only_op(module).properties


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// nothing\n", "the input is empty"),
        ("module {}".encode("utf-16").decode(errors="replace"), "not MLIR text in UTF-8"),
        (
            "#a0 = [1]\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(30)),
            "expand beyond the limit",
        ),
        ("#m = affine_map<(d0) -> (d0" + " + d0 mod 3" * 400 + ")>", "600 characters at most"),
        ("module {" * 5000, "nesting is deeper than the limit of 32"),
        ("#a = " + "[" * 5000, "nesting is deeper than the limit of 32"),
        ("#a = " + "tuple<" * 5000, "nesting is deeper than the limit of 32"),
        ("#a = affine_map<() -> " + "(" * 5000, "invalid value"),
        ("#a = tensor<" + "1x" * 33 + "f32>", "rank 33 exceeds the limit of 32"),
        ("#a = tensor<4294967296x4294967296xf32>", "limit of 1,099,511,627,776 elements"),
        ("#a = 1 : i99999999999", "not supported"),
        ("#a = 300 : i8", "out of range"),
        ('"' + "a" * 5000, "does not end on its line"),
        ("#a = loc(" + "(" * 5000, "location is malformed"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_extreme_input_is_refused(text, message):
    with pytest.raises(CompileError, match=message):
        parse_module(text)


def test_no_declared_op_is_said_to_be_left_out():
    importlib.import_module("ttmlir_py.dialects.ttnn")
    assert [name for names in LEFT_OUT.values() for name in names if name in OPS] == []


def test_calls_that_double_are_refused_before_they_are_inlined():
    calls = (f"call @f{n + 1}() : () -> ()\n" * 2 for n in range(40))
    text = "".join(f"func.func @f{n}() {{\n{body}return\n}}\n" for n, body in enumerate(calls))
    with pytest.raises(CompileError, match="inlines more than the limit"):
        inline_calls(parse_module(text + "func.func @f40() { return }"))


@pytest.mark.filterwarnings("ignore")
def test_damaged_text_is_refused_with_a_place_or_read_back_unchanged():
    rng = random.Random(0)
    files = sorted(Path(__file__).parents[1].glob("filecheck/*.mlir"))
    parts = [part for path in files for part in path.read_text().split("// -----")]
    samples = [re.findall(r"\w+|\W", re.sub("//.*", "", part)) for part in parts]
    for _ in range(1500):
        tokens = list(rng.choice(samples))
        start = rng.randrange(len(tokens))
        tokens[start : start + rng.randrange(3)] = rng.choices(tokens, k=rng.randrange(2))
        try:
            printed = print_module(parse_module("".join(tokens), "in.mlir"), aliases=False)
        except CompileError as error:
            assert re.match(r"in\.mlir:\d+:\d+: error: ", str(error))
        else:
            again = print_module(parse_module(printed), aliases=False)
            assert re.sub(r" loc\(.*", "", again) == re.sub(r" loc\(.*", "", printed)
