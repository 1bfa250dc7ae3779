"""Compiles a model of Llama 70B's size for a Galaxy, and checks it with a dry run.

The TTIR is written out in small ops, as front ends give it. With `--text` it is only printed.
"""

import resource
import sys
from time import process_time
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue

import ttmlir_py
from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.types import dtype_of, shape_of, tensor_type
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.model import ModelDevice
from ttmlir_py.schemas.records import Role


class Sizes(NamedTuple):
    layers: int = 80
    width: int = 8192
    heads: int = 64
    kv_heads: int = 8
    hidden: int = 28672
    vocabulary: int = 128256
    batch: int = 1
    tokens: int = 128


class _Llama:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.head = sizes.width // sizes.heads
        self.function = FuncOp("main", ([], []))
        self.b = Builder(self.function.body.block)

    def argument(self, *shape: int, dtype: DataType = DataType.BF16) -> SSAValue:
        block = self.function.body.block
        return block.insert_arg(tensor_type(TensorSpec(shape, dtype)), len(block.args))

    def binary(self, op: type[TensorOp], x: SSAValue, y: SSAValue | float) -> SSAValue:
        other = y if isinstance(y, SSAValue) else self.b.full((), y, dtype_of(x))
        return self.b(op, x, self.b.broadcast(other, shape_of(x)))

    def along_rows(self, op: type[TensorOp], x: SSAValue) -> SSAValue:
        shape = shape_of(x)
        reduced = self.b(op, x, dim_arg=(len(shape) - 1,), keep_dim=False)
        return self.b.reshape(reduced, (*shape[:-1], 1))

    def product(self, x: SSAValue, y: SSAValue) -> SSAValue:
        batch = tuple(range(len(shape_of(y)) - 2))
        return self.b(
            ttir.DotGeneralOp,
            x,
            y,
            batch_dims_lhs=batch,
            batch_dims_rhs=batch,
            contract_dims_lhs=(len(shape_of(x)) - 1,),
            contract_dims_rhs=(len(batch),),
        )

    def linear(self, x: SSAValue, columns: int) -> SSAValue:
        return self.product(x, self.argument(shape_of(x)[-1], columns))

    def norm(self, x: SSAValue) -> SSAValue:
        b, width = self.b, self.sizes.width
        wide = b.cast(x, DataType.F32)
        squares = self.along_rows(ttir.SumOp, b(ttir.MultiplyOp, wide, wide))
        variance = self.binary(ttir.AddOp, self.binary(ttir.DivOp, squares, width), 1e-5)
        scaled = self.binary(ttir.MultiplyOp, wide, b(ttir.RsqrtOp, variance))
        return self.binary(ttir.MultiplyOp, b.cast(scaled, dtype_of(x)), self.argument(width))

    def heads(self, x: SSAValue, count: int) -> SSAValue:
        shape = (*shape_of(x)[:2], count, self.head)
        return self.b.permute(
            self.b.reshape(self.linear(x, count * self.head), shape), (0, 2, 1, 3)
        )

    def rotated(self, x: SSAValue, cos: SSAValue, sin: SSAValue) -> SSAValue:
        b, half = self.b, self.head // 2
        turned = b.concat([b(ttir.NegOp, b.slice(x, 3, half, 2 * half)), b.slice(x, 3, 0, half)], 3)
        terms = self.binary(ttir.MultiplyOp, x, cos), self.binary(ttir.MultiplyOp, turned, sin)
        return b(ttir.AddOp, *terms)

    def repeated(self, x: SSAValue) -> SSAValue:
        batch, count, *rest = shape_of(x)
        groups = self.b.reshape(x, (batch, count, 1, *rest))
        copies = self.b.broadcast(groups, (batch, count, self.sizes.heads // count, *rest))
        return self.b.reshape(copies, (batch, self.sizes.heads, *rest))

    def attention(self, x: SSAValue, cos: SSAValue, sin: SSAValue, mask: SSAValue) -> SSAValue:
        b, sizes = self.b, self.sizes
        query = self.rotated(self.heads(x, sizes.heads), cos, sin)
        key = self.repeated(self.rotated(self.heads(x, sizes.kv_heads), cos, sin))
        value = self.repeated(self.heads(x, sizes.kv_heads))
        scores = self.product(query, b.permute(key, (0, 1, 3, 2)))
        scores = self.binary(ttir.MultiplyOp, scores, self.head**-0.5)
        scores = self.binary(ttir.AddOp, scores, mask)
        powers = self.binary(ttir.SubtractOp, scores, self.along_rows(ttir.MaxOp, scores))
        powers = b(ttir.ExpOp, powers)
        shares = self.binary(ttir.DivOp, powers, self.along_rows(ttir.SumOp, powers))
        joined = b.permute(self.product(shares, value), (0, 2, 1, 3))
        return self.linear(b.reshape(joined, shape_of(x)), sizes.width)

    def mlp(self, x: SSAValue) -> SSAValue:
        b, gate = self.b, self.linear(x, self.sizes.hidden)
        gate = b(ttir.MultiplyOp, gate, b(ttir.SigmoidOp, gate))
        hidden = b(ttir.MultiplyOp, gate, self.linear(x, self.sizes.hidden))
        return self.linear(hidden, self.sizes.width)

    def build(self) -> FuncOp:
        b, sizes, function = self.b, self.sizes, self.function
        tokens = self.argument(sizes.batch, sizes.tokens, dtype=DataType.I32)
        cos, sin = (self.argument(sizes.tokens, self.head) for _ in range(2))
        mask = self.argument(sizes.tokens, sizes.tokens)
        x = b(ttir.EmbeddingOp, tokens, self.argument(sizes.vocabulary, sizes.width))
        for _ in range(sizes.layers):
            x = b(ttir.AddOp, x, self.attention(self.norm(x), cos, sin, mask))
            x = b(ttir.AddOp, x, self.mlp(self.norm(x)))
        function.body.block.add_op(ReturnOp(self.linear(self.norm(x), sizes.vocabulary)))
        function.update_function_type()
        roles = [Role.INPUT] + [Role.PARAMETER] * (len(function.args) - 1)
        ttcore.set_argument_attributes(function, list(map(ttcore.role_attribute, roles)))
        return function


def llama_text(sizes: Sizes) -> str:
    return print_module(ModuleOp([_Llama(sizes).build()]))


def main() -> None:
    text = llama_text(Sizes())
    if "--text" in sys.argv:
        return print(text)
    start = process_time()
    program = ttmlir_py.compile(text, system="galaxy", parallelism="tensor")
    compiled = process_time()
    binary = program.binary
    device = ModelDevice(binary.system, binary.settings, dry_run=True)
    Executor(binary, device).run([None] * len(program.function().inputs))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return print(
        f"{text.count('ttir.'):,} ops: {compiled - start:.1f} s of CPU to compile, "
        f"{process_time() - compiled:.1f} s to check, {memory / 1e9:.2f} GB of memory. "
        f"Each chip uses {device.memory.peak_dram / 2**30:.1f} GiB of DRAM."
    )


if __name__ == "__main__":
    main()
