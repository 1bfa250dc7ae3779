"""Embedding, gather and scatter against PyTorch."""

from functools import partial

from tests.harness import Row, bf16, f32, i32, i64, op_tests, torch, u32

Exact = partial(Row, tolerance=1e-12)
big = partial(i32, low=-(2**31), high=2**31)


def embedding(indices, shape, table, **options):
    operands = [indices(*shape, low=0, high=table.shape[-2]), table]
    return Exact("embedding", operands, lambda i, w: w.flatten(0, -2)[i.long()], **options)


def gather(x, dim, *shape):
    operands = [x, i64(*shape, low=0, high=x.shape[dim])]
    return Exact("gather", operands, lambda x, index: x.gather(dim, index), dim=dim)


def scatter(make, reduction, dim):
    """Indices repeat, so that the reduction matters."""
    name = {"min": "amin", "max": "amax"}.get(reduction, reduction)
    return Row(
        "scatter",
        [make(6, 5), i32(4, 5, low=0, high=3), make(4, 5)],
        lambda x, index, source: x.scatter_reduce(dim, index, source, name),
        dim=dim,
        scatter_reduce_type=reduction,
        id=f"scatter-{reduction}-{make(1)}",
    )


ROWS = [
    embedding(i32, (2, 32), bf16(50, 64, parameter=True)),
    embedding(u32, (7,), bf16(1, 1, 9, 33)),
    embedding(i64, (), bf16(9, 5)),
    embedding(i32, (3, 5), f32(40, 33, parameter=True)),
    embedding(i32, (6,), big(11, 3)),
    embedding(i32, (2,), big(400_000, 2)),
    Row(
        "embedding_backward",
        [i32(2, 6, low=0, high=4), f32(5, 3), f32(2, 6, 3)],
        lambda i, w, g: torch.zeros_like(w).index_add(0, i.flatten(), g.flatten(0, 1)),
    ),
    gather(bf16(4, 70), -1, 3, 100),
    gather(f32(5, 3, 4), 0, 9, 2, 4),
    gather(f32(2, 64), 1, 2, 2000),
    Exact(
        "gather",
        [bf16(9, 3), i64(7, 1, low=0, high=9)],
        lambda table, index: table[index[:, 0]],
        slice_sizes=(1, 3),
        start_index_map=(0,),
        collapsed_slice_dims=(0,),
        offset_dims=(1,),
    ),
    gather(big(1), 0, 3),
    gather(big(2, 2, 3, 2, 5), 2, 2, 1, 4, 2, 5),
    Exact(
        "scatter",
        [big(2, 9), i32(2, 3, values=[8, 0, 4, 1, 2, 7]), big(2, 3)],
        lambda x, index, source: x.scatter(1, index, source),
        dim=1,
        scatter_reduce_type="invalid",
    ),
    scatter(f32, "sum", 0),
    scatter(bf16, "sum", 1),
    scatter(i32, "prod", 0),
    scatter(f32, "min", 1),
    scatter(i32, "max", 0),
]
test_reference, test_model, test_vendor = op_tests(ROWS)
