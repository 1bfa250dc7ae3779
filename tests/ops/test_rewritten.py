"""Upstream's TTNN text, with ops that are planned again in their place."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp

import ttmlir_py
from tests.harness import F, Row, bf16, f32, i32, torch, u32
from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.attributes.quantization import Quantization
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import Note
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.types import spec_of, tensor_type
from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.tensors import (
    DRAM,
    HOST,
    CoreRange,
    Layout,
    Memory,
    Scheme,
    Sharding,
    Space,
    TensorSpec,
)
from ttmlir_py.numerics.comparison import compare
from ttmlir_py.passes.devices import RegisterDevice
from ttmlir_py.passes.options import Options
from ttmlir_py.passes.registry import run_passes
from ttmlir_py.passes.verify_memory import verify_memory
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.model import ModelDevice
from ttmlir_py.runtime.vendor.library import Kind

TWO_SHARDS = Memory(Space.L1, Sharding(Scheme.HEIGHT, (CoreRange(0, 0, 1, 0),), 32, 64))


def tiles(tensor, memory=DRAM):
    return TensorSpec(tensor.shape, tensor.dtype, Layout.TILE, memory)


def call(name, operands, results, expected, *, id=None, **params):
    """A row of one op on tiles in DRAM. `name` may be a function that builds several."""

    def build(b, *arguments):
        given = iter(arguments)
        inputs = [tensor and next(given) for tensor in operands]
        op = b.emit(OPS[f"ttnn.{name}"], inputs, params, list(map(tiles, results)))
        return list(op.results) or inputs[:1]

    return Row(name if callable(name) else build, operands, expected, id=id or name)


def compiled(row, system="n150"):
    function = FuncOp("main", ([tensor_type(tiles(each)) for each in row.operands if each], []))
    block = function.body.block
    block.add_op(ReturnOp(*row.op(Builder(block), *block.args)))
    function.update_function_type()
    module = ModuleOp([function])
    run_passes(module, [RegisterDevice(Options.of(system=system))])
    binary = ttmlir_py.compile(print_module(module)).binary
    verify_memory(binary)
    return binary


def conv3d(b, x, weight):
    blocks = {"groups": 1, "c_in_block": 16, "alignment": 32}
    matrix = b(ttnn.PrepareConv3dWeightsOp, weight, result=tiles(bf16(8 * 32, 5)), **blocks)
    sizes = {"input_depth": 3, "input_height": 4, "input_width": 5, "batch_size": 1}
    steps = {"kernel_size": (2, 2, 2), "stride": (1, 1, 1), "padding": (0, 0, 0), "groups": 1}
    settings = sizes | steps | {"conv3d_config": Config("conv3d_config", c_in_block=16)}
    result = tiles(bf16(1, 2, 3, 4, 5))
    return [b(ttnn.Conv3dOp, x, matrix, in_channels=32, out_channels=5, result=result, **settings)]


def prepared_conv_transpose2d(b, x, weight, bias):
    sizes = {"batch_size": 1, "input_height": 4, "input_width": 8, "groups": 1}
    steps = {"kernel_size": (2, 2), "stride": (2, 2), "padding": (0, 0), "dilation": (1, 1)}
    config = Config("conv2d_config", weights_dtype=DataType.BF16)
    shared = sizes | steps | {"in_channels": 32, "out_channels": 64, "conv2d_config": config}
    memory = Config("memory_config", buffer_type=Space.DRAM, tensor_memory_layout="interleaved")
    source = {"input_memory_config": memory, "input_tensor_layout": Layout.TILE}

    def prepared(cls, value, result, **params):
        rows = TensorSpec(*spec_of(value)[:2], Layout.ROW_MAJOR, HOST)
        value = b(ttnn.FromDeviceOp, value, result=spec_of(value).with_memory(HOST))
        value = b(ttnn.ToLayoutOp, value, result=rows)
        params |= shared | source | {"input_dtype": DataType.BF16}
        return b(cls, value, result=tiles(result), **params)

    form = {"weights_format": "IOHW", "has_bias": True}
    weight = prepared(ttnn.PrepareConvTranspose2dWeightsOp, weight, bf16(1, 1, 128, 64), **form)
    bias = prepared(ttnn.PrepareConvTranspose2dBiasOp, bias, bf16(1, 1, 1, 64))
    shared |= {"output_padding": (0, 0), "result": tiles(bf16(1, 1, 128, 64))}
    return [b(ttnn.ConvTranspose2dOp, x, weight, bias, **shared)]


def conv_transpose2d(x, weight, bias):
    images = F.conv_transpose2d(x.reshape(1, 4, 8, 32).movedim(3, 1), weight, bias.ravel(), 2)
    return images.movedim(1, 3).reshape(1, 1, 128, 64)


def quantize_and_back(b, x, scale, zero):
    quantized = b(ttnn.QuantizeOp, x, scale, zero, result=tiles(i32(3, 40)))
    integers = Quantization(DataType.I32, DataType.F32, (0.25,), (3,), None, None)
    quantized._type = tensor_type(tiles(i32(3, 40)), integers)
    return [b(ttnn.DequantizeOp, quantized, scale, zero, result=tiles(f32(3, 40)))]


def sharded_maximum(b, x):
    shards = b(ttnn.ToMemoryConfigOp, x, result=tiles(bf16(64, 64), TWO_SHARDS))
    return [b(ttnn.MaxOp, shards, dim_arg=(1,), keep_dim=True, result=tiles(bf16(64, 1)))]


def pooled(x):
    results = F.max_pool2d(x.reshape(1, 4, 6, 32).movedim(3, 1), 2, return_indices=True)
    return [each.movedim(1, 3).reshape(1, 1, 6, 32) for each in results]


def chunked_attention(query, key, value, table, start):
    key, value = (cache[table[0]].transpose(0, 1).flatten(1, 2)[None] for cache in (key, value))
    mask = torch.arange(64) <= start + torch.arange(32)[:, None]
    return F.scaled_dot_product_attention(query, key, value, mask)


def latent_decode(query, key, table, position):
    key = key[table[0], 0].flatten(0, 1)[: position + 1]
    return F.scaled_dot_product_attention(query, key[None, None], key[None, None, :, :32])


def updated(cache, rows, position):
    cache[:, :, position[0]] = rows[0].transpose(0, 1)
    return cache


def rotated_pairs(x, cos, sin, _):
    return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin


_CONV1D = {"in_channels": 8, "out_channels": 4, "batch_size": 2, "input_length": 9, "groups": 1}
_POOL = {"batch_size": 1, "input_height": 4, "input_width": 6, "channels": 32, "ceil_mode": False}
_ROWS = {"column": False, "fill_out_of_bounds": False, "sizes": (50,), "windows": (1,)}

ROWS = [
    call("assign", [bf16(3, 40)], [f32(3, 40)], lambda x: x),
    call("dropout", [bf16(3, 40)], [bf16(3, 40)], lambda x: x),
    call(
        "rows_gather",
        [bf16(1, 50, 64), i32(1, 1, 40, low=-3, high=60)],
        [bf16(1, 40, 64)],
        lambda table, rows: table[0, rows[0].clamp(0, 49)],
        **_ROWS,
    ),
    call(
        "update_cache",
        [bf16(2, 4, 64, 32), bf16(1, 4, 2, 32), i32(1, values=[37])],
        [],
        updated,
        batch_offset=0,
    ),
    call(
        "global_avg_pool2d", [bf16(2, 3, 5, 8)], [bf16(2, 1, 1, 8)], lambda x: x.mean((1, 2), True)
    ),
    call(
        "group_norm",
        [f32(2, 1, 9, 8), None, f32(8), f32(8)],
        [f32(2, 1, 9, 8)],
        lambda x, _, w, b: F.group_norm(x.movedim(3, 1), 2, w, b).movedim(1, 3),
        num_groups=2,
    ),
    call(
        "batch_norm_inference",
        [f32(2, 3, 4, 5), f32(1, 3, 1, 1), f32(1, 3, 1, 1, low=0.5), None, f32(1, 3, 1, 1)],
        [f32(2, 3, 4, 5)],
        lambda x, mean, var, _, b: F.batch_norm(x, mean.ravel(), var.ravel(), bias=b.ravel()),
    ),
    call(
        "dit_rms_norm_unary_fused",
        [f32(3, 64), f32(64), None, f32(3, 64)],
        [f32(3, 64)],
        lambda x, w, _, residual: F.silu(F.rms_norm(x + residual, (64,), w, 1e-5)),
        activation="silu",
    ),
    call(
        "conv1d",
        [bf16(2, 9, 8), bf16(4, 8, 3), bf16(1, 1, 1, 4)],
        [bf16(1, 1, 10, 4)],
        lambda x, w, b: F.conv1d(x.mT, w, b.ravel(), 2, 1).mT.reshape(1, 1, 10, 4),
        **_CONV1D | {"kernel_size": 3, "stride": 2, "padding": (1, 1), "dilation": 1},
    ),
    call(
        conv3d,
        [bf16(1, 3, 4, 5, 32), bf16(5, 20, 2, 2, 2)],
        [],
        lambda x, w: F.conv3d(x[..., :20].movedim(4, 1), w).movedim(1, 4),
        id="conv3d",
    ),
    call(
        prepared_conv_transpose2d,
        [bf16(1, 1, 32, 32), bf16(32, 64, 2, 2), bf16(1, 1, 1, 64)],
        [],
        conv_transpose2d,
        id="conv_transpose2d",
    ),
    call(
        "sampling",
        [bf16(2, 32), i32(2, 32), u32(2, values=1), bf16(2, values=1), bf16(2, values=1)],
        [i32(2)],
        lambda scores, tokens, *_: tokens.gather(1, scores.argmax(1, True))[:, 0],
    ),
    call(
        "max_pool2d_with_indices",
        [bf16(1, 1, 24, 32)],
        [bf16(1, 1, 6, 32), u32(1, 1, 6, 32)],
        pooled,
        **_POOL | {"kernel_size": (2, 2), "stride": (2, 2), "padding": (0, 0), "dilation": (1, 1)},
    ),
    call(
        quantize_and_back,
        [f32(3, 40), f32(1, values=[0.25]), i32(1, values=[3])],
        [],
        lambda x, scale, zero: torch.fake_quantize_per_tensor_affine(x.float(), 0.25, 3, -99, 99),
        id="quantize",
    ),
    call(
        "chunked_scaled_dot_product_attention",
        [
            bf16(1, 2, 32, 32),
            *[bf16(3, 2, 32, 32)] * 2,
            i32(1, 2, values=[2, 0]),
            i32(1, values=32),
        ],
        [bf16(1, 2, 32, 32)],
        chunked_attention,
    ),
    call(
        "paged_flash_multi_latent_attention_decode",
        [
            *(bf16(1, 1, 4, 64), bf16(3, 1, 32, 64), None),
            *(i32(1, 2, values=[2, 0]), None, i32(1, values=40)),
        ],
        [bf16(1, 1, 4, 32)],
        lambda query, key, _, table, __, position: latent_decode(query, key, table, position),
        head_dim_v=32,
    ),
    call(
        "flash_mla_prefill",
        [bf16(1, 2, 32, 64), bf16(1, 1, 32, 64), bf16(1, 1, 32, 32)],
        [bf16(1, 2, 32, 32)],
        lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True, enable_gqa=True),
        head_dim_v=32,
    ),
    call(
        "nlp_concat_heads",
        [bf16(2, 3, 32, 32)],
        [bf16(2, 1, 32, 96)],
        lambda x: torch.cat(x.split(1, 1), -1),
    ),
    call(
        "nlp_concat_heads_decode",
        [bf16(1, 8, 32, 32)],
        [bf16(1, 1, 32, 64)],
        lambda x: F.pad(x[:, :, :2].flatten(2), (0, 0, 0, 24))[None],
        num_heads=2,
    ),
    call(
        "nlp_create_qkv_heads_decode",
        [bf16(1, 1, 8, 128)],
        [bf16(1, 8, 2, 32), bf16(1, 8, 1, 32), bf16(1, 8, 1, 32)],
        lambda x: x.reshape(1, 8, 4, 32).split([2, 1, 1], 2),
        num_heads=2,
        num_kv_heads=1,
    ),
    call(
        "rotary_embedding_llama",
        [
            *(bf16(1, 2, 32, 64), bf16(1, 1, 32, 64), bf16(1, 1, 32, 64)),
            bf16(1, 1, 32, 32, values=np.kron(np.eye(16), [[0, 1], [-1, 0]])),
        ],
        [bf16(1, 2, 32, 64)],
        rotated_pairs,
    ),
]
rows = pytest.mark.parametrize("row", ROWS, ids=[row.id for row in ROWS])


def assert_right(row):
    binary, inputs = compiled(row), row.inputs()
    with Executor(binary, ModelDevice(binary.system, settings=binary.settings)) as executor:
        results = executor.run(inputs)
    for result, expected in zip(results, row.expected(inputs), strict=True):
        comparison = compare(result, expected, 1e-2)
        assert comparison.passed, str(comparison)


@rows
def test_model(row):
    assert_right(row)


@rows
def test_vendor(row, vendor, vendor_kind):
    """The device itself checks each result's type against the plan."""
    if vendor_kind is not Kind.MOCK:
        pytest.skip("needs the mock")
    binary = compiled(row, vendor.system)
    with Executor(binary, vendor.for_binary(binary)) as executor:
        shapes = [result.shape for result in executor.run(row.inputs())]
    assert shapes == [port.spec.shape for port in binary.functions[0].outputs]


def test_shards_without_a_known_footprint_run_interleaved():
    row = Row(sharded_maximum, [bf16(64, 64)], lambda x: x.amax(1, True))
    with pytest.warns(Note, match=r"1 sharded op.*'ttnn.max'"):
        assert_right(row)


def test_a_wrong_result_shape_is_refused_at_its_place():
    row = call("rows_gather", [bf16(1, 50, 64), i32(1, 1, 4)], [bf16(1, 5, 64)], None, **_ROWS)
    with pytest.raises(CompileError, match=r"'ttnn\.rows_gather' op gives 1x4x64"):
        compiled(row)


@pytest.mark.filterwarnings("ignore::ttmlir_py.dialects.diagnostics.Note")
@pytest.mark.parametrize("name", ["bert_base", "llama_1b", "mlp", "resnet50"])
def test_upstreams_sharded_programs_fit(shared, name):
    path = shared / "cases" / "benchmarks" / name / "upstream_O2.mlir"
    verify_memory(ttmlir_py.compile(path).binary)
