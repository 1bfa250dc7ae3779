"""Ops that are well formed, but that no run could compute rightly."""

import pytest

from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.errors import CompileError

HALVES, QUARTERS, SHIFTED = (f"2x!quant.uniform<i8:f32,{s}>" for s in ("0.5", "0.25", "0.5:3"))
HEADS, NO_KEYS = "1x2x32x32xbf16", "1x2x0x32xbf16"


def parse_op(name, attributes, types):
    *inputs, result = (f"tensor<{each}>" for each in types)
    names = [f"%a{index}" for index in range(len(inputs))]
    return parse_module(f"""
        func.func @main({", ".join(map("{}: {}".format, names, inputs))}) {{
          %0 = "ttir.{name}"({", ".join(names)}) <{{{attributes}}}>
            : ({", ".join(inputs)}) -> {result}
          return
        }}""")


@pytest.mark.parametrize(
    ("name", "attributes", "types", "message"),
    [
        ("full", "shape = array<i32: 2>, fill_value = true", ["2xf32"], "must be a number"),
        ("rand", "size = [2], seed = -1", ["2xf32"], "'seed' must be an integer, zero or more"),
        ("max", "keep_dim = false", ["0x8xf32", "f32"], "nothing to pick: its input is 0x8"),
        ("argmax", "keep_dim = false", ["0xf32", "i32"], "nothing to pick"),
        ("gather", "dim = 0", ["0x8xf32", "2x8xi32", "2x8xf32"], "nothing to pick"),
        ("embedding", "", ["4xi32", "0x8xf32", "4x8xf32"], "its weight is 0x8"),
        (
            "scaled_dot_product_attention",
            "is_causal = false",
            [HEADS, NO_KEYS, NO_KEYS, HEADS],
            "its key",
        ),
        ("slice_dynamic", "", ["4xf32", "1xi32", "1xi32", "5xf32"], "5 elements with step 1"),
        ("slice_dynamic", "step = [-2]", ["4xf32", "1xi32", "1xi32", "3xf32"], "do not fit"),
        ("pad", "padding = array<i32: 1, 0>, value = 3.0e9", ["4xi32", "5xi32"], "not a value of"),
        ("pad", "padding = array<i32: 1, 0>, value = 0xFF800000 : f32", ["4xi8", "5xi8"], "-inf"),
        ("add", "", [HALVES, QUARTERS, HALVES], "dequantize first"),
        ("add", "", [SHIFTED] * 3, "dequantize first"),
        ("multiply", "", [HALVES] * 3, "dequantize first"),
        ("neg", "", ["2xf32", HALVES], "dequantize first"),
    ],
)
def test_refused(name, attributes, types, message):
    with pytest.raises(CompileError, match=message):
        parse_op(name, attributes, types)


@pytest.mark.parametrize(
    ("name", "attributes", "types"),
    [
        ("max", "keep_dim = false, dim_arg = [1]", ["0x8xf32", "0xf32"]),
        ("slice_dynamic", "step = [3]", ["4xf32", "1xi32", "1xi32", "2xf32"]),
        ("add", "", [HALVES] * 3),
        ("typecast", "", [SHIFTED, "2xi8"]),
    ],
)
def test_accepted(name, attributes, types):
    assert f"ttir.{name}" in [op.name for op in parse_op(name, attributes, types).walk()]
