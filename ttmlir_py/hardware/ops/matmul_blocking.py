"""How a product is divided among cores and into blocks, and the buffers that this takes.

All sizes are in tiles. The product is `m` by `k` times `k` by `n`, for each matrix of a batch.
"""

from enum import StrEnum
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, Refused
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.ops.common import largest_divisor as largest_divisor
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.system import Dim2d
from ttmlir_py.hardware.tensors import Scheme, TensorSpec


class Strategy(StrEnum):
    GRID = "multicast 2d"
    """A rectangle of cores: A goes along its rows, and B down its columns."""
    WIDE = "multicast a"
    """Each core has some columns of the result, and all receive A."""
    TALL = "multicast b"
    """Each core has some rows of the result, and all receive B."""
    REUSE = "reuse"
    """Each core has whole matrices of the batch, and reads its own operands."""


SCHEMES = {Strategy.GRID: Scheme.BLOCK, Strategy.WIDE: Scheme.WIDTH, Strategy.TALL: Scheme.HEIGHT}
"""How A and the result may be sharded under each strategy."""

_REUSE = "matmul_multi_core_reuse_program_config"
_2D = "matmul_multi_core_reuse_multi_cast_program_config"
_1D = "matmul_multi_core_reuse_multi_cast_1d_program_config"


class Product(NamedTuple):
    a: TensorSpec
    b: TensorSpec
    bias: TensorSpec | None
    result: TensorSpec
    m: int
    k: int
    n: int
    transpose_a: bool
    fp32_dest: bool
    packer_accumulates: bool

    @staticmethod
    def of(call: Call) -> "Product":
        a, b, params = call.input(0), call.input(1), call.params
        transpose_a = bool(params.get("transpose_a")) and a.rank > 1
        m, k = (a.width, a.height) if transpose_a else (a.height, a.width)
        n = b.height if params.get("transpose_b") or b.rank == 1 else b.width
        is_f32 = call.output.dtype is DataType.F32
        compute = params.get("compute_config")
        return Product(
            a,
            b,
            call.inputs[2] if len(call.inputs) > 2 else None,
            call.output,
            ceil_div(m, TILE),
            ceil_div(k, TILE),
            ceil_div(n, TILE),
            transpose_a,
            is_f32 if compute is None else bool(compute.get("fp32_dest_acc_en")),
            not is_f32 if compute is None else bool(compute.get("packer_l1_acc")),
        )

    @property
    def repeats_a(self) -> bool:
        """One A meets a batch of B, and a core then holds all its rows of A at once."""
        return self.a.batch == 1 < self.b.batch


class Blocking(NamedTuple):
    strategy: Strategy
    grid: Dim2d
    core_m: int
    core_n: int
    block_m: int
    block_n: int
    block_k: int
    fuse_batch: bool = False
    """The batch of A counts as more rows."""
    subblock: tuple[int, int] = (1, 1)
    transposed: bool = False
    """The rows of the result lie along the grid's columns."""

    @staticmethod
    def from_config(config: Config) -> "Blocking":
        if config.kind == _1D:
            strategy = Strategy.WIDE if config["mcast_in0"] else Strategy.TALL
        elif config.kind in (_2D, _REUSE):
            strategy = Strategy.GRID if config.kind == _2D else Strategy.REUSE
        else:
            raise Refused(f"no footprint is known for a {config.kind}")
        grid = config["compute_with_storage_grid_size"]
        return Blocking(
            strategy,
            Dim2d(grid["y"], grid["x"]),
            config["per_core_m"],
            config["per_core_n"],
            config.get("out_block_h", config["per_core_m"]),
            config.get("out_block_w", config["per_core_n"]),
            config["in0_block_w"],
            config.get("fuse_batch", True),
            (config["out_subblock_h"], config["out_subblock_w"]),
            config.get("transpose_mcast", False),
        )

    def config(self, activation: Config | None = None) -> Config:
        fields: dict[str, object] = {
            "compute_with_storage_grid_size": Config("core_coord", x=self.grid.x, y=self.grid.y),
            "in0_block_w": self.block_k,
            "out_subblock_h": self.subblock[0],
            "out_subblock_w": self.subblock[1],
            "per_core_m": self.core_m,
            "per_core_n": self.core_n,
        }
        if self.strategy is Strategy.REUSE:
            return Config(_REUSE, **fields)
        fields.update(
            out_block_h=self.block_m, out_block_w=self.block_n, fuse_batch=self.fuse_batch
        )
        if activation is not None:
            fields["fused_activation"] = activation
        if self.strategy is Strategy.GRID:
            return Config(_2D, **fields, transpose_mcast=self.transposed)
        return Config(
            _1D,
            **fields,
            mcast_in0=self.strategy is Strategy.WIDE,
            gather_in0=False,
            hop_cores=Config("core_range_set", core_ranges=()),
            num_global_cb_receivers=0,
            untilize_out=False,
        )

    def rows(self, product: Product) -> int:
        return product.m * product.a.batch if self.fuse_batch else product.m

    def shares(self, product: Product) -> Dim2d:
        """How many cores' shares the result has, down and across."""
        return Dim2d(ceil_div(self.rows(product), self.core_m), ceil_div(product.n, self.core_n))

    def cores(self, product: Product) -> int:
        shares = self.shares(product)
        return min(shares.y * shares.x, self.grid.y * self.grid.x)

    def turns(self, product: Product) -> int:
        """How many shares the busiest core works through."""
        if self.strategy is Strategy.REUSE:
            return ceil_div(self.shares(product).y, self.cores(product))
        return 1 if self.fuse_batch else max(product.a.batch, product.b.batch)

    def cb_bytes(self, product: Product) -> int:
        return self._operand_bytes(product) + self._result_bytes(product)

    def _operand_bytes(self, product: Product) -> int:
        a, strategy = product.a, self.strategy
        a_depth = b_depth = 2
        if strategy is not Strategy.REUSE and self.block_k == product.k:
            a_depth = b_depth = min(2, self.turns(product))
            if strategy is not Strategy.GRID:
                b_depth = min(2, product.b.batch)
        rows = min(self.block_m, product.m) if strategy is Strategy.REUSE else self.block_m
        a_tiles = a_depth * rows * self.block_k
        if strategy is Strategy.TALL and (a.sharding or product.repeats_a):
            a_tiles = self.core_m * product.k
        copies = 1 + product.transpose_a
        if a.sharding and strategy is Strategy.TALL:
            copies -= self.block_k == product.k  # The shard itself serves.
        elif a.sharding and a.sharding.core_count > self.cores(product):
            copies += 1  # For the cores that only send.
        b_tiles = b_depth * self.block_n * self.block_k
        bias_bytes = self.block_n * product.bias.dtype.tile_bytes if product.bias else 0
        return (
            copies * a_tiles * a.dtype.tile_bytes
            + b_tiles * product.b.dtype.tile_bytes
            + bias_bytes
        )

    def _result_bytes(self, product: Product) -> int:
        """A block of the result, and one of partial sums unless the two can be the same."""
        result = product.result
        partial = result.dtype
        if product.fp32_dest:
            partial = DataType.F32
        elif product.packer_accumulates and self.block_k < product.k:
            partial = DataType.BF16
        is_apart = partial is not result.dtype or (result.sharding and self.block_m < self.core_m)
        tile_bytes = 0 if result.sharding else result.dtype.tile_bytes
        return self.block_m * self.block_n * (tile_bytes + (partial.tile_bytes if is_apart else 0))
