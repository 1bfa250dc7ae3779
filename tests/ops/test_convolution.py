import pytest

from tests.harness import F, Row, bf16, f32, i32, op_tests, torch
from ttmlir_py.errors import CompileError


def channels_first(x):
    return x.movedim(-1, 1)


def margins(padding, rank):
    """PyTorch's padding, last dimension first, from TTIR's."""
    values = (padding,) if isinstance(padding, int) else padding
    values = values * (2 * rank // len(values))
    return [n for dim in reversed(range(rank)) for n in (values[dim], values[rank + dim])]


def conv(x, weight, bias=None, *, id, stride=1, padding=0, dilation=1, groups=1, **more):
    rank = len(x.shape) - 2

    def expected(x, weight, bias=None):
        mode = "replicate" if more.get("padding_mode") == "replicate" else "constant"
        images = F.pad(channels_first(x), margins(padding, rank), mode)
        sums = getattr(F, f"conv{rank}d")(images, weight, None, stride, 0, dilation, groups)
        sums = sums.movedim(1, -1) + (0 if bias is None else bias)
        return getattr(F, more["activation"])(sums) if "activation" in more else sums

    operands = [x, weight] + [bias] * (bias is not None)
    return Row(
        f"conv{rank}d",
        operands,
        expected,
        id=id,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        **more,
    )


def transposed(x, weight, bias=None, *, id, stride=1, padding=0, extra=0, dilation=1, groups=1):
    def expected(x, weight, bias=None):
        sums = F.conv_transpose2d(
            channels_first(x).double(), weight.double(), None, stride, 0, extra, groups, dilation
        )
        sums = F.pad(sums, [-n for n in margins(padding, 2)]).movedim(1, -1).to(x.dtype)
        return sums + (0 if bias is None else bias)

    return Row(
        "conv_transpose2d",
        [x, weight] + [bias] * (bias is not None),
        expected,
        id=id,
        stride=stride,
        padding=padding,
        output_padding=extra,
        dilation=dilation,
        groups=groups,
    )


def weights(*shape):
    return bf16(*shape, parameter=True)


ROWS = [
    conv(bf16(2, 9, 11, 3), weights(8, 3, 3, 3), weights(1, 1, 1, 8), padding=1, id="plain"),
    conv(f32(1, 8, 8, 33), f32(31, 33, 2, 3), stride=(2, 1), id="weights-are-inputs"),
    conv(bf16(1, 9, 8, 4), weights(4, 4, 3, 3), padding=(0, 1, 2, 3), id="asymmetric"),
    conv(bf16(1, 12, 12, 8), weights(6, 4, 3, 3), dilation=(2, 3), groups=2, id="grouped-dilated"),
    conv(bf16(2, 7, 7, 40), weights(40, 1, 3, 3), padding=1, groups=40, id="depthwise"),
    conv(bf16(1, 6, 6, 8), weights(16, 2, 1, 1), weights(1, 1, 1, 16), groups=4, id="grouped-1x1"),
    conv(bf16(2, 5, 5, 16), weights(8, 16, 1, 1), activation="relu", id="pointwise-relu"),
    conv(bf16(1, 6, 6, 8), weights(8, 8, 3, 3), weights(1, 1, 1, 8), activation="silu", id="silu"),
    conv(bf16(2, 16, 16, 3), weights(40, 3, 8, 8), stride=8, id="patches"),
    conv(bf16(5, 3, 4, 2), weights(7, 2, 3, 4), id="whole-image"),
    conv(bf16(2, 40, 3, 8), weights(8, 8, 3, 3), padding=(1, 0), id="narrow-result"),
    conv(f32(2, 4, 4, 3), f32(5, 3, 3, 3), f32(2, 2, 2, 5), id="bias-for-each-pixel"),
    conv(
        i32(1, 5, 6, 4, low=-9999, high=9999), i32(6, 2, 2, 3), padding=1, groups=2, id="integers"
    ),
    conv(bf16(2, 19, 6), weights(4, 6, 3), weights(1, 1, 4), stride=2, padding=(2, 0), id="1d"),
    conv(bf16(1, 33, 32), weights(32, 1, 4), padding=(3, 0), groups=32, id="1d-depthwise"),
    conv(f32(28, 4064, 1), f32(1, 1, 3), id="1d-of-one-channel"),
    conv(bf16(1, 99, 8), weights(8, 1, 3), stride=2, groups=8, id="1d-depthwise-strided"),
    conv(bf16(2, 5, 6, 7, 4), weights(8, 4, 3, 2, 3), stride=(2, 1, 1), padding=1, id="3d"),
    conv(
        f32(1, 3, 4, 4, 4),
        f32(6, 2, 2, 3, 3),
        f32(1, 1, 1, 1, 6),
        padding=(1, 2, 1),
        groups=2,
        padding_mode="replicate",
        id="3d-grouped-replicate",
    ),
    Row(
        "conv2d",
        [f32(2, 3, 8, 9), f32(5, 3, 3, 3), f32(1, 5, 1, 1)],
        lambda x, weight, bias: torch.conv2d(x, weight, bias.ravel(), padding=1),
        id="channels-first",
        stride=1,
        padding=1,
        dilation=1,
        groups=1,
        channel_dim=1,
        height_dim=2,
        width_dim=3,
    ),
    transposed(
        bf16(2, 5, 6, 8), weights(8, 4, 3, 3), stride=2, padding=1, extra=1, id="transposed"
    ),
    transposed(
        f32(1, 4, 5, 6),
        f32(6, 2, 2, 3),
        f32(1, 1, 1, 4),
        stride=(3, 2),
        padding=(0, 1, 1, 2),
        dilation=(2, 1),
        groups=2,
        id="transposed-grouped",
    ),
    transposed(bf16(1, 6, 6, 4), weights(4, 4, 2, 2), stride=2, padding=3, id="transposed-crops"),
    transposed(
        i32(1, 3, 4, 4), i32(4, 3, 3, 2), stride=2, extra=1, groups=2, id="transposed-integers"
    ),
    transposed(
        i32(2, 3, 4, 4),
        i32(4, 3, 3, 4),
        i32(1, 1, 1, 6),
        stride=(4, 1),
        padding=(3, 0, 1, 2),
        extra=(3, 1),
        dilation=(3, 2),
        groups=2,
        id="transposed-integers-with-every-setting",
    ),
    transposed(bf16(1, 16, 16, 21), weights(21, 21, 64, 64), stride=32, id="transposed-by-32"),
    conv(f32(1, 800, 801, 1), f32(3, 1, 3, 2), padding=1, id="bands-of-a-large-image"),
    conv(bf16(2, 12, 12, 8), weights(64, 8, 1, 1), weights(1, 1, 1, 64), stride=2, id="shortcut"),
    conv(bf16(2, 12, 12, 16), weights(128, 16, 1, 1), stride=2, id="shortcut-without-bias"),
    conv(f32(1, 7, 6, 7, 3), f32(4, 3, 2, 2, 3), dilation=(3, 1, 2), id="3d-dilated"),
]

test_reference, test_model, test_vendor = op_tests(ROWS)


def test_a_bias_must_broadcast():
    row = conv(f32(1, 4, 4, 3), f32(2, 3, 1, 1), f32(1, 3, 1, 2), id="bias")
    with pytest.raises(CompileError, match="bias 1x3x1x2 must broadcast to the result 1x4x4x2"):
        row.compile("n150")
