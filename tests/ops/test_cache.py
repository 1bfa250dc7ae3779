from tests.harness import Row, bf16, f32, i32, op_tests

TABLE = [[5, 2], [0, 3]]


def written(cache, writes, table=None):
    """`writes` has a user, a position and a row of heads in each entry."""
    cache = cache.clone()
    for user, position, row in writes:
        if table is not None:
            user, position = table[user][position // 32], position % 32
        cache[user, :, position] = row
    return cache


def positions_of(x, users):
    return [(user, p, x[i, :, p]) for i, user in enumerate(users) for p in range(x.shape[2])]


def fill(id, tensor, users, length, offset, capacity=70):
    return Row(
        "fill_cache",
        [tensor(3, 2, capacity, 40), tensor(users, 2, length, 40)],
        lambda cache, x: written(cache, positions_of(x, range(offset, offset + users))),
        batch_offset=offset,
        tolerance=0,
        id=id,
    )


def update(id, tensor, users, offset, at):
    def expected(cache, x, _):
        writes = [(offset + user, at[user % len(at)], x[0, :, user]) for user in range(users)]
        return written(cache, writes)

    operands = [tensor(3, 2, 50, 40), tensor(1, 2, users, 40), i32(len(at), values=at)]
    return Row("update_cache", operands, expected, batch_offset=offset, tolerance=0, id=id)


def paged_update(id, tensor, at):
    def expected(cache, x, *_):
        return written(cache, [(u, p, x[0, u]) for u, p in enumerate(at) if p != -1], TABLE)

    indices = [i32(2, values=at), i32(2, 2, values=TABLE)]
    operands = [tensor(6, 3, 32, 32), tensor(1, 2, 3, 32), *indices]
    return Row("paged_update_cache", operands, expected, tolerance=0, id=id)


def paged_fill(id, tensor, length, users=None):
    count = len(users or [0])
    indices = [i32(2, 2, values=TABLE), users and i32(count, values=users)]
    return Row(
        "paged_fill_cache",
        [tensor(6, 3, 32, 32), tensor(count, 3, length, 32), *indices],
        lambda cache, x, *_: written(cache, positions_of(x, users or [0]), TABLE),
        tolerance=0,
        id=id,
    )


ROWS = [
    fill("fill", bf16, 1, 32, 1),
    fill("fill-part-of-a-tile", bf16, 1, 17, 2),
    fill("fill-to-the-end", f32, 1, 66, 0),
    fill("fill-two-users", bf16, 2, 17, 1),
    fill("fill-integers", i32, 1, 32, 1),
    update("update", bf16, 3, 0, [37]),
    update("update-each", bf16, 3, 0, [0, 49, 31]),
    update("update-one-user", bf16, 1, 1, [5]),
    update("update-f32", f32, 2, 1, [33]),
    paged_update("paged-update", bf16, [40, 3]),
    paged_update("paged-update-skip", bf16, [-1, 63]),
    paged_update("paged-update-f32", f32, [33, -1]),
    paged_fill("paged-fill", bf16, 64),
    paged_fill("paged-fill-users", bf16, 32, [1, 0]),
    paged_fill("paged-fill-part-of-a-tile", bf16, 37, [1]),
]
test_reference, test_model, test_vendor = op_tests(ROWS)
