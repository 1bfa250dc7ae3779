"""Layers and functions against PyTorch. A row holds several, as each export takes a while."""

import itertools
import os
from math import inf, nan
from pathlib import Path

import pytest

import ttmlir_py

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
torch.manual_seed(0)
randn, tensor = torch.randn, torch.tensor


def integers(low, high, *shape):
    return torch.randint(low, high, shape)


class Each(nn.Module):
    """Gives the same arguments to several layers."""

    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, *arguments):
        return [layer(*arguments) for layer in self.layers]


def attend(query, key, value, mask, bias):
    attention = F.scaled_dot_product_attention
    half = key[:, :2], value[:, :2]
    repeated = [x[:, :, None].expand(2, 2, 2, 6, 8).reshape(2, 4, 6, 8) for x in half]
    return (
        attention(query, key, value, mask),
        attention(query, key, value, bias, scale=0.5),
        attention(query, key, value, is_causal=True),
        attention(query, key, value, torch.ones(6, 6).tril().bool()),
        attention(query, key, value, torch.ones(6, 6).triu().bool()),
        attention(query[:, :, :3], key, value[..., :5], is_causal=True),
        attention(query, key, value, mask, is_causal=True),
        attention(query, *half, enable_gqa=True),
        attention(query, *repeated),
        attention(query[0, 0], key[0, 0], value[0, 0]),
        attention(query[0], key[0], value[0], mask[0]),
        attention(query, key[:1], value[:1]),
    )


def assign(x, y, index):
    a, b, c, d, e, f = (x.clone() for _ in range(6))
    a[:, 1:3] = y[:, :2]
    a[0] = 1
    b[:, ::2] = y[:, :3]
    c[:, index] = y[:, :3]
    d[x > 0] = 2.0
    e[index % 3, :, index] += 1
    f.diagonal(0, 1, 2).mul_(3)
    return a, b, c, d, e, f, x.index_add(1, index.abs() % 2, y[:, :3]), x.masked_scatter(y > 0, y)


def write_through_aliases(x):
    a, b, c = x * 2, x * 3, x * 4
    view = a.view(-1)
    a.add_(1)
    F.dropout(b, training=False).relu_()
    c.split(2)[0].mul_(3)
    c.data.add_(x.data)
    return view, b, c


def rotate(x, angles, position):
    turns = torch.polar(torch.ones(5, 3), torch.arange(15.0).view(5, 3))
    pairs = torch.view_as_complex(x.unflatten(-1, (3, 2)))
    own = torch.polar(angles.abs(), angles).mT[:, -3:].unsqueeze(0)
    return [torch.view_as_real(pairs * each) for each in (turns, turns[position], own)]


def apply_each(names):
    return lambda *operands: [getattr(torch, name)(*operands) for name in names.split()]


SEQUENCE, IMAGE, VOLUME = randn(2, 4, 9), randn(2, 4, 7, 9), randn(1, 4, 5, 6, 7)
CUBE, WHOLE = randn(3, 5, 5), integers(-20, 20, 3, 5)
DIVISORS = tensor([-7, -2, 1, 3, 5])
BLIND_ROW = (torch.rand(2, 1, 6, 6) > 0.3) & (torch.arange(6) != 2)[:, None]

