from tests.harness import F, Row, bf16, f32, op_tests
from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.presets import preset

_N150 = preset("n150")
SMALL_L1 = _N150._replace(chip_descs=(_N150.chip._replace(l1_size=_N150.chip.l1_size // 4),))
"""Too small for the buffers of a streamed row."""


def softmax(x, dim, **options):
    return Row("softmax", [x], lambda x: x.softmax(dim), dimension=dim, **options)


def layer_norm(x, weight, bias, shape, **options):
    def expected(x, weight=None, bias=None):
        return F.layer_norm(x, shape, weight, bias, 1e-5)

    return Row("layer_norm", [x, weight, bias], expected, normalized_shape=shape, **options)


def rms_norm(x, weight, bias, shape, **options):
    def expected(x, weight=None, bias=None):
        return F.rms_norm(x, shape, weight, 1e-5) + (0 if bias is None else bias)

    return Row("rms_norm", [x, weight, bias], expected, normalized_shape=shape, **options)


def group_norm(x, groups, dim, *, id):
    def expected(x, _, weight, bias):
        return F.group_norm(x.movedim(dim, 1), groups, weight, bias, 1e-12).movedim(1, dim)

    operands = [x, None, f32(x.shape[dim]), f32(x.shape[dim])]
    return Row("group_norm", operands, expected, num_groups=groups, channel_dim=dim, id=id)


def batch_norm(x, dim, *, id):
    def expected(x, scale, offset, mean, variance):
        return F.batch_norm(x.movedim(dim, 1), mean, variance, scale, offset).movedim(1, dim)

    size = x.shape[dim]
    operands = [x, f32(size), f32(size), f32(size), f32(size, low=0.1, high=3)]
    return Row("batch_norm_inference", operands, expected, epsilon=1e-5, dimension=dim, id=id)


ROWS = [
    softmax(bf16(3, 33), -1, id="softmax"),
    softmax(f32(31, low=200, high=210), 0, id="softmax-does-not-overflow"),
    softmax(bf16(2, 37, 5), 1, id="softmax-of-columns"),
    softmax(f32(3, 2, 4, 5), 0, id="softmax-across-tiles"),
    softmax(bf16(2, 1, 2, 3, 7), 4, id="softmax-rank-5"),
    softmax(bf16(5, 40, low=-204, high=-200), 0, id="softmax-of-negative-columns"),
    softmax(bf16(2, 1, 2, 3, 7, low=-204, high=-200), 4, id="softmax-rank-5-negative"),
    softmax(bf16(2, 1, 2, 64, 5), 3, id="softmax-of-whole-columns"),
    Row(
        lambda b, x: b(ttir.SoftmaxOp, b(ttir.ReciprocalOp, x), dimension=1),
        [bf16(5, 40, low=1, high=2)],
        lambda x: x.reciprocal().softmax(1),
        id="softmax-beside-infinite-padding",
    ),
    softmax(bf16(2, 32000), 1, id="softmax-streamed"),
    layer_norm(bf16(2, 5, 33), bf16(33), f32(33), (33,), id="layer-norm"),
    layer_norm(f32(3, 4, 5), None, f32(4, 5), (4, 5), id="layer-norm-of-two-dimensions"),
    layer_norm(f32(5, 40, low=50, high=51), None, None, (40,), id="layer-norm-far-from-zero"),
    layer_norm(f32(7), None, None, (7,), id="layer-norm-rank-1"),
    layer_norm(bf16(64, 2848), bf16(2848), bf16(2848), (2848,), id="layer-norm-wide"),
    rms_norm(bf16(5, 70), bf16(70), None, (70,), id="rms-norm"),
    rms_norm(f32(2, 3, 8), f32(3, 8), f32(3, 8), (3, 8), id="rms-norm-with-bias"),
    rms_norm(f32(64, 3872), f32(3872), None, (3872,), id="rms-norm-wide"),
    softmax(bf16(2, 4000), 1, system=SMALL_L1, id="softmax-in-passes"),
    layer_norm(
        bf16(2, 4000), bf16(4000), bf16(4000), (4000,), system=SMALL_L1, id="norm-in-passes"
    ),
    rms_norm(f32(2, 4000), f32(4000), None, (4000,), system=SMALL_L1, id="rms-norm-in-passes"),
    layer_norm(f32(2, 33, 65536), f32(33, 65536), f32(33, 65536), (33, 65536), id="long-rows"),
    group_norm(bf16(1, 8, 512, 512), 1, 1, id="group-norm-of-one-long-row"),
    group_norm(bf16(2, 3, 5, 12), 4, 3, id="group-norm"),
    group_norm(f32(2, 6, 2, 3, 4), 2, 1, id="group-norm-channels-first"),
    batch_norm(bf16(2, 5, 3, 4), 1, id="batch-norm"),
    batch_norm(f32(7, 33), 1, id="batch-norm-rank-2"),
]

test_reference, test_model, test_vendor = op_tests(ROWS)
