"""Matrix products: the vendor's refusals, and the program configurations that we offer."""

from collections.abc import Iterable, Iterator

from ttmlir_py.hardware.allocator import bank_bytes, bytes_in
from ttmlir_py.hardware.calls import Call, Footprint, Target, footprint, rule
from ttmlir_py.hardware.costs import RereadingRule, Traffic, estimate
from ttmlir_py.hardware.errata import violations
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.ops.common import (
    check_tiles,
    compute_config,
    divisors,
    exact_activation,
    first_cores,
    interleaved_tiles,
    largest_divisor,
    refuse_unless,
)
from ttmlir_py.hardware.ops.matmul_blocking import SCHEMES, Blocking, Product, Strategy
from ttmlir_py.hardware.ops.matmul_defaults import around_shards, default_blocking, spread
from ttmlir_py.hardware.system import Arch, Chip
from ttmlir_py.hardware.tensors import Memory, Sharding, Space, TensorSpec

_FLOATS = (DataType.F32, DataType.BF16, DataType.BFP8, DataType.BFP4)
_DEEPEST_BLOCK = 8
"""Tiles of the contraction in a block; more would only delay the first product."""
_DEEPEST_SINGLE_BLOCK = 32
_SHARES_OF_L1 = (1, 4, 16)
"""Candidates are offered for these fractions of L1, so that one fits beside live tensors."""


def _sharding(blocking: Blocking, product: Product, columns: int, width: int) -> Sharding:
    """Of a tensor `width` tiles wide, of which a core has its own rows and `columns` tiles."""
    down, across = blocking.shares(product).y, ceil_div(width, columns)
    row_length = across if blocking.strategy is Strategy.GRID else blocking.grid.x
    cores = first_cores(down * across, row_length)
    return Sharding(SCHEMES[blocking.strategy], cores, blocking.core_m * TILE, columns * TILE)