# fmt: off
LAYERS = {
    "activations": (Each(
        nn.CELU(0.5), nn.ELU(0.7), nn.GELU(), nn.GELU("tanh"), nn.GLU(1), nn.Hardshrink(),
        nn.Hardsigmoid(), nn.Hardswish(), nn.Hardtanh(), nn.LeakyReLU(0.2), nn.LogSigmoid(),
        nn.LogSoftmax(1), nn.Mish(), nn.PReLU(4), nn.ReLU(), nn.ReLU6(), nn.RReLU(), nn.SELU(),
        nn.SiLU(), nn.Sigmoid(), nn.Softmax(-1), nn.Softmax2d(), nn.Softmin(0), nn.Softplus(2),
        nn.Softshrink(), nn.Softsign(), nn.Tanh(), nn.Tanhshrink(), nn.Threshold(0.1, 3),
    ), IMAGE * 3),
    "linear and shapes": (Each(
        nn.Linear(9, 5), nn.Linear(9, 1, bias=False), nn.Identity(), nn.Flatten(), nn.Dropout(),
        nn.Dropout2d(), nn.AlphaDropout(), nn.Unflatten(3, (3, 3)), nn.PixelShuffle(2),
        nn.Sequential(nn.PixelShuffle(2), nn.PixelUnshuffle(2)), nn.ChannelShuffle(2),
        nn.Sequential(nn.Unfold(3, padding=1, stride=2), nn.Fold((7, 9), 3, padding=1, stride=2)),
    ), IMAGE),
    "pairs": (Each(
        nn.Bilinear(6, 6, 3), nn.CosineSimilarity(), nn.PairwiseDistance(), nn.MSELoss(),
        nn.L1Loss(), nn.SmoothL1Loss(), nn.BCEWithLogitsLoss(), nn.CrossEntropyLoss(),
    ), randn(4, 6), torch.rand(4, 6)),
    "convolutions 1d": (Each(
        nn.Conv1d(4, 6, 3, 2, 1), nn.Conv1d(4, 4, 3, padding="same", dilation=2, groups=2),
        nn.ConvTranspose1d(4, 3, 3, 2, 1, 1),
    ), SEQUENCE),
    "convolutions 2d": (Each(
        nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0)), nn.Conv2d(4, 8, 3, groups=4, bias=False),
        nn.Conv2d(4, 3, 3, padding=1, padding_mode="reflect"), nn.Conv2d(4, 5, 1),
        nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
    ), IMAGE),
    "convolutions 3d": (Each(
        nn.Conv3d(4, 3, 2, (1, 2, 1), 1), nn.Conv3d(4, 2, 2, dilation=2, groups=2),
        nn.ConvTranspose3d(4, 6, 2, (2, 1, 1), (1, 0, 1), (1, 0, 0), groups=2),
    ), VOLUME),
    "pools 1d": (Each(
        nn.MaxPool1d(3, 2, 1), nn.AvgPool1d(2, ceil_mode=True), nn.LPPool1d(2, 3),
        nn.AdaptiveAvgPool1d(4), nn.AdaptiveMaxPool1d(4, True),
    ), SEQUENCE),
    "pools 2d": (Each(
        nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, dilation=2, ceil_mode=True, return_indices=True),
        nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.AvgPool2d(2, None, 1, True, True, 3),
        nn.LPPool2d(2, 2), nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d((7, 3)),
        nn.AdaptiveAvgPool2d((3, 4)), nn.AdaptiveMaxPool2d((3, 3), True),
    ), IMAGE),
    "pools 3d": (Each(
        nn.MaxPool3d(2, return_indices=True), nn.AvgPool3d(3, 2, 1, True, False),
        nn.AdaptiveAvgPool3d((2, 3, 4)), nn.AdaptiveMaxPool3d(2, True),
    ), VOLUME),
    "windows larger than the image": (Each(
        nn.AvgPool2d(320, ceil_mode=True), nn.AvgPool2d((10, 2), 4, 1, True),
        nn.MaxPool2d(5, 3, 0, 2, True, True),
    ), IMAGE),
    "antialiasing": (lambda x: [
        F.interpolate(x, (3, 11), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")
    ], IMAGE + 3),
    "masked encoder": (
        nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16), 1, None, False), randn(3, 2, 8),
        nn.Transformer.generate_square_subsequent_mask(3),
    ),
    "unpooling": (
        lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2), IMAGE[..., :8],
    ),
    "pads 1d": (Each(
        nn.ConstantPad1d((2, -1), 1.5), nn.ReflectionPad1d((2, 3)), nn.ReplicationPad1d(2),
        nn.CircularPad1d((1, 2)),
    ), SEQUENCE),
    "pads 2d": (Each(
        nn.ZeroPad2d((1, 2, 0, 3)), nn.ReflectionPad2d(2), nn.ReplicationPad2d((1, 0, 2, 1)),
        nn.CircularPad2d(1),
    ), IMAGE),
    "pads 3d": (Each(nn.ZeroPad3d(1), nn.ReflectionPad3d(1), nn.ReplicationPad3d(1)), VOLUME),
    "norms 1d": (Each(
        nn.BatchNorm1d(4), nn.InstanceNorm1d(4), nn.GroupNorm(2, 4), nn.LayerNorm(9),
        nn.LayerNorm((4, 9), elementwise_affine=False), nn.RMSNorm(9), nn.LocalResponseNorm(3),
    ), SEQUENCE),
    "norms 2d": (Each(
        nn.BatchNorm2d(4, affine=False), nn.BatchNorm2d(4, track_running_stats=False),
        nn.InstanceNorm2d(4, affine=True, track_running_stats=True), nn.GroupNorm(4, 4),
    ), IMAGE),
    "norms 3d": (Each(nn.BatchNorm3d(4), nn.InstanceNorm3d(4, affine=True)), VOLUME),
    "upsampling 1d": (Each(nn.Upsample(13), nn.Upsample(5, mode="linear")), SEQUENCE),
    "upsampling 2d": (Each(
        nn.Upsample(scale_factor=2), nn.Upsample((10, 5)), nn.Upsample(None, 1.7, "nearest-exact"),
        nn.Upsample(None, (2, 3), "bilinear"), nn.Upsample(None, 1.5, "bilinear"),
        nn.UpsamplingBilinear2d((9, 4)), nn.Upsample((4, 4), mode="area"),
    ), IMAGE),
    "upsampling, cubic": (nn.Upsample((8, 5), mode="bicubic"), IMAGE),
    "upsampling 3d": (Each(nn.Upsample(None, 2), nn.Upsample(4, mode="trilinear")), VOLUME),
    "upsampling 3d by fractions": (
        Each(
            nn.Upsample(None, (1.5, 2, 0.7)),
            nn.Upsample(None, (1.3, 1, 2.5), "trilinear"),
            nn.Upsample((1, 9, 4), None, "trilinear", align_corners=True),
        ),
        VOLUME,
    ),
    "embeddings": (Each(
        nn.Embedding(11, 6), nn.EmbeddingBag(11, 6), nn.EmbeddingBag(11, 6, mode="max"),
    ), integers(0, 11, 3, 4)),
    "embedding bags": (Each(
        nn.EmbeddingBag(11, 6, mode="sum", include_last_offset=True),
        nn.EmbeddingBag(11, 6, padding_idx=3),
    ), tensor([1, 3, 9, 3, 2, 10]), tensor([0, 2, 2, 6])),
    "recurrent": (Each(
        nn.RNN(4, 5, nonlinearity="relu"), nn.GRU(4, 5, batch_first=True),
        nn.LSTM(4, 5, bidirectional=True, proj_size=3), nn.LSTM(4, 5, 2),
    ), randn(2, 2, 4)),
    "cells": (Each(nn.RNNCell(4, 5), nn.GRUCell(4, 5), nn.LSTMCell(4, 5)), randn(3, 4)),
    "multi-head attention": (
        nn.MultiheadAttention(8, 2, batch_first=True), randn(2, 3, 8), randn(2, 4, 8),
        randn(2, 4, 8), tensor([[False, False, True, True], [False, True, False, False]]),
    ),
    "transformer": (nn.Transformer(8, 2, 1, 1, 16, batch_first=True), *randn(2, 2, 3, 8)),
}

