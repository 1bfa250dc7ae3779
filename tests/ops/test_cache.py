from tests.harness import Row, bf16, f32, i32, op_tests
from tests.passes.programs import work_of
from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.formats import DataType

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


def filled(cache, x):
    return written(cache, positions_of(x, [1]))


def fill_in(b, cache, x):
    b.emit(ttir.FillCacheOp, [cache, x], {"batch_offset": 1}, ())
    return cache


def read_before_and_after(b, cache, x):
    before = b.reshape(b(ttir.NegOp, cache), (4, 64, 32))
    return b(ttir.SubtractOp, before, b.reshape(b(ttir.NegOp, fill_in(b, cache, x)), (4, 64, 32)))


def reshaped_before(b, cache, x):
    cache = b(ttir.AbsOp, cache)
    before = b.reshape(cache, (4, 64, 32))
    return b(ttir.SubtractOp, before, b.reshape(fill_in(b, cache, x), (4, 64, 32)))


def source_read_after(b, source, x):
    source = b(ttir.AbsOp, source)
    cache = fill_in(b, b.reshape(source, (2, 2, 64, 32)), x)
    return b(ttir.SubtractOp, source, b.reshape(cache, (4, 64, 32)))


def around_a_write(name, unchanged):
    """An op that changes nothing still gives a tensor of its own."""

    def program(b, cache, other, x):
        before, copy = unchanged(b, cache), unchanged(b, other)
        return before, fill_in(b, cache, x), fill_in(b, copy, x), b(ttir.NegOp, other)

    def expected(cache, other, x):
        return cache, filled(cache, x), filled(other, x), -other

    operands = [CACHE, CACHE, NEW]
    return Row(program, operands, expected, tolerance=0, id=f"unchanged-by-{name}")


def unit_dimensions_swapped(b, cache, x):
    before = b.permute(cache, (1, 0, 2, 3))
    b.emit(ttir.FillCacheOp, [cache, x], {"batch_offset": 0}, ())
    return before, cache


def by_user(users, read_between=False):
    """As frameworks write a prefill."""

    def program(b, cache, x):
        seen = []
        for index, user in enumerate(users):
            if index and read_between:
                seen.append(b(ttir.NegOp, cache))
            part = b.slice(x, 0, index, index + 1)
            b.emit(ttir.FillCacheOp, [cache, part], {"batch_offset": user}, ())
        return cache, *seen

    return program


def filled_from(cache, x, users):
    return written(cache, positions_of(x, users))


USERS, ALL = bf16(3, 2, 64, 32), bf16(3, 2, 18, 32)
CACHE, FLAT, NEW = bf16(2, 2, 64, 32), bf16(4, 64, 32), bf16(1, 2, 32, 32)

ROWS = [
    Row(
        read_before_and_after,
        [CACHE, NEW],
        lambda c, x: (filled(c, x) - c).view(4, 64, 32),
        id="read-before",
    ),
    Row(
        reshaped_before,
        [CACHE, NEW],
        lambda c, x: (c.abs() - filled(c.abs(), x)).view(4, 64, 32),
        id="reshaped-before",
    ),
    Row(
        source_read_after,
        [FLAT, NEW],
        lambda s, x: s.abs() - filled(s.abs().view(2, 2, 64, 32), x).view(4, 64, 32),
        id="source-read-after",
    ),
    Row(
        lambda b, x: fill_in(b, b.full((2, 2, 64, 32), 0, DataType.BF16), x),
        [NEW],
        lambda x: filled(x.new_zeros(2, 2, 64, 32), x),
        id="constant-cache",
    ),
    around_a_write("cast", lambda b, x: b(ttir.TypecastOp, x)),
    around_a_write("concat", lambda b, x: b(ttir.ConcatOp, x, dim=0)),
    around_a_write("dropout", lambda b, x: b(ttir.DropoutOp, b(ttir.DropoutOp, x))),
    around_a_write("slice", lambda b, x: b(ttir.IndexOp, x, dim=2, begin=0, end=64, step=1)),
    Row(unit_dimensions_swapped, [bf16(1, 1, 32, 32)] * 2, lambda c, x: (c, x), id="permuted"),
    fill("fill", bf16, 1, 32, 1),
    fill("fill-part-of-a-tile", bf16, 1, 17, 2),
    fill("fill-to-the-end", f32, 1, 66, 0),
    fill("fill-two-users", bf16, 2, 17, 1),
    fill("fill-two-pages", bf16, 2, 17, 1, capacity=64),
    fill("fill-all-pages", f32, 3, 40, 0, capacity=96),
    Row(by_user([0, 1, 2]), [USERS, ALL], lambda c, x: filled_from(c, x, [0, 1, 2]), id="by-user"),
    Row(by_user([1, 0, 2]), [USERS, ALL], lambda c, x: filled_from(c, x, [1, 0, 2]), id="shuffled"),
    Row(
        by_user([0, 1], read_between=True),
        [USERS, ALL],
        lambda c, x: (filled_from(c, x, [0, 1]), -filled_from(c, x, [0])),
        id="read-between",
    ),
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


def test_users_that_are_filled_in_turn_share_one_call():
    calls = work_of(Row(by_user([0, 1, 2]), [USERS, ALL]).compile("n150"))
    assert (calls["paged_fill_cache"], calls["fill_cache"], calls["copy"]) == (1, 0, 0)