@rule("matmul", "linear")
class MatmulRule(RereadingRule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        is_float = all(spec.dtype.is_float and spec.volume for spec in request.tensors)
        if not is_float or request.input(1).batch not in (1, request.input(0).batch):
            return
        inputs = tuple(spec and interleaved_tiles(spec) for spec in request.inputs)
        call = request._replace(inputs=inputs, outputs=(interleaved_tiles(request.output),))
        call = call.with_params(compute_config=compute_config(target, packer_l1_acc=True))
        options = [(call, share) for share in _shares(call, target.chip)]
        options += _options_on_shards(call, request.input(0), target)
        offered: list[Call] = []
        for fraction in _SHARES_OF_L1:
            fastest: dict[tuple[TensorSpec, TensorSpec, str], Call] = {}
            calls = [_configured(*option, target, fraction) for option in options]
            for option in sorted(calls, key=lambda call: estimate(call, target.chip).seconds):
                strategy = footprint(option, target.chip).strategy
                fastest.setdefault((option.input(0), option.output, strategy), option)
            offered += [option for option in fastest.values() if option not in offered]
        yield from offered

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _check_operands(call)
        product, blocking = _blocking(call, chip)
        if blocking is None:
            tile_bytes = sum(s.dtype.tile_bytes for s in (product.a, product.b, product.result))
            cb_bytes, strategy = 2 * tile_bytes, "tile by tile"
            cores, tiles = min(chip.cores, product.result.pages), product.result.pages
        else:
            cb_bytes, strategy, cores = (
                blocking.cb_bytes(product),
                blocking.strategy,
                blocking.cores(product),
            )
            tiles = cores * blocking.turns(product) * blocking.core_m * blocking.core_n
        needs = Footprint(cb_bytes, cores, str(strategy), tile_products=tiles * product.k)
        return _with_separate_programs(needs, call, product, chip)

    def traffic(self, call: Call, chip: Chip) -> Traffic:
        product, blocking = _blocking(call, chip)
        if blocking is None:
            return Traffic((product.n, product.m * product.result.batch / product.b.batch))
        turns, tiles = blocking.turns(product), product.k * blocking.core_m * blocking.core_n
        a_bytes = tiles // blocking.block_n * product.a.dtype.tile_bytes
        b_bytes = tiles // blocking.block_m * product.b.dtype.tile_bytes
        if blocking.strategy is Strategy.REUSE:
            return Traffic((1, product.m / blocking.core_m), turns * (a_bytes + b_bytes))
        b_reads = blocking.core_m // blocking.block_m * turns / product.b.batch
        return Traffic((blocking.core_n // blocking.block_n, b_reads), turns * (a_bytes + b_bytes))


def _blocking(call: Call, chip: Chip) -> tuple[Product, Blocking | None]:
    """What the product's own program does. It has a bias only if it adds that itself."""
    product, config = Product.of(call), call.params.get("matmul_program_config")
    bias = product.bias
    if bias and (product.b.batch > 1 or not bias.volume == bias.width == product.result.width):
        product = product._replace(bias=None)
    if config is None:
        if bias and any(spec.space is Space.L1 for spec in call.tensors):
            refuse_unless(not call.params.get("transpose_b"), "the default cannot add this bias")
            product = product._replace(bias=None)
        blocking = default_blocking(product, chip)
    else:
        blocking = Blocking.from_config(config)
        _check_blocking(blocking, product, chip)
        _check_sharding(blocking, product)
    refuse_unless(
        not product.repeats_a or (blocking and blocking.strategy is Strategy.TALL),
        "a single A goes with a batch of B only where B is multicast",
    )
    if blocking is None or blocking.strategy is Strategy.REUSE:
        product = product._replace(bias=None)
    return product, blocking


def _with_separate_programs(
    needs: Footprint, call: Call, product: Product, chip: Chip
) -> Footprint:
    """What the library does around the product: reshapes of a vector, a bias, an activation."""
    result = call.output
    adds_bias = product.bias != Product.of(call).bias
    programs = adds_bias + bool(call.params.get("activation")) + 2 * (product.b.rank == 1)
    if not programs:
        return needs
    # Two tiles for each operand, for the result, and for an operand that is broadcast.
    tile_bytes = max(spec.dtype.tile_bytes for spec in call.tensors)
    needs = needs._replace(
        programs=1 + programs, cb_bytes=max(needs.cb_bytes, (8 if adds_bias else 4) * tile_bytes)
    )
    if result.space is Space.L1:
        return needs._replace(l1_scratch=bank_bytes(result, chip))
    return needs._replace(dram_scratch=result.nbytes)


def _check_operands(call: Call) -> None:
    a, b = call.input(0), call.input(1)
    check_tiles(call.tensors, _FLOATS)
    refuse_unless(b.sharding is None, "no footprint is known for a sharded B")
    refuse_unless(
        b.batch == 1 or (a.rank == b.rank and (a.batch == 1 or a.shape[:-2] == b.shape[:-2])),
        f"a batch of B needs the same batch of A, but they are {a} and {b}",
    )


def _check_blocking(blocking: Blocking, product: Product, chip: Chip) -> None:
    strategy, grid, (high, wide) = blocking.strategy, blocking.grid, blocking.subblock
    refuse_unless(
        grid.y <= chip.grid.y and grid.x <= chip.grid.x,
        f"the grid of {grid} must fit within the chip's {chip.grid}",
    )
    for name, part, whole in [
        ("in0_block_w", blocking.block_k, product.k),
        ("out_block_h", blocking.block_m, blocking.core_m),
        ("out_block_w", blocking.block_n, blocking.core_n),
        ("out_subblock_h", high, blocking.block_m),
        ("out_subblock_w", wide, blocking.block_n),
    ]:
        refuse_unless(0 < part <= whole and whole % part == 0, f"{name} {part} must divide {whole}")
    most = chip.dst_tiles(product.fp32_dest)
    refuse_unless(high * wide <= most, f"a sub-block of {high}x{wide} exceeds {most} tiles")
    down, across = blocking.shares(product)
    if strategy is Strategy.REUSE:
        refuse_unless(product.a.batch == product.b.batch, "reuse needs equal batches")
        refuse_unless(blocking.core_n == product.n, "reuse needs whole rows on a core")
        sizes = sorted([product.m, blocking.core_m])
        refuse_unless(sizes[1] % sizes[0] == 0, "per_core_m and M must divide one another")
        return
    refuse_unless(not blocking.fuse_batch or product.b.batch == 1, "fuse_batch needs a single B")
    refuse_unless(
        not (blocking.fuse_batch and product.transpose_a and product.a.batch > 1 < product.m),
        "fuse_batch cannot go with transpose_a",
    )
    refuse_unless(
        blocking.core_m <= blocking.rows(product) or product.a.sharding,
        f"per_core_m {blocking.core_m} exceeds the {blocking.rows(product)} rows of tiles",
    )
    if strategy is Strategy.GRID:
        rows, columns = reversed(grid) if blocking.transposed else grid
        fits = down <= rows and across <= columns
    else:
        fits = (
            down * across <= grid.y * grid.x
            and (down if strategy is Strategy.WIDE else across) == 1
        )
    refuse_unless(fits, f"{down}x{across} shares do not suit {strategy} on a grid of {grid}")


def _check_sharding(blocking: Blocking, product: Product) -> None:
    source, result = product.a.sharding, product.result.sharding
    for sharding in filter(None, (source, result)):
        refuse_unless(
            sharding.scheme is SCHEMES.get(blocking.strategy, sharding.scheme)
            and sharding.rows == blocking.core_m * TILE,
            f"{blocking.strategy} does not suit shards of {sharding.rows} rows, {sharding.scheme}",
        )
    if source is not None:
        refuse_unless(blocking.fuse_batch, "a sharded A needs fuse_batch")
        refuse_unless(source.columns % (blocking.block_k * TILE) == 0, "blocks must divide a shard")
    if result is not None:
        high, wide = blocking.subblock
        refuse_unless(
            (wide == blocking.core_n or high == 1)
            and (blocking.block_n == blocking.core_n or blocking.block_m == 1),
            "blocks and sub-blocks of a sharded result must be whole rows, or one tile high",
        )


def _shares(call: Call, chip: Chip) -> Iterator[Blocking]:
    product = Product.of(call)
    batch, grid = product.a.batch, chip.grid
    fuse_batch = product.b.batch == 1 and not (product.transpose_a and batch > 1)
    for strategy in SCHEMES:
        yield spread(product, strategy, grid, product.k, fuse_batch)
    if batch == product.b.batch > 1 and not call.params.get("activation"):
        # A core that has several shares steps by whole matrices, so only then are they not cut.
        m = product.m // largest_divisor(product.m, max(1, chip.cores // batch))
        yield Blocking(Strategy.REUSE, grid, m, product.n, m, product.n, product.k, True)


def _options_on_shards(call: Call, a: TensorSpec, target: Target) -> list[tuple[Call, Blocking]]:
    """A is used where it lies if its shards are those of a strategy; the result may follow it."""
    call = call._replace(inputs=(a, *call.inputs[1:]))
    product, sharding = Product.of(call), a.sharding
    if sharding is None or not a.is_tiled or product.transpose_a or product.b.batch > 1:
        return []
    share, columns = around_shards(product, target.chip.grid), sharding.columns // TILE
    is_usable = (
        product.k % columns == 0
        and share.core_m <= share.rows(product)
        and sharding == _sharding(share, product, columns, product.k)
    )
    if not is_usable:
        return []
    if not target.sharding or call.output.space is not Space.L1:
        return [(call, share)]
    memory = Memory(Space.L1, _sharding(share, product, share.core_n, product.n))
    return [(call, share), (call._replace(outputs=(call.output.with_memory(memory),)), share)]


def _configured(call: Call, share: Blocking, target: Target, fraction: int) -> Call:
    """`call` with the largest blocks of `share` that fit in that fraction of L1."""
    chip, product, name = target.chip, Product.of(call), call.params.get("activation")
    resident = bytes_in(Space.L1, call.tensors, chip)
    room = (chip.usable_l1 - resident) // fraction
    blocking = _fitted(share, product, room, _depths(share, product, chip))
    most = chip.dst_tiles(product.fp32_dest)
    subblocks = [
        (high, largest_divisor(blocking.block_n, most // high))
        for high in divisors(blocking.block_m)
        if high <= (1 if product.result.sharding else most)
    ]
    widest = max(subblocks, key=lambda subblock: (subblock[0] * subblock[1], subblock[1]))
    activation = None if name is None else exact_activation(name)
    fast, safe = (
        call.with_params(activation=None, matmul_program_config=choice.config(activation))
        for choice in (blocking._replace(subblock=widest), blocking)
    )
    return safe if violations(fast, target) else fast


def _depths(share: Blocking, product: Product, chip: Chip) -> list[int]:
    """Tiles of the contraction that a block may have, the most wanted first."""
    # Partial sums are written out after each block, which one tile of depth does not pay for.
    depths = [k for k in divisors(share.block_k) if 1 < k <= _DEEPEST_BLOCK] or [1]
    reads_shard = product.a.sharding and share.strategy is Strategy.TALL
    # Without a bias, f32 partial sums are reloaded in a way that Wormhole's simulator rejects.
    reloads = chip.arch is Arch.WORMHOLE and product.fp32_dest and product.bias is None
    if reads_shard or (reloads and share.block_k <= _DEEPEST_SINGLE_BLOCK):
        return [share.block_k, *depths]
    return depths


def _fitted(share: Blocking, product: Product, room: int, depths: list[int]) -> Blocking:
    """Larger blocks read the operands fewer times, so the contraction's depth gives way first."""
    is_whole = share.strategy is Strategy.REUSE
    heights = [share.core_m] if is_whole else divisors(share.core_m)
    widths = [share.core_n] if is_whole or product.result.sharding else divisors(share.core_n)
    blocks = sorted(((m, n) for m in heights for n in widths), key=lambda b: 1 / b[0] + 1 / b[1])
    for m, n in blocks:
        for k in depths:
            blocking = share._replace(block_m=m, block_n=n, block_k=k)
            if blocking.cb_bytes(product) <= room:
                return blocking
    return share._replace(block_m=heights[-1], block_n=widths[-1], block_k=1)
