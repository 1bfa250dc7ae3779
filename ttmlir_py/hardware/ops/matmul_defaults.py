"""The blocking that the vendor's library chooses when a product has no program configuration."""

from math import gcd

from ttmlir_py.hardware.allocator import bytes_in
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.ops.common import divisors
from ttmlir_py.hardware.ops.matmul_blocking import SCHEMES, Blocking, Product, Strategy
from ttmlir_py.hardware.system import Chip, Dim2d
from ttmlir_py.hardware.tensors import Space

_NARROW_RATIO = 8
_LARGEST_SQUARE = 16


def is_narrow(rows: int, columns: int) -> bool:
    return max(rows, columns) // min(rows, columns) > _NARROW_RATIO


def guessed_bytes(product: Product, m: int, n: int, k: int) -> int:
    """The library's own guess at a block's buffers, which is what it chooses by."""
    a, b, result = (spec.dtype.tile_bytes for spec in (product.a, product.b, product.result))
    partial = (
        DataType.F32.tile_bytes if product.fp32_dest else max(result, DataType.BF16.tile_bytes)
    )
    bias = product.bias.dtype.tile_bytes if product.bias else 0
    return (
        2 * k * (m * a * (1 + product.transpose_a) + n * b) + m * n * (result + partial) + n * bias
    )


def free_l1(product: Product, chip: Chip) -> int:
    """The library looks at what is free; we know only of the call's own operands."""
    operands = [spec for spec in (product.a, product.b, product.bias) if spec]
    return chip.usable_l1 - bytes_in(Space.L1, operands, chip)


def shrunk(product: Product, share: Blocking, room: int, shrink_k: bool = False) -> Blocking:
    """`share` with the largest block that seems to fit, the squarest among equals."""
    blocks = sorted(
        ((m, n) for m in divisors(share.core_m) for n in divisors(share.core_n)),
        key=lambda block: (-block[0] * block[1], max(block), block[0]),
    )
    for m, n in blocks:
        for k in divisors(share.block_k) if shrink_k else [share.block_k]:
            if guessed_bytes(product, m, n, k) < room:
                return share._replace(block_m=m, block_n=n, block_k=k)
    return share._replace(block_m=1, block_n=1, block_k=1 if shrink_k else share.block_k)


def spread(product: Product, strategy: Strategy, grid: Dim2d, k: int, fuse_batch: bool) -> Blocking:
    """Even shares over as much of `grid` as the strategy can use, each share one block."""
    cores = grid.y * grid.x
    down, across = {Strategy.WIDE: (1, cores), Strategy.TALL: (cores, 1)}.get(strategy, grid)
    m = ceil_div(product.m * (product.a.batch if fuse_batch else 1), down)
    n = ceil_div(product.n, across)
    return Blocking(strategy, grid, m, n, m, n, k, fuse_batch)


def around_shards(product: Product, grid: Dim2d) -> Blocking:
    """Shares that leave a sharded A where it lies."""
    sharding = product.a.sharding
    assert sharding is not None
    strategy = next(strategy for strategy, scheme in SCHEMES.items() if scheme is sharding.scheme)
    share = spread(product, strategy, grid, gcd(sharding.columns // TILE, product.k), True)
    return share._replace(core_m=sharding.rows // TILE, block_m=sharding.rows // TILE)


def default_blocking(product: Product, chip: Chip) -> Blocking | None:
    """None stands for the plain program, which takes one tile of the result at a time."""
    room, grid, (m, k, n) = free_l1(product, chip), chip.grid, (product.m, product.k, product.n)
    if (sharding := product.a.sharding) is not None:
        last = Dim2d(max(c.y1 for c in sharding.cores) + 1, max(c.x1 for c in sharding.cores) + 1)
        return shrunk(product, around_shards(product, last), room)
    pairs = 2 - k % 2

    def in_one_dimension(is_wide: bool) -> Blocking:
        strategy = Strategy.WIDE if is_wide else Strategy.TALL
        return shrunk(product, spread(product, strategy, grid, pairs, False), room)

    if all(spec.space is Space.DRAM for spec in (product.a, product.b, product.result)):
        if product.repeats_a or is_narrow(m, n) or min(m, n) == 1:
            return in_one_dimension(n > m and not product.repeats_a)
        depth = 1 if k % grid.x else k // grid.x
        return shrunk(product, spread(product, Strategy.GRID, grid, depth, False), room, True)
    sides = divisors(_LARGEST_SQUARE)
    side = next((side for side in sides if guessed_bytes(product, side, side, 2) < room), 1)
    down, across = ceil_div(m, side), ceil_div(n, side)
    if down * across > chip.cores or (down * across == 1 and pairs == 1):
        return None
    if product.repeats_a:
        return in_one_dimension(is_wide=False)
    is_on_grid = down * across > 1 and down <= grid.y and across <= grid.x
    if (is_on_grid and down == 1) or (is_narrow(m, n) and n > m):
        return in_one_dimension(is_wide=True)
    if (is_on_grid and across == 1) or is_narrow(m, n):
        return in_one_dimension(is_wide=False)
    return Blocking(Strategy.GRID, grid, side, side, side, side, pairs) if is_on_grid else None
