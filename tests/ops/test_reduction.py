import numpy as np

from tests.harness import Row, bf16, f32, i1, i8, i32, i64, op_tests, u8, u32

WORD = {"low": -(2**31), "high": 2**31}
PYTORCH_NAMES = {
    "sum": "sum",
    "mean": "mean",
    "max": "amax",
    "min": "amin",
    "reduce_and": "all",
    "reduce_or": "any",
}


def reduction(name, operand, dims, keep_dim=False, **options):
    def expected(x):
        every = tuple(range(x.ndim))
        return getattr(x, PYTORCH_NAMES[name])(every if dims is None else dims, keep_dim)

    return Row(name, [operand], expected, dim_arg=dims, keep_dim=keep_dim, **options)


ROWS = [
    *(
        reduction(name, operand, dims, keep_dim)
        for name in ["sum", "mean", "max", "min"]
        for operand, dims, keep_dim in [
            (bf16(2, 33, 31), (-1,), True),
            (f32(3, 2, 5, 40), (0, 2), False),
            (bf16(5, 3, 7, low=1), None, False),
        ]
    ),
    reduction("sum", bf16(700, 3), (0,)),
    reduction("sum", bf16(2, 3, 2, 2, 3, 4), (1, 5)),
    reduction("sum", f32(), None),
    reduction("sum", f32(4, 1), (1,)),
    reduction("sum", bf16(3, 999), (1,), result=f32()),
    reduction("sum", i32(3, 33, low=2**24, high=2**25), (1,)),
    reduction("sum", u32(3, 3, low=2**29, high=2**30), (0,)),
    reduction("sum", i1(2, 999), (1,), result=i32()),
    reduction("max", bf16(2, 4, low=-9, high=-1), (1,)),
    reduction("min", i64(3, 5, 7, **WORD), (0,)),
    reduction("max", u32(9, 3, low=0, high=2**32), (1,)),
    reduction("max", u32(2, 3, values=[0, 0, 0, 1, 2**31, 2]), (1,), id="max-of-unsigned-zeros"),
    reduction("min", u32(2, 2, values=[2**32 - 1, 2**32 - 1, 2**31, 0]), (1,)),
    reduction("max", i32(2, 2, values=[-(2**31), 7, -(2**31), -9]), (0,), id="max-of-the-least"),
    reduction("max", u8(9, 3), (1,)),
    reduction("reduce_and", i1(40, 2), (1,)),
    reduction("reduce_or", i1(2, 40), (0,), True),
    reduction("reduce_and", f32(9, 2, values=[0, 0.5, -2]), (1,), result=i1()),
    reduction("reduce_or", i32(40, 2, low=-1, high=1), (1,), result=i1()),
    Row(
        "sum", [i8(3, 40)], lambda x: x.sum(1).numpy().astype(np.int8), dim_arg=(1,), keep_dim=False
    ),
    Row(
        "mean",
        [i32(3, 7)],
        lambda x: x.double().mean(1),
        dim_arg=(1,),
        keep_dim=False,
        result=f32(),
    ),
    *(
        Row("mean", [x], lambda x: x.double().mean(1).trunc(), dim_arg=(1,), keep_dim=False)
        for x in (i32(200, 7, low=-9, high=9), i32(9, 70, low=2**30, high=2**31), u8(3, 40))
    ),
    Row("prod", [f32(3, 5, 4)], lambda x: x.prod(2).prod(0), dim_arg=(0, 2), keep_dim=False),
    Row("prod", [bf16(3, 5)], lambda x: x.prod(1, True), dim_arg=(1,), keep_dim=True),
    Row("prod", [i32(3, 4, low=101, high=200)], lambda x: x.prod(1), dim_arg=(1,), keep_dim=False),
    Row("argmax", [bf16(5, 1000)], lambda x: x.argmax(1), dim_arg=(1,), keep_dim=False),
    Row("argmax", [f32(5, 3, 4)], lambda x: x.argmax(0, True), dim_arg=(0,), keep_dim=True),
    Row(
        "argmax",
        [i32(9, 9, low=2**30, high=2**30 + 3)],
        lambda x: x.argmax(1, True),
        dim_arg=(1,),
        keep_dim=True,
    ),
    Row("argmax", [f32(5, 33)], lambda x: x.argmax(), keep_dim=False),
    Row("argmax", [i1(5, 9)], lambda x: x.long().argmax(1), dim_arg=(1,), keep_dim=False),
    Row(
        "argmax",
        [f32(3, 4, 5)],
        lambda x: x.transpose(0, 1).flatten(1).argmax(1),
        dim_arg=(0, 2),
        keep_dim=False,
    ),
    *(
        Row("cumsum", [bf16(3, 33, 5)], lambda x, dim=dim: x.cumsum(dim), dim=dim)
        for dim in (0, 1, -1)
    ),
    Row("cumsum", [f32(100)], lambda x: x.cumsum(0), dim=0),
    Row("cumsum", [i32(2, 40, low=2**24, high=2**25)], lambda x: x.cumsum(1), dim=1),
    Row("cumsum", [i1(2, 999)], lambda x: x.cumsum(1), dim=1, result=i64()),
    Row("cumsum", [i32(3_000_000)], lambda x: x.cumsum(0), dim=0),
    Row("cumprod", [f32(2, 2, 3, 2, 5)], lambda x: x.cumprod(2), dim=2),
    Row("cumprod", [i32(4, 3, low=101, high=200)], lambda x: x.cumprod(0), dim=0),
]

test_reference, test_model, test_vendor = op_tests(ROWS)
