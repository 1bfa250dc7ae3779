import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from xdsl.dialects.builtin import ModuleOp

from tests.schemas.strategies import systems
from ttmlir_py.dialects import codecs, ttcore
from ttmlir_py.dialects.diagnostics import Source
from ttmlir_py.dialects.parser import parse_module, read_text
from ttmlir_py.dialects.parser.attributes import AttributeParser
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.types import spec_of_type
from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config, Dense, Params
from ttmlir_py.hardware.tensors import (
    CoreRange,
    Layout,
    Memory,
    Scheme,
    Sharding,
    Space,
    TensorSpec,
)


def attribute(text, after=""):
    return parse_module(f"module attributes {{test.it = {text}}} {{}}\n{after}").attributes[
        "test.it"
    ]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(systems())
def test_every_system_survives_its_text(system):
    module = ModuleOp([])
    ttcore.set_discardable(module.attributes, ttcore.SYSTEM_DESC, system)
    assert ttcore.system_of(parse_module(print_module(module))) == system


@pytest.mark.parametrize(
    "text",
    [
        "#ttnn.shape<>",
        "#ttnn.shape<0x16>",
        "#ttnn<mesh_offset 0x0>",
        "#ttcore.reduce_type<sum>",
        "#ttnn.core_range_set<>",
        "#ttnn.conv2d_slice_config<l1_full, 0>",
        "#ttir<flattened_compat batch_size = 1, input_height = 2, input_width = 3>",
        "#ttnn.unary_with_param<op_type = leaky_relu, params = [5.000000e-01 : f32]>",
        "#ttnn.conv2d_config<weights_dtype = f32, activation = <op_type = relu>>",
        "#ttnn.memory_config<<l1>, <height_sharded>, #ttnn.shard_spec<"
        "<[#ttnn.core_range<(0,0), (10,9)>]>, <3680x32>, <row_major>>>",
    ],
)
def test_attributes_print_as_they_were_read(text):
    assert str(attribute(text)) == text


def test_a_config_is_plain_values():
    text = "#ttnn.conv2d_config<act_block_h_override = 64, activation = <op_type = relu>>"
    relu = Config("unary_with_param", op_type="relu")
    expected = Config("conv2d_config", activation=relu, act_block_h_override=64)
    assert codecs.CONFIG.decode(attribute(text)) == expected


def test_a_plan_survives_its_text():
    plan = Params(strategy="blocks", blocks=(8, 4), cb_bytes=1 << 33, share=0.1, is_view=False)
    assert codecs.PARAMS.decode(attribute(str(codecs.PARAMS.encode(plan)))) == plan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dense<0xFF800000> : tensor<2xf32>", np.float32(-np.inf)),
        ("dense<0xFF80> : tensor<4096x4096xbf16>", np.array(-np.inf, ml_dtypes.bfloat16)),
        ("dense<[0.0, -0.0]> : tensor<2xf32>", np.float32([0.0, -0.0])),
        ("dense<[0.1, 1.00390625]> : tensor<2xbf16>", np.array([0.1, 1], ml_dtypes.bfloat16)),
        ("dense<1.0e6> : tensor<f16>", np.float16(np.inf)),
        ("dense<[[1], [-2]]> : tensor<2x1xi64>", np.int64([1, -2])),
        ("dense<255> : tensor<3xi8>", np.int8(-1)),
        ('dense<"0x0000803F00000040"> : tensor<2xf32>', np.float32([1, 2])),
        ('dense<"0x0501"> : tensor<9xi1>', np.bool_([1, 0, 1, 0, 0, 0, 0, 0, 1])),
        ("dense<> : tensor<0xf32>", np.float32([])),
    ],
)
def test_constants_hold_their_exact_bytes(text, expected):
    assert bytes(codecs.DENSE.decode(attribute(text)).data) == expected.tobytes()


@pytest.mark.parametrize("dtype", [d for d in DataType if not d.is_block_float])
@pytest.mark.parametrize("shape", [(), (2, 3, 16), (300,)])
def test_any_bits_survive_their_text(dtype, shape):
    spec = TensorSpec(shape, dtype)
    top = 2 if dtype is DataType.BOOL else 256
    data = np.random.default_rng(0).integers(0, top, spec.volume * dtype.element_bytes, np.uint8)
    dense = Dense(spec, data.tobytes())
    assert codecs.DENSE.decode(attribute(str(codecs.DENSE.encode(dense)))) == dense


def test_resources_belong_to_their_file():
    for digits in ["01000200", "03000400"]:
        section = f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{digits}" }} }} #-}}'
        dense = codecs.DENSE.decode(attribute("dense_resource<w> : tensor<2xi16>", section))
        assert dense.data.hex() == digits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dense<[1, 2, 3]> : tensor<2xi32>", "3 elements are not nested as those of 2xsi32"),
        ("dense<[[1, 2], [3], [4, 5, 6]]> : tensor<3x2xi32>", "not nested"),
        ("dense<1.5> : tensor<2xi32>", "'1.5' is not a value of type si32"),
        ("dense<-1> : tensor<2xui8>", "'-1' is not a value of type u8"),
        ('dense<"0x000000"> : tensor<2xf32>', "takes 8 bytes, but 3 are given"),
        ("dense_resource<__elided__> : tensor<2xf32>", "no data for the resource '__elided__'"),
        ("tensor<3x!quant.uniform<i8:f32:0, {1.0}>>", "axis 0 has size 3, but 1 scales"),
    ],
)
def test_bad_constants_and_types_are_refused(text, message):
    with pytest.raises(CompileError, match=re.escape(message)):
        attribute(text)


def test_a_sharded_layout_gives_its_cores_and_shard():
    type = attribute(
        "tensor<2x60x64xsi32, #ttnn.ttnn_layout<(d0, d1, d2) -> (d0 * 64 + d1, d2), <2x1>, "
        "memref<2x2x!ttcore.tile<32x32, si32>, #ttnn.buffer_type<l1>>, <height_sharded>, "
        "core_ranges = <[#ttnn.core_range<(0,3), (1,3)>]>>>"
    )
    memory = Memory(Space.L1, Sharding(Scheme.HEIGHT, (CoreRange(0, 3, 1, 3),), 64, 64))
    assert spec_of_type(type) == TensorSpec((2, 60, 64), DataType.I32, Layout.TILE, memory)


@pytest.mark.parametrize("model", ["mlp", "resnet50"])
def test_layouts_print_as_upstream_prints_them(shared, model):
    def layouts(text):
        return set(re.findall(r"^#ttnn_layout\d* = (.*)", text, re.MULTILINE))

    text = read_text(shared / "cases/benchmarks" / model / "upstream_O2.mlir")
    assert layouts(print_module(parse_module(text))) == layouts(text)


def test_attributes_compare_by_their_data():
    def constant(number):
        return AttributeParser(Source("", f"dense<{number}> : tensor<i32>")).parse_attribute()

    assert constant(1) == constant(1)
    assert len({constant(1), constant(1), constant(2)}) == 2