FUNCTIONS = {
    "unary": (apply_each("""
        abs asinh atan ceil cos cosh erf erfc exp exp2 expm1 floor frac neg reciprocal round sign
        signbit sin sinh square trunc logical_not
    """), CUBE * 2),
    "unary on a domain": (lambda x: (
        apply_each("acos asin atanh log log10 log1p log2 logit rsqrt sqrt tan")(x), (x + 1).acosh(),
    ), torch.rand(3, 5) * 0.9 + 0.05),
    "not finite": (
        apply_each("isnan isinf isfinite nan_to_num"), tensor([0, -1.5, inf, -inf, nan]),
    ),
    "binary": (lambda x, y: (
        apply_each("add sub mul div atan2 maximum fmin remainder fmod floor_divide hypot")(x, y),
        x.add(y, alpha=2), 2 - x, 2**x, x**3, x.abs() ** y, x.div(y, rounding_mode="trunc"),
        x.clamp(-0.5, 0.2), x.clamp(min=y), x.lerp(y, 0.3), x.copysign(y), x.round(decimals=1),
    ), CUBE, randn(5)),
    "integers": (lambda x, y: (
        apply_each("add mul div floor_divide remainder fmod bitwise_and bitwise_xor ge")(x, y),
        x.div(y, rounding_mode="trunc"), x // -3, x % 4, ~x, x | 6, x >> 1, x << 2, x**2, x.abs(),
        x.floor(), x.clamp(-3, 7), x * 1000003 + 1, F.pad(x, (1, 0), value=2**24 + 1), x @ y,
    ), WHOLE, DIVISORS),
    "promotion": (lambda x, i, u, m: (
        i * 0.5, i + x, i > 2.5, u + 200, u + i, u > 300, u.sum(), m + m, m + 1, m.sum(), m * x,
        m & ~m[0], i.exp2(), x.int(), x.bool(), i.to(torch.int8) * 9, torch.where(m, i, 0.5),
        i.int() + tensor(3), x.masked_fill(m, -inf), i.logical_xor(x), m.cumsum(1), x.double(),
    ), CUBE[0] * 3, WHOLE[:1], integers(0, 256, 5, 5).byte(), CUBE[1] > 0),
    "reductions": (lambda x, i: (
        apply_each("sum mean amax min argmax argmin var std any all norm")(x), x.sum((0, -1), True),
        x.prod(1), x.max(1), x.min(-1, True), torch.var_mean(x, 1, correction=0), x.logsumexp(2),
        x.norm(1, 0), x.cumsum(1), x.cumprod(-1), (x > 1).any(1), (x > -1).all(0), i.argmin(1),
        F.normalize(x), x.sum().sum(0), i.count_nonzero(), x.sum(dtype=torch.float64),
    ), CUBE, WHOLE),
    "sorting": (lambda x, i: (
        x.sort(1), x.argsort(descending=True), x.topk(2), x.topk(3, 1, False), i.sort(stable=True),
        torch.bucketize(x, tensor([-1.0, 0.0, 1.0])),
    ), CUBE, WHOLE // 8),
    "order statistics": (lambda x, i: (
        x.median(1), i.median(), x.cummax(1), i.cummin(1), x.logcumsumexp(-1), x.histc(4, -1, 2),
        torch.searchsorted(i[0].sort()[0], i, right=True), torch.searchsorted(x.sort()[0], x / 2),
    ), CUBE, WHOLE // 8),
    "numbers from tensors": (
        lambda x, i: (x[i], x[:, i], x / x.max().item(), x + i.item()), CUBE, tensor(-2),
    ),
    "complex rotations": (rotate, randn(2, 5, 6), randn(3, 5), tensor([3])),
    "groups of rows": (
        lambda x, w, ends: F.grouped_mm(x, w, offs=ends),
        torch.rand(7, 8).bfloat16(), torch.rand(3, 8, 8).bfloat16(), tensor([2, 2, 7]).int(),
    ),
    "movement": (lambda x: (
        x.mT, x.flip(0, -1), x.repeat(2, 1, 1, 2), x[-1, 1:-1, ::2], x[:, :1].expand(2, 3, 4, 5),
        x.split(2, 1), x.unbind(), x.roll(2, 1), torch.stack([x, x], -1), x.tril(1), x.triu(),
        torch.cat([x[:, :0], x, x.long()], 1), x.diagonal(1, 1, 2), x.unfold(1, 3, 2), x[:0],
        x.repeat_interleave(2, 1), x.as_strided((2, 3), (4, 2), 1), x.view(torch.int32), x,
        x[0, 0].diag_embed(), torch.zeros_like(x), torch.arange(4) * 2, x[0, 0, 0],
    ), CUBE),
    "indexing": (lambda x, i, j: (
        x[:, i], x[..., i], x[j, i], x[j, :, i], x[:, j, i], x[:, [4, 0, 1]], x[[0, -1], [1, -2]],
        x.index_select(1, i.abs()), x.gather(1, j[None].expand(3, 2, 5)), x.take(j),
        F.one_hot(j, 4), x.repeat_interleave(i.abs(), 0, output_size=6),
        F.pad(j[None], (1, 1), "circular"), x.index_reduce(1, i.abs(), x[:, :3], "amax"),
    ), CUBE, tensor([4, -2, 0]), tensor([[2], [1]])),
    "assignment": (assign, CUBE, randn(3, 5, 5), tensor([4, -2, 2])),
    "writes to new tensors": (lambda x: ((x + 1).relu_().mul_(x), (x * 2).gt_(1)), CUBE),
    "writes through aliases": (write_through_aliases, CUBE),
    "scatters": (lambda x, i, y: (
        x.scatter(0, i[:1], y), x.scatter(0, i, 2.0), x.scatter_add(0, i, y),
        [x.scatter_reduce(0, i, y, kind, include_self=with_self) for kind, with_self in
         itertools.product(["prod", "mean", "amax"], [False, True])],
    ), CUBE[0], integers(0, 5, 4, 5), CUBE[1]),
    "products": (lambda x, y: (
        x @ x, x @ y, y @ x, y @ y, y.outer(y), x[0].mv(y), x.baddbmm(x, x, beta=0.5, alpha=2),
        y.addmm(x[0], x[1], alpha=3), torch.einsum("bij,bkj->ik", x, x), F.linear(y, x[0], y),
        torch.cdist(x, x + 1), torch.cdist(x, x, 1), torch.pdist(x[0]),
        y[0].addmm(x[0], x[1]), y.addbmm(x, x, beta=2),
    ), CUBE, randn(5)),
    "attention": (attend, *randn(3, 2, 4, 6, 8), BLIND_ROW, randn(4, 1, 6)),
    "float32 masks of bfloat16 attention": (
        F.scaled_dot_product_attention, *torch.rand(3, 1, 2, 6, 8).bfloat16(),
        (randn(6, 6) + 200).index_fill(0, tensor(3), torch.finfo(torch.float32).min),
    ),
    "sides too long to square": (
        torch.hypot, tensor([3e25, 0, inf, 1]), tensor([-4e25, 0, inf, 0]),
    ),
    "sampling": (lambda x, volume, grid: (
        F.grid_sample(x, grid[..., :2], align_corners=False),
        F.grid_sample(x, grid[..., :2], "bicubic", "reflection", True),
        F.grid_sample(volume, grid[None], "nearest", "border", False),
    ), IMAGE, VOLUME, randn(2, 3, 3, 3)),
}
# fmt: on

ROWS = LAYERS | FUNCTIONS
RELATIVE_ERROR = 1e-2
"""The matrix unit keeps about ten bits of a float32."""


def compile_row(name, **options):
    model, *examples = ROWS[name]
    if isinstance(model, nn.Module):
        generator = torch.Generator().manual_seed(1)
        for weight in model.eval().state_dict().values():
            if weight.is_floating_point() and weight.unique().numel() == 1:
                weight.uniform_(0.5, 1.5, generator=generator)
    return ttmlir_py.compile(model, examples, **options), model, examples


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ROWS)
def test_matches_pytorch(name, kept_binaries):
    program, model, examples = compile_row(name, system="n150")
    with program, torch.no_grad():
        results, tree = torch.utils._pytree.tree_flatten(program(*examples))
        expected, expected_tree = torch.utils._pytree.tree_flatten(model(*examples))
    if kept_binaries:
        program.save(kept_binaries / f"{name}.ttnn")
    assert tree == expected_tree
    for index, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        bound = RELATIVE_ERROR if wanted.is_floating_point() and wanted.numel() else 0
        scale = wanted.nan_to_num(0, 0, 0).abs().median().item() if bound else 0
        torch.testing.assert_close(
            result,
            wanted,
            rtol=bound,
            atol=bound * max(scale, 0.1),
            equal_nan=True,
            msg=lambda text, index=index: f"result {index}: {text}",
        )


def test_indices_that_come_from_floats_stay_on_the_device():
    assert not compile_row("sampling")[0].usage().host_ops


def test_random_numbers_have_their_distributions():
    def draw(x):
        picks = torch.multinomial(x[0, :3] + tensor([1.0, 0, 3]), 2000, replacement=True)
        dice = torch.randint(1, 7, (600,))
        return torch.rand_like(x), torch.randn(x.shape), torch.randperm(50), picks, dice

    x = torch.zeros(64, 64)
    program = ttmlir_py.compile(draw, (x,))
    uniform, normal, order, picks, dice = program(x)
    assert uniform.min() >= 0 and uniform.max() < 1 and abs(uniform.mean() - 0.5) < 0.05
    assert abs(normal.mean()) < 0.1 and abs(normal.std() - 1) < 0.1
    assert sorted(order.tolist()) == list(range(50)) != order.tolist()
    assert picks.unique().tolist() == [0, 2] and abs((picks == 2).float().mean() - 0.75) < 0.05
    assert dice.unique().tolist() == [1, 2, 3, 4, 5, 6]
    assert not torch.equal(uniform, program(x)[0])


@pytest.fixture
def kept_binaries():
    """Where to leave the programs for `test_pytorch_on_vendor.py`, if anywhere."""
    folder = os.environ.get("TTMLIR_PYTORCH_BINARIES")
    return folder and Path(folder)
