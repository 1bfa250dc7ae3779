"""Each chip gets its own values. Expected results are NumPy's, on arrays `[row, column, ...]`."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import pytest

import ttmlir_py
from tests.harness import Row, bf16, f32, i1, i32
from ttmlir_py.hardware.topology import has_mesh
from ttmlir_py.numerics.comparison import compare, tolerance_for
from ttmlir_py.passes.reference.steps import Step
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.vendor.library import Kind


class Case(NamedTuple):
    op: str
    mesh: tuple[int, int]
    operands: list
    expected: Any
    attributes: dict

    def __str__(self):
        settings = [*self.operands, "on", *self.mesh, *self.attributes.values()]
        return "-".join([self.op, *map(str, settings)]).replace(" ", "")

    def inputs(self):
        """With the chips along the first dimension."""
        random = np.random.default_rng(0)
        chips = range(prod(self.mesh))
        return [np.stack([each.array(random) for _ in chips]) for each in self.operands if each]

    def results(self):
        given = iter(self.inputs())
        arrays = [each and next(given) for each in self.operands]
        wide = [
            a if a is None else a.astype(np.float64 if self.operands[0].dtype.is_float else a.dtype)
            for a in arrays
        ]
        result = self.expected(
            *(a if a is None else a.reshape(self.mesh + a.shape[1:]) for a in wide)
        )
        return np.broadcast_to(result, self.mesh + result.shape[2:]).reshape(-1, *result.shape[2:])

    def row(self):
        result = type(self.operands[0])(
            **vars(self.operands[0]) | {"shape": self.results().shape[1:]}
        )
        mesh = "mesh-shape={},{}".format(*self.mesh)
        return Row(self.op, self.operands, result=result, options=mesh, **self.attributes)


def joined(x, axis, dim):
    return np.concatenate(np.split(x, x.shape[axis], axis), dim + 2 if dim >= 0 else dim)


def dealt(x, axis, dim, mesh):
    """Chip `n` along the axis keeps part `n` of what it has."""
    x = np.broadcast_to(x, mesh + x.shape[2:])
    parts = [
        np.split(own, mesh[axis], dim + 2 if dim >= 0 else dim)[n]
        for n, own in enumerate(np.split(x, mesh[axis], axis))
    ]
    return np.concatenate(parts, axis)


def reduced(x, kind, axis):
    return getattr(np, kind)(x, axis, keepdims=True)


def all_gather(x, mesh, axis, dim):
    attributes = {"cluster_axis": axis, "all_gather_dim": dim}
    return Case("all_gather", mesh, [x], lambda x: joined(x, axis, dim), attributes)


def all_reduce(x, mesh, axis, kind="sum", op="all_reduce"):
    attributes = {"cluster_axis": axis, "reduce_type": kind}
    return Case(op, mesh, [x], lambda x: reduced(x, kind, axis), attributes)


def reduce_scatter(x, mesh, axis, dim, kind="sum"):
    def expected(x):
        return dealt(reduced(x, kind, axis), axis, dim, mesh)

    attributes = {"cluster_axis": axis, "reduce_type": kind, "scatter_dim": dim}
    return Case("reduce_scatter", mesh, [x], expected, attributes)


def partition(x, mesh, axis, dim):
    def expected(x):
        for each in (0, 1) if axis is None else (axis,):
            x = dealt(x, each, dim, mesh)
        return x

    return Case("mesh_partition", mesh, [x], expected, {"cluster_axis": axis, "dim": dim})


def shard(x, mesh, dims, direction, kind="devices"):
    def divided(x):
        for axis in (0, 1):
            x = x if dims[axis] < 0 else dealt(x, axis, dims[axis], mesh)
        return x

    def whole(x):
        for axis in (1, 0):
            x = x.take([0], axis) if dims[axis] < 0 else joined(x, axis, dims[axis])
        return x

    parts = [
        prod(n for n, d in zip(mesh, dims, strict=True) if d == at) for at in range(len(x.shape))
    ]
    attributes = {
        "shard_type": kind,
        "shard_direction": direction,
        "shard_shape": tuple(parts),
        "shard_dims": dims,
    }
    return Case(
        "mesh_shard", mesh, [x], divided if direction == "full_to_shard" else whole, attributes
    )


def among_chips(op, x, mesh, function, **attributes):
    def expected(x):
        result = function(x.reshape(-1, *x.shape[2:]))
        return result.reshape(mesh + result.shape[1:])

    return Case(op, mesh, [x], expected, attributes)


def permute(x, mesh, *pairs):
    def expected(x):
        result = np.zeros_like(x)
        for source, target in pairs:
            result[target] = x[source]
        return result

    return among_chips("collective_permute", x, mesh, expected, source_target_pairs=pairs)


def broadcast(x, mesh, *groups):
    def expected(x):
        result = x.copy()
        for group in groups:
            result[list(group)] = x[group[0]]
        return result

    return among_chips("collective_broadcast", x, mesh, expected, replica_groups=groups)


def all_to_all(x, mesh, split, concat, *groups):
    def expected(x):
        results = {
            chip: np.concatenate(
                [np.split(x[peer], len(group), split)[n] for peer in group], concat
            )
            for group in groups
            for n, chip in enumerate(group)
        }
        return np.stack([results[chip] for chip in sorted(results)])

    attributes = {"split_dim": split, "concat_dim": concat, "split_count": len(groups[0])}
    return among_chips("all_to_all", x, mesh, expected, replica_groups=groups, **attributes)


def norm(kind, mesh, axis, *operands):
    def expected(x, weight, *rest):
        bias, residual = rest if kind == "layer" else (None, *rest)
        x = x if residual is None else x + residual
        if kind == "layer":
            x = x - x.mean((axis, -1), keepdims=True)
        x = x / np.sqrt((x * x).mean((axis, -1), keepdims=True) + 1e-5)
        x = x if weight is None else x * weight[:, :, None]
        return x if bias is None else x + bias[:, :, None]

    return Case(f"distributed_{kind}_norm", mesh, list(operands), expected, {"cluster_axis": axis})


PAIR, RING, GRID = (1, 2), (1, 8), (2, 4)
LARGE = {"low": -(2**27), "high": 2**27}
CASES = [
    all_gather(bf16(32, 64), PAIR, 1, -1),
    all_gather(f32(5, 7), PAIR, 1, 0),
    all_gather(i32(3, **LARGE), PAIR, 1, 0),
    all_gather(bf16(4, 4), PAIR, 0, 1),
    all_reduce(bf16(33, 64), PAIR, 1),
    all_reduce(f32(64, 5), PAIR, 1, op="all_reduce_async"),
    all_reduce(f32(), PAIR, 1),
    all_reduce(i32(32, 64, **LARGE), PAIR, 1),
    reduce_scatter(f32(4, 5, 7), PAIR, 1, 0),
    reduce_scatter(bf16(6), PAIR, 1, 0),
    partition(i1(2, 6), PAIR, 1, 1),
    partition(bf16(64, 40), PAIR, 1, 0),
    partition(f32(5, 6), PAIR, 1, -1),
    shard(f32(4, 6), PAIR, (-1, 1), "full_to_shard"),
    shard(bf16(3, 5), PAIR, (-1, 0), "shard_to_full"),
    permute(bf16(5, 7), PAIR, (0, 1)),
    permute(f32(3), PAIR),
    broadcast(i32(4, **LARGE), PAIR, (1, 0)),
    all_to_all(bf16(8, 4), PAIR, 1, 0, (0, 1)),
    all_to_all(f32(6), PAIR, 0, 0, (0, 1)),
    norm("rms", PAIR, 1, bf16(3, 40), None, None),
    all_gather(bf16(2, 1, 2, 3, 5), RING, 1, 2),
    all_reduce(bf16(32, 256), RING, 1),
    all_reduce(f32(3, 40), RING, 1, "max"),
    reduce_scatter(bf16(5, 512), RING, 1, -1),
    permute(f32(2, 3), RING, *((n, (n + 1) % 8) for n in range(8))),
    all_gather(f32(32, 5), GRID, 0, 0),
    all_gather(i1(2, 3), GRID, 1, 1),
    all_reduce(f32(2, 7, 64), GRID, 0),
    reduce_scatter(f32(128, 3), GRID, 1, 0),
    reduce_scatter(i32(4, 6), GRID, 0, 1, "min"),
    partition(bf16(64, 32), GRID, 0, 0),
    partition(i32(3, 16), GRID, None, -1),
    partition(bf16(8, 4, parameter=True), GRID, 1, 0),
    shard(f32(8, 6), GRID, (1, 0), "full_to_shard"),
    shard(i32(16, 3), GRID, (0, 0), "full_to_shard"),
    shard(bf16(3, 8), GRID, (-1, 1), "full_to_shard", "identity"),
    shard(f32(2, 3), GRID, (-1, -1), "full_to_shard", "replicate"),
    shard(f32(2, 3), GRID, (1, 0), "shard_to_full"),
    shard(i32(2, 3), GRID, (1, 1), "shard_to_full"),
    shard(bf16(2, 3), GRID, (0, -1), "shard_to_full"),
    shard(f32(2, 3), GRID, (-1, -1), "shard_to_full", "replicate"),
    permute(bf16(2, 3), GRID, (0, 4), (4, 0), (5, 1)),
    permute(i32(2, 3), GRID, (0, 7), (6, 1), (2, 2)),
    broadcast(f32(2, 3), GRID, (1, 0, 2, 3), (5, 4, 6, 7)),
    broadcast(bf16(2, 3), GRID, (7, 0), (1, 2), (3, 4), (5, 6)),
    all_to_all(f32(4, 3), GRID, 0, 1, (0, 1, 2, 3), (4, 5, 6, 7)),
    all_to_all(bf16(3, 8), GRID, 1, 0, tuple(range(8))),
    all_to_all(i32(3, 4), GRID, 1, 0, (7, 0), (1, 2), (4, 3), (5, 6)),
    norm("rms", GRID, 0, bf16(3, 40), bf16(40), bf16(3, 40)),
    norm("layer", GRID, 1, f32(3, 40, low=50, high=51), f32(40), f32(40), None),
]
each_case = pytest.mark.parametrize("case", CASES, ids=str)


def assert_close(actual, case, tolerance):
    comparison = compare(actual, case.results(), tolerance)
    assert comparison.passed, str(comparison)


@each_case
def test_model(case):
    with case.row().compile(None) as program:
        assert not program.usage().host_ops
        [result] = program.executor.run(case.inputs(), per_chip=True)
    assert_close(result, case, tolerance_for(case.operands[0].dtype))


@each_case
def test_reference(case):
    reference = case.row().reference().on_mesh(case.mesh, case.inputs())
    results = reference.walk(reference.arguments(case.inputs()), Step.compute)
    assert_close(np.broadcast_to(results, case.results().shape), case, 1e-5)


@each_case
def test_vendor(case, vendor, vendor_kind):
    if vendor_kind is not Kind.MOCK:
        pytest.skip("the simulator cannot start the fabric")
    if not has_mesh(vendor.system, case.mesh):
        pytest.skip("needs more chips")
    binary = case.row().compile(vendor.system).binary
    with Executor(binary, vendor.for_binary(binary)) as executor:
        [result] = executor.run(case.inputs(), per_chip=True)
    assert result.shape == case.results().shape


@pytest.mark.parametrize(
    ("case", "mesh", "message"),
    [
        (CASES[0], "1,4", "gives 32x256 on a 1x4 mesh, but is declared as 32x128"),
        (CASES[0], "1,1", "gives 32x64 on a 1x1 mesh"),
        (partition(f32(2, 6), PAIR, 1, 1), "1,4", "cannot divide dimension 1, of 6, among 4 chips"),
        (permute(f32(2), GRID, (0, 7)), "1,2", "names chip 7, which a 1x2 mesh does not have"),
        (all_to_all(f32(2), PAIR, 0, 0, (0, 1)), "2,2", "groups 2 chips, but a 2x2 mesh has more"),
        (shard(f32(8, 8), GRID, (0, 1), "full_to_shard"), "4,2", r"make \[4, 2\] parts"),
    ],
)
def test_a_collective_must_suit_the_mesh(case, mesh, message):
    with pytest.raises(ttmlir_py.Error, match=message):
        ttmlir_py.compile(case.row().text, mesh_shape=mesh)
