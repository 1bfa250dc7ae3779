"""Small JAX functions, compiled and run on the model device, against JAX itself."""

import numpy as np
import pytest

import ttmlir_py
from tests.harness import bf16, f32, i1, i8, i32, u8, u32
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.frontends.stablehlo import import_stablehlo

jax = pytest.importorskip("jax")
jnp, lax, nn = jax.numpy, jax.lax, jax.nn

INF, NAN = float("inf"), float("nan")
X, CUBE, IMAGES = f32(4, 6), f32(3, 4, 5), f32(2, 7, 8, 4)
TIES = f32(3, 7, values=[2, -1, 2, 0, -1, 5, 5, -0.0, 3, -INF])
EDGES = f32(10, values=[-2.5, -0.5, -0.0, 0.49999997, 0.5, 1.5, 2.5, 8388609, INF, NAN])
WORDS = i32(4, 6, low=-(2**31), high=2**31)
STRAYS = i32(6, values=[1, -1, 9, 3, -7, 0])
"""Indices into four rows: some count from the back, and some are out of range."""
EINSUMS = ("abc,abc->b", "abc,dbc->dab", "abc,def->cf", "abc,adc->bad", "abc,adc->dab")


def at(index):
    return i32(values=index)


def conv(x, w, strides, padding, lhs=None, rhs=None, layout=("NHWC", "HWIO", "NHWC"), groups=1):
    return lax.conv_general_dilated(x, w, strides, padding, lhs, rhs, layout, groups)


def each(*functions):
    return lambda *arguments: [function(*arguments) for function in functions]


def lstm(xs, w):
    def step(state, x):
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], -1) @ w, 4, -1)
        cell = nn.sigmoid(f) * state[1] + nn.sigmoid(i) * jnp.tanh(g)
        hidden = nn.sigmoid(o) * jnp.tanh(cell)
        return (hidden, cell), hidden

    return lax.scan(step, (jnp.zeros((2, 3)),) * 2, xs, reverse=True)


def annotated(x):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("a",))
    x = lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P("a")))
    doubled = lax.composite(lambda a: a * 2, name="my.double")(x)
    return lax.optimization_barrier((doubled, jax.checkpoint(jnp.sin)(x)))


def window(x, initial, operator, sizes, strides, padding, **dilations):
    return lax.reduce_window(x, initial, operator, sizes, strides, padding, **dilations)


