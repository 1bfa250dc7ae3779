"""Key-value caches. These ops have no result: they write to the cache, their first operand."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects.codecs import BOOL, I32
from ttmlir_py.dialects.op import TensorOp, operand, optional_operand, param, require
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import TILE
from ttmlir_py.hardware.tensors import Shape


def shape_of_rank(value: SSAValue, rank: int, name: str) -> Shape:
    shape = shape_of(value)
    require(len(shape) == rank, f"{name} must have rank {rank}, but has rank {len(shape)}")
    return shape


def require_size(actual: int, expected: int, what: str) -> None:
    require(actual == expected, f"{what} must be {expected}, but is {actual}")


def index_shape(value: SSAValue, rank: int, name: str) -> Shape:
    require(not dtype_of(value).is_float, f"{name} must hold integers, but is {dtype_of(value)}")
    return shape_of_rank(value, rank, name)


def page_table_shape(page_table: SSAValue, cache: SSAValue) -> Shape:
    """Users, and blocks for each. Entry `[u, i]` is the block of `cache` that is u's i-th."""
    block = shape_of(cache)[2]
    require(block % TILE == 0, f"block size must be divisible by {TILE}, but is {block}")
    return index_shape(page_table, 2, "page table")


class CacheWrite(TensorOp):
    """A cache is `users x heads x positions x head size`; a paged one has blocks for users."""

    RESULTS = 0
    IN_PLACE = True
    cache = operand()
    input = operand()

    def result_shapes(self) -> Sequence[Shape]:
        cache, input = shape_of_rank(self.cache, 4, "cache"), shape_of_rank(self.input, 4, "input")
        require_size(input[3], cache[3], "the input's head size")
        return []

    def check_heads_and_type(self) -> None:
        require_size(shape_of(self.input)[1], shape_of(self.cache)[1], "the input's head count")
        cache, input = dtype_of(self.cache), dtype_of(self.input)
        require(cache is input, f"cache and input must have one type, but have {cache} and {input}")

    def check_users(self, offset: int, count: int) -> None:
        users = shape_of(self.cache)[0]
        require(
            0 <= offset <= users - count,
            f"{count} user(s) from batch offset {offset} do not lie in a cache of {users}",
        )


class UpdateCacheOp(CacheWrite):
    """Writes one position for each user from `batch_offset` on, in place.

    `input` is `1 x heads x users x head size`; `update_index` has one position, or one a user.
    """

    name = "ttir.update_cache"
    update_index = operand()
    batch_offset = param(I32)

    def check(self) -> None:
        self.check_heads_and_type()
        leading, _, users, _ = shape_of(self.input)
        require_size(leading, 1, "dimension 0 of the input")
        self.check_users(self.batch_offset, users)
        (positions,) = index_shape(self.update_index, 1, "update index")
        require(
            positions in (1, users),
            f"update index must have 1 or {users} position(s), but has {positions}",
        )


class PagedUpdateCacheOp(CacheWrite):
    """Writes one position for each user, in place, through `page_table` if there is one.

    `input` is `1 x users x heads x head size`. A user whose index is -1 is skipped.
    """

    name = "ttir.paged_update_cache"
    update_index = operand()
    page_table = optional_operand()
    share_cache = param(BOOL, False)

    def check(self) -> None:
        (users,) = index_shape(self.update_index, 1, "update index")
        input, heads = shape_of(self.input), shape_of(self.cache)[1]
        require_size(input[0], 1, "dimension 0 of the input")
        require_size(input[1], users, "the input's user count")
        require(input[2] >= heads, f"the input must have {heads} heads, but has {input[2]}")
        if self.page_table is None:
            self.check_users(0, 1 if self.share_cache else users)
            return
        table_users, _ = page_table_shape(self.page_table, self.cache)
        require_size(table_users, users, "the page table's user count")


class FillCacheOp(CacheWrite):
    """Writes the first positions of the users from `batch_offset` on, in place."""

    name = "ttir.fill_cache"
    batch_offset = param(I32)

    def check(self) -> None:
        self.check_heads_and_type()
        (users, _, length, _), capacity = shape_of(self.input), shape_of(self.cache)[2]
        require(
            length <= capacity,
            f"the input's {length} positions must not exceed the cache's {capacity}",
        )
        self.check_users(self.batch_offset, users)


class PagedFillCacheOp(CacheWrite):
    """Writes the first positions of the users in `batch_idx_tensor` (or of user 0), in place."""

    name = "ttir.paged_fill_cache"
    page_table = operand()
    batch_idx_tensor = optional_operand()

    def check(self) -> None:
        self.check_heads_and_type()
        users, _, length, _ = shape_of(self.input)
        capacity = page_table_shape(self.page_table, self.cache)[1] * shape_of(self.cache)[2]
        require(
            length <= capacity,
            f"the input's {length} positions must not exceed the page table's {capacity}",
        )
        indices = self.batch_idx_tensor
        (named,) = (1,) if indices is None else index_shape(indices, 1, "batch index")
        require_size(users, named, "the input's user count")
