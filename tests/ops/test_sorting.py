import numpy as np

from tests.harness import Row, bf16, f32, i16, i32, op_tests, u8, u32


def sort(operand, dim=-1, descending=False, **options):
    def expected(x):
        return x.sort(dim=dim, descending=descending, stable=True)

    return Row("sort", [operand], expected, dim=dim, descending=descending, stable=True, **options)


def topk(operand, k, dim=-1, largest=True):
    def expected(x):
        ranked = x.sort(dim=dim, descending=largest, stable=True)
        return [result.narrow(dim, 0, k) for result in ranked]

    return Row("topk", [operand], expected, k=k, dim=dim, largest=largest)


ROWS = [
    sort(bf16(5, 100), result=[bf16(), i16()]),
    sort(bf16(2, 5000), descending=True),
    sort(f32(7, 3, 5), dim=0),
    sort(f32(6, values=[1, np.inf, -np.inf, 1, 0, np.inf])),
    sort(f32(4, 1)),
    sort(u8(3, 40)),
    sort(i32(3, 100, low=-(2**31), high=2**31)),
    sort(i32(3, 100, low=2**30 - 9, high=2**30 + 9), descending=True),
    sort(u32(100, low=0, high=2**32)),
    topk(bf16(5, 1000), 7),
    topk(bf16(2, 8192), 40),
    topk(f32(2, 40, 3), 5, dim=1, largest=False),
    topk(f32(1, 4096), 4000),
    topk(i32(3, 50, low=-(2**31), high=2**31), 4),
    # Only the likeliest candidate is left by `k` in the first row, and by `p` in the second.
    Row(
        "sampling",
        [
            bf16(2, 40),
            i32(2, 40, low=0, high=99999),
            u32(2, values=[1, 40]),
            bf16(2, values=[1, 0.001]),
            bf16(2, values=[1, 2]),
        ],
        lambda values, indices, *_: indices.gather(1, values.argmax(1, True))[:, 0],
        seed=1,
    ),
]

test_reference, test_model, test_vendor = op_tests(ROWS)


def test_sampling_follows_the_softmax_of_the_kept_candidates():
    rows = 4000
    operands = [
        f32(rows, 4, values=np.log([0.1, 0.5, 0.15, 0.25])),
        i32(rows, 4, values=range(4)),
        u32(rows, values=[3]),
        f32(rows, values=[0.8]),
        f32(rows, values=[1]),
    ]
    row = Row("sampling", operands, seed=1)
    with row.compile("n150") as program:
        results = [program.run(row.inputs()), row.reference().evaluate(row.inputs())]
    for (drawn,) in results:
        np.testing.assert_allclose(np.bincount(drawn) / rows, [0, 2 / 3, 0, 1 / 3], atol=0.03)