ROWS = {
    "arithmetic": (
        each(jnp.add, jnp.subtract, jnp.divide, jnp.fmod, jnp.mod, jnp.arctan2, jnp.minimum),
        X,
        f32(6),
    ),
    "functions": (
        each(jnp.sin, jnp.cos, jnp.tan, jnp.exp, jnp.expm1, jnp.cbrt, jnp.arctan, jnp.square),
        X,
    ),
    "functions of a fraction": (
        each(jnp.log, jnp.log1p, lax.rsqrt, jnp.sqrt, jnp.arcsin, jnp.arccos, lambda x: x**1.5),
        f32(4, 6, low=0.01, high=0.99),
    ),
    "hyperbolic": (
        each(jnp.sinh, jnp.cosh, jnp.tanh, jnp.arcsinh, jnp.arccosh, jnp.arctanh),
        f32(9, values=[-3, -0.9, -1e-4, 0, 0.3, 1, 1.001, 7, 40]),
    ),
    "special": (
        each(lax.erf, lax.erfc, lax.erf_inv, lax.lgamma, lax.digamma),
        f32(10, values=[-2.3, -1, -0.9999, -0.4, 1e-3, 0.6, 1, 3.5, 30, 1e4]),
    ),
    "activations": (
        each(nn.relu, nn.gelu, nn.silu, nn.elu, nn.softplus, nn.hard_swish, nn.log_softmax),
        X,
    ),
    "rounding": (
        each(jnp.round, lax.round, jnp.floor, jnp.ceil, jnp.trunc, jnp.sign, jnp.isfinite),
        EDGES,
    ),
    "integer division": (
        each(lax.div, lax.rem, jnp.floor_divide, jnp.mod),
        WORDS,
        i32(4, 6, values=[7, -7, 1, 0, -3, 100_003]),
    ),
    "shifts": (
        each(lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic),
        WORDS,
        i32(4, 6, values=[0, 1, 13, 31, 32, -1]),
    ),
    "unsigned": (
        each(lax.shift_right_arithmetic, jnp.right_shift, lax.div, lax.rem, lax.gt, lax.sub),
        u32(4, 6, low=0, high=2**32),
        u32(4, 6, values=[0, 1, 5, 31, 32, 2**31]),
    ),
    "bits": (each(jnp.invert, lax.population_count, lax.clz, jnp.sign, lambda x: x ^ 5), WORDS),
    "bytes": (
        lambda x, y: [x * x, x + x, lax.clz(x), lax.shift_right_logical(x, np.int8(2)), y - 200],
        i8(4, 6),
        u8(6),
    ),
    "booleans": (
        lambda p, q: [p & q, p | q, p ^ q, ~p, p.any(0), p.all(1), p.sum(), p > q, p.argmin(1)],
        i1(4, 6),
        i1(6),
    ),
    "float to integer": (
        lambda x: [x.astype(t) for t in (jnp.int32, jnp.uint32, jnp.int8, jnp.uint8, bool)],
        f32(9, values=[-1e10, -200.7, -0.9, 0, 1.9, 300, 3e9, INF, NAN]),
    ),
    "integer to others": (
        lambda x: [x.astype(t) for t in (jnp.uint32, jnp.int8, jnp.uint8, jnp.uint16, float)],
        WORDS,
    ),
    "neighbouring floats": (
        lambda x: jnp.nextafter(x[:, None], x).view(jnp.int32),
        f32(7, values=[-INF, -1, -0.0, 0, 1e-30, 3e38, INF]),
    ),
    "fills of both zeros": (lambda x: [x / jnp.full_like(x, zero) for zero in (0.0, -0.0)], X),
    "bit casts": (
        lambda x: [x.view(jnp.int32), lax.reduce_precision(x, 8, 7), jnp.signbit(x)],
        X,
    ),
    "choices": (
        lambda x, y: [jnp.where(x > y, x, 0), lax.clamp(-0.5, x, 0.5), lax.select(y[0] < 0, x, -x)],
        X,
        f32(6),
    ),
    "search": (lambda x, y: jnp.searchsorted(jnp.sort(x), y), f32(9), X),
    "movement": (
        lambda x: [x.T, x[::-1, 1::2], jnp.tile(x, (2, 1, 1)), jnp.roll(x, 2, 2), jnp.tril(x)],
        CUBE,
    ),
    "broadcast": (lambda x: lax.broadcast_in_dim(x, (4, 2, 6), (0, 2)) + jnp.eye(2, 6), X),
    "empty": (lambda x: [jnp.concatenate([x[:0], x]), x[:0].sum(0), x[:, :0] @ x[:0]], X),
    "pad": (
        lambda x, n: [
            lax.pad(x, 1.5, [(1, -1, 1), (-2, 3, 2)]),
            lax.pad(x, x[0, 0], [(1, 0, 0), (0, 1, 1)]),
            lax.pad(x, 2.0, [(-5, 3, 0), (0, 0, 0)]),
            jnp.pad(x, 2, "reflect"),
            jnp.pad(n, 1, constant_values=2**30 + 1),
        ],
        X,
        WORDS,
    ),
    "einsum": (
        lambda x, y: [jnp.einsum(s, x, y) for s in EINSUMS],
        CUBE,
        CUBE,
    ),
    "wide products": (
        lambda x, n: [
            jnp.dot(x, x.T, preferred_element_type=jnp.float32),
            jnp.dot(n, n.T, preferred_element_type=jnp.int32),
            n @ n.T,
        ],
        bf16(4, 6),
        i8(4, 6),
    ),
    "attention": (
        lambda q, k, v: nn.dot_product_attention(q, k, v, is_causal=True),
        f32(2, 5, 4, 8),
        f32(2, 5, 2, 8),
        f32(2, 5, 2, 8),
    ),
    "conv": (
        lambda x, w: [
            conv(x, w, (2, 1), "SAME"),
            conv(x, w, (1, 1), [(-1, 2), (0, -2)], rhs=(2, 1)),
            conv(x, w[:, :, :2], (1, 1), "VALID", groups=2),
            conv(x.T, w, (1, 2), "SAME", layout=("CWHN", "WHIO", "HNCW")),
        ],
        IMAGES,
        f32(3, 2, 4, 6),
    ),
    "conv transposed": (
        lambda x, w: [
            lax.conv_transpose(x, w, (2, 3), "SAME"),
            conv(x, w[:, :, :2], (1, 1), [(5, 0), (-1, 3)], (2, 2), (2, 1), groups=2),
            conv(x, w, (2, 1), [(1, 1), (1, 1)], (3, 2)),
        ],
        IMAGES,
        f32(3, 2, 4, 6),
    ),
    "conv 1-D": (
        lambda x, w: [lax.conv(x, w, (2,), "SAME"), jnp.convolve(x[0, 0], w[0, 0])],
        CUBE,
        f32(2, 4, 3),
    ),
    "conv 3-D": (
        lambda x, w: conv(x, w, (1, 2, 1), [(1, 0), (0, 1), (2, 1)], (1, 1, 2), (2, 1, 1), None),
        f32(1, 2, 4, 5, 3),
        f32(3, 2, 2, 2, 3),
    ),
    "reductions": (
        lambda x: [x.sum((0, 2)), x.prod(1), x.max(), x.min(0), x.var(2), x.max(1, initial=0.5)],
        CUBE,
    ),
    "arg reductions": (
        lambda x, n: [x.argmax(1), x.argmin(1), x.argmax(), n.argmin(0), n.argmax(1)],
        TIES,
        WORDS,
    ),
    "own reducers": (
        lambda x, n: [
            lax.reduce(x, 0.0, lambda a, b: jnp.sqrt(a * a + b * b), (0, 2)),
            lax.reduce(x, 0.0, lambda a, b: jnp.where(abs(a) > abs(b), a, b), (1,)),
            lax.reduce(n, 0, lax.bitwise_xor, (1,)),
        ],
        CUBE,
        WORDS,
    ),
    "cumulative": (
        lambda x: [x.cumsum(1), x.cumprod(0), lax.cummax(x, 2), lax.cumsum(x, 2, reverse=True)],
        CUBE,
    ),
    "pools": (
        lambda x: [
            window(x, -INF, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
            window(x, -INF, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID"),
            window(x, 0.0, lax.add, (1, 3, 1, 1), (1, 2, 1, 1), "SAME") / 3,
            window(x, INF, lax.min, (2, 3, 2, 1), (1, 2, 1, 2), "SAME"),
            window(x, 0.0, lax.add, (1, 2, 2, 1), (1,) * 4, "VALID", window_dilation=(1, 2, 3, 1)),
            window(x, 0.0, lax.add, (1, 2, 2, 1), (1,) * 4, "VALID", base_dilation=(1, 2, 1, 1)),
        ],
        IMAGES,
    ),
    "sorting": (
        lambda x: [
            jnp.sort(x, 0),
            jnp.argsort(x),
            jnp.argsort(x, descending=True),
            jnp.lexsort((x[0], x[1] > 0)),
            lax.top_k(x + 1, 3),
        ],
        TIES,
    ),
    "approximate top": (lambda x: [lax.approx_max_k(x, 2), lax.approx_min_k(x, 2, 0)], X),
    "take": (
        lambda x, i: [x[i], x[:, i], x[i, i], jnp.take(x, i, 0), jnp.take(x, i, 1, mode="wrap")],
        X,
        STRAYS,
    ),
    "take along": (
        lambda x, i: [jnp.take_along_axis(x, i, 1), jax.vmap(lambda a, j: a[j])(x, i[:, :, 0])],
        CUBE,
        i32(3, 2, 5, low=-5, high=6),
    ),
    "gathered windows": (
        lambda x, i: [
            jax.vmap(lambda j: lax.dynamic_slice(x, (j, 1, -j), (2, 2, 3)))(i),
            x[i[:, None], :, i],
        ],
        CUBE,
        STRAYS,
    ),
    "scatter": (
        lambda x, i, u: [
            x.at[i[:3]].set(u[:3]),
            x.at[i].add(u),
            x.at[i].subtract(u),
            x.at[i].multiply(u),
            x.at[i].max(u),
            x.at[i, i].min(u[0]),
            x.at[1:3, i].add(u[:2], mode="clip"),
        ],
        X,
        STRAYS,
        f32(6, 6),
    ),
    "scatter of integers": (
        lambda n, i: [
            n.at[i].add(1),
            jnp.bincount(i, length=4),
            (n > 0).at[i].set(True),
            jax.vmap(lambda row, j: row.at[j].set(7))(n, i[:4]),
        ],
        WORDS,
        STRAYS,
    ),
    "scatter at known places": (
        lambda x: [x.at[1].set(0), x.at[1:3, 2:].add(1), x.at[9].set(1), x.at[:, ::2].set(3)],
        X,
    ),
    "dynamic slices": (
        lambda x, i, j: [
            lax.dynamic_slice(x, (i, 1, j), (2, 2, 3)),
            lax.dynamic_update_slice(x, -x[:2, :1, :3], (i, 2, j)),
            lax.dynamic_update_slice(x, -x[:2, :1, :3], (5, 2, 1)),
            x[i],
        ],
        CUBE,
        at(7),
        at(-4),
    ),
    "scan": (lstm, f32(5, 2, 4), f32(7, 12)),
    "long scan": (lambda x: lax.scan(lambda c, y: (c ^ y, c), x[0], x), i32(36, 2)),
    "counted loop": (lambda x: lax.fori_loop(0, 70, lambda i, a: a + i, x), i32(3)),
    "branches": (
        lambda x, i: [
            lax.cond(i > 0, jnp.sin, jnp.cos, x),
            lax.switch(i, [jnp.sin, jnp.abs, jnp.exp], x),
        ],
        X,
        at(1),
    ),
    "annotations": (annotated, X),
    "resize": (
        lambda x: [jax.image.resize(x, (2, 14, 5, 4), way) for way in ("nearest", "linear")],
        IMAGES,
    ),
}


def arrays_for(name):
    random = np.random.default_rng(0)
    return [tensor.array(random) for tensor in ROWS[name][1:]]


@pytest.mark.parametrize("name", ROWS)
def test_matches_jax(name):
    function, arrays = ROWS[name][0], arrays_for(name)
    expected = map(np.asarray, jax.tree.leaves(jax.jit(function)(*arrays)))
    with ttmlir_py.compile(function, arrays, system="p150") as program:
        results = jax.tree.leaves(program(*arrays))
    for index, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(result, wanted, f"result {index}")
        else:
            sizes = np.abs(wanted[np.isfinite(wanted) & (wanted != 0)])
            scale = np.median(sizes) if sizes.size else 0
            np.testing.assert_allclose(result, wanted, 5e-3, 5e-3 * scale, True, f"result {index}")


@pytest.mark.parametrize("name", ROWS)
def test_generic_syntax_gives_the_same(name):
    module = jax.jit(ROWS[name][0]).lower(*arrays_for(name)).compiler_ir().operation
    custom, generic = (
        print_module(import_stablehlo(module.get_asm(print_generic_op_form=form)))
        for form in (False, True)
    )
    assert custom == generic
