import pytest

from tests.harness import Row, f32, i8, i32, op_tests, torch, u8
from ttmlir_py.errors import CompileError

SCALES, ZEROS = [0.5, 0.03125, 0.25], [10, -20, 0]
PER_TENSOR = "!quant.uniform<i8:f32, 0.015625:-3>"
UNSIGNED = "!quant.uniform<u8:f32, 0.0625:128>"
PER_AXIS = "!quant.uniform<i32:f32:1, {0.5:10, 0.03125:-20, 0.25}>"


def program(op, source, target, figures=0, attributes=""):
    types = [f"tensor<2x3x40x{source}>", *["tensor<3xf32>", "tensor<3xi32>"] * figures]
    names = [f"%arg{index}" for index in range(len(types))]
    arguments = ", ".join(f"{name}: {type}" for name, type in zip(names, types, strict=True))
    result = f"tensor<2x3x40x{target}>"
    return f"""func.func @main({arguments}) -> {result} {{
      %0 = "ttir.{op}"({", ".join(names)}) {attributes} : ({", ".join(types)}) -> {result}
      return %0 : {result}
    }}"""


def quantized(x, scale, zero, least=-(2**31), most=2**31 - 1):
    """PyTorch's rounding and clamping, in stored units."""
    return torch.fake_quantize_per_tensor_affine(x, scale, zero, least, most) / scale + zero


def by_channel(x, scales=SCALES, zeros=ZEROS):
    channels = zip(x.unbind(1), scales, zeros, strict=True)
    return torch.stack([quantized(*channel) for channel in channels], 1)


def real(q):
    return (q - torch.tensor(ZEROS)[:, None]) * torch.tensor(SCALES)[:, None].double()


FIGURES = [f32(3, values=SCALES), i32(3, values=ZEROS)]
SWAPPED = [f32(3, values=SCALES[::-1]), i32(3, values=ZEROS[::-1])]
ALONG = "<{axis = 1 : i32}>"

ROWS = [
    Row(
        program("quantize", "f32", PER_TENSOR),
        [f32(2, 3, 40)],
        lambda x: quantized(x, 2**-6, -3, -128, 127),
    ),
    Row(program("quantize", "f32", PER_AXIS), [f32(2, 3, 40)], by_channel),
    Row(program("dequantize", UNSIGNED, "f32"), [u8(2, 3, 40)], lambda q: (q - 128) / 16),
    Row(program("dequantize", PER_AXIS, "bf16"), [i32(2, 3, 40)], real),
    Row(
        program("requantize", PER_TENSOR, UNSIGNED),
        [i8(2, 3, 40)],
        lambda q: quantized((q + 3) / 64, 2**-4, 128, 0, 255),
    ),
    Row(
        program("quantize_unrolled", "f32", PER_AXIS, 1, ALONG),
        [f32(2, 3, 40), *FIGURES],
        lambda x, *_: by_channel(x),
    ),
    Row(
        program("dequantize_unrolled", PER_AXIS, "f32", 1, ALONG),
        [i32(2, 3, 40), *FIGURES],
        lambda q, *_: real(q),
    ),
    Row(
        program("requantize_unrolled", PER_AXIS, PER_AXIS, 2, ALONG),
        [i32(2, 3, 40), *FIGURES, *SWAPPED],
        lambda q, *_: by_channel(real(q), SCALES[::-1], ZEROS[::-1]),
    ),
]

test_reference, test_model, test_vendor = op_tests(ROWS)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("i32", PER_TENSOR, "input must have a float type"),
        ("f32", "i8", "result must have a quantized type"),
        ("f32", "!quant.uniform<i8:f32, 0.5:200>", "zero point 200"),
    ],
)
def test_wrong_types_are_refused(source, target, message):
    with pytest.raises(CompileError, match=message):
        Row(program("quantize", source, target), []).compile("n150")
