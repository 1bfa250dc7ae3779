"""Movement ops against PyTorch. Values only move, so every result is exact."""

from functools import partial

from tests.harness import F, Row, bf16, f32, i1, i32, i64, op_tests, torch, u8, u16, u32

Exact = partial(Row, tolerance=1e-12)
big = partial(i32, low=-(2**31), high=2**31)


def reshape(x, *shape, **options):
    return Exact("reshape", [x], lambda x: x.reshape(shape), shape=shape, **options)


def permute(x, *order, **options):
    return Exact("permute", [x], lambda x: x.permute(order), permutation=order, **options)


def concat(dim, *parts, **options):
    return Exact("concat", list(parts), lambda *parts: torch.cat(parts, dim), dim=dim, **options)


def sliced(x, *bounds, **options):
    """Each of `bounds` is a begin, an end and a step."""
    begins, ends, step = zip(*bounds, strict=True)
    index = tuple(slice(*each) for each in bounds)
    attributes = {"begins": begins, "ends": ends, "step": step, **options}
    return Exact("slice_static", [x], lambda x: x.numpy()[index], **attributes)


def pad(x, value, *margins):
    padding = tuple(count for pair in margins for count in pair)
    backwards = [count for pair in reversed(margins) for count in pair]
    return Exact(
        "pad", [x], lambda x: F.pad(x, backwards, value=value), padding=padding, value=value
    )


def repeat(x, *factors):
    return Exact("repeat", [x], lambda x: x.repeat(factors), repeat_dimensions=factors)


def interleave(x, repeats, dim):
    return Exact(
        "repeat_interleave",
        [x],
        lambda x: x.repeat_interleave(repeats, dim),
        repeats=repeats,
        dim=dim,
    )


def dynamic(begins, expected, shape, **attributes):
    operands = [f32(5, 40), i32(2, values=begins), i32(2, values=0)]
    return Exact(
        "slice_dynamic", operands, lambda x, *_: expected(x), result=f32(*shape), **attributes
    )


ROWS = [
    reshape(f32(2, 3, 33), 6, 33),
    reshape(bf16(4, 62), 31, -1),
    reshape(big(7, 9), 3, 21),
    reshape(u16(4, 6), 24),
    reshape(u8(32, 64), 64, 32),
    reshape(f32(), 1, 1),
    reshape(i1(1, 1)),
    reshape(bf16(1, 4096), 2, 32, 64, options="reshape-strategy=tiled"),
    Exact("squeeze", [f32(3, 1, 5)], lambda x: x.squeeze(1), dim=-2),
    Exact("unsqueeze", [i64(3, 5)], lambda x: x.unsqueeze(-1), dim=-1),
    permute(f32(2, 33, 31), 2, 0, 1),
    permute(big(2, 3, 4, 5, 6), 4, 2, 0, 3, 1),
    permute(bf16(1, 2, 3, 2, 2, 4, 6, 7), 0, 1, 5, 2, 6, 3, 7, 4),
    permute(u16(5, 9), 1, 0, options="optimization-level=1"),
    Exact("transpose", [bf16(2, 40, 3)], lambda x: x.transpose(-1, 0), dim0=-1, dim1=0),
    Exact(
        "rearrange",
        [f32(2, 3, 4)],
        lambda x: x.permute(1, 2, 0).reshape(3, 8),
        pattern="b h w -> h (w b)",
    ),
    concat(-1, f32(3, 33), f32(3, 1), f32(3, 31)),
    concat(0, big(5), big(2)),
    concat(1, bf16(2, 32, 64), bf16(2, 0, 64), bf16(2, 64, 64)),
    concat(0, *[u32(1, 3)] * 50, id="concat-of-50"),
    sliced(f32(4, 70), (1, 3, 1), (3, -2, 1)),
    sliced(big(9, 64), (0, 9, 4), (32, 64, 3)),
    sliced(bf16(3, 10), (2, 0, -1), (8, 1, -3)),
    sliced(f32(3, 10), (0, 3, 1), (4, 4, 1), id="empty-slice"),
    Exact("index", [f32(4, 9)], lambda x: x[:, 1:-1:2], dim=1, begin=1, end=-1, step=2),
    Exact(
        "index_select",
        [big(3, 12)],
        lambda x: x[:, [1, 2, 3, 6, 7, 8, 11]],
        dim=-1,
        begin=1,
        length=3,
        stride=5,
    ),
    Exact("index_select", [bf16(7, 2)], lambda x: x[2:5], dim=0, begin=2, length=3),
    dynamic([1, -9], lambda x: x[1:3, 31:38], (2, 7)),
    dynamic([0, 39], lambda x: x[:, 33::2], (5, 4), step=(1, 2), id="slice-moved-inside"),
    Exact("reverse", [f32(3, 1, 35)], lambda x: x.flip(0, 1, 2), dimensions=(0, 1, 2)),
    Exact("reverse", [big(50)], lambda x: x.flip(0), dimensions=(0,)),
    pad(bf16(2, 5, 7), 1.5, (0, 1), (2, 0), (3, 3)),
    pad(f32(5, 7), 0.1015625, (1, 1), (2, 0)),
    pad(f32(5, 8), float("-inf"), (0, 2), (0, 3)),
    pad(i32(4, 9), -7, (-1, 2), (1, -3)),
    pad(bf16(2, 2, 2, 3, 4), 0.0, (1, 0), (0, 1), (0, 0), (0, 0), (1, 0)),
    repeat(f32(2, 3, 5), 2, 1, 3),
    repeat(big(7), 3),
    Exact(
        "broadcast", [bf16(1, 33, 1)], lambda x: x.expand(4, 33, 5), broadcast_dimensions=(4, 1, 5)
    ),
    interleave(bf16(1, 2, 32, 64), 4, 1),
    interleave(big(3, 5), 2, -1),
    interleave(u32(6), 3, 0),
    # Rows that the vendor's own calls cannot hold in L1.
    reshape(f32(2, 69664), 4, 34832),
    reshape(f32(1, 87072), 2721, 32),
    reshape(f32(5440, 32), 1, 174080),
    reshape(bf16(31, 1 << 20), 16, 8192, 248),
    reshape(f32(17, 224, 13, 257), 34, 374192, system="p150", id="pieces-with-long-rows"),
    permute(f32(2, 3, 174176), 1, 0, 2),
    concat(1, f32(8, 174176), f32(8, 174176)),
    concat(0, f32(5, 348352), f32(5, 348352)),
    concat(0, big(400_000), big(8)),
    sliced(f32(2, 174180), (0, 2, 1), (3, 174179, 1)),
    sliced(f32(3, 174176), (1, 3, 1), (0, 174176, 2)),
    pad(f32(2, 116128), 0.0, (0, 0), (3, 3)),
    pad(f32(2, 160928), 0.0, (0, 0), (0, 32)),
    repeat(f32(1, 200_001), 2, 2),
]
test_reference, test_model, test_vendor = op_tests(ROWS)
