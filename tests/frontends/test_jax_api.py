"""`ttmlir_py.compile` on JAX functions: pytrees, constants, parameters and errors."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import ttmlir_py
from ttmlir_py.errors import CompileError, InputError
from ttmlir_py.schemas.records import Role

jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.arange(8, dtype=np.float32).reshape(2, 4)
PARAMS = {"dense": {"kernel": jnp.arange(12.0).reshape(4, 3), "bias": jnp.arange(3.0)}}


def layer(params, x, scale=1):
    y = x @ params["dense"]["kernel"] + params["dense"]["bias"]
    return {"y": y * scale, "best": (y.argmax(1), None)}


def assert_same(results, expected):
    assert jax.tree.structure(results) == jax.tree.structure(expected)
    jax.tree.map(np.testing.assert_array_equal, results, expected)


@pytest.mark.parametrize("parameters", [[0], ["params"]])
def test_pytrees_and_parameters(parameters):
    with ttmlir_py.compile(layer, (PARAMS, X), parameters=parameters) as program:
        assert [(port.name, port.role) for port in program.function().inputs] == [
            ("params.dense.bias", Role.PARAMETER),
            ("params.dense.kernel", Role.PARAMETER),
            ("x", Role.INPUT),
        ]
        other = jax.tree.map(jnp.negative, PARAMS)
        assert_same(program(PARAMS, X), layer(PARAMS, X))
        assert_same(program(x=-X, params=other), layer(other, -X))
        program.check(PARAMS, X)


def test_static_arguments_and_examples_without_data():
    jitted = jax.jit(layer, static_argnames="scale")
    examples = {"x": jax.ShapeDtypeStruct((2, 4), jnp.float32), "params": PARAMS, "scale": 2}
    with ttmlir_py.compile(jitted, examples) as program:
        assert_same(program(PARAMS, X, 2), layer(PARAMS, X, 2))
        with pytest.raises(InputError, match="scale was fixed as 2"):
            program(PARAMS, X, 3)
        with pytest.raises(InputError, match=r"params\.dense\.bias is missing"):
            program({}, X, 2)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_closed_over_arrays_are_saved_with_the_program(tmp_path, wrap):
    offsets = np.arange(8, dtype=np.float32).reshape(2, 4)
    function = wrap(lambda x: layer(PARAMS, x + offsets)["y"])
    program = ttmlir_py.compile(function, (X,))
    expected = layer(PARAMS, 2 * X)["y"]
    offsets[:] = 0
    program.save(tmp_path / "layer.ttnn")
    with ttmlir_py.load(tmp_path / "layer.ttnn") as loaded:
        np.testing.assert_array_equal(loaded(X), expected)


def test_a_cache_stays_on_the_device():
    def append(cache, row, position):
        return jax.lax.dynamic_update_index_in_dim(cache, row, position, 0)

    cache = np.zeros_like(X)
    with ttmlir_py.compile(append, (cache, X[0], np.int32(0))) as program:
        for position in range(2):
            cache = program(cache, X[position], position, keep_on_device=True)
        np.testing.assert_array_equal(cache.numpy(), X)


def test_examples_on_the_device_and_values_that_are_fixed():
    def scale(x, gain, log):
        return x * gain

    log = logging.getLogger("holds itself")
    kept = ttmlir_py.compile(jnp.negative, (X,))(X, keep_on_device=True)
    program = ttmlir_py.compile(scale, (kept, 2, log))
    np.testing.assert_array_equal(program(kept, 2, log), -2 * X)
    with pytest.raises(ttmlir_py.InputError, match="gain was fixed as 2"):
        program(kept, 2.0, log)


def test_what_is_no_leaf_of_a_pytree_is_fixed_too():
    @partial(jax.tree_util.register_dataclass, data_fields=["x"], meta_fields=["gain"])
    @dataclass
    class Scaled:
        x: np.ndarray
        gain: int

    program = ttmlir_py.compile(lambda s, axis=0: s.x.sum(axis) * s.gain, (Scaled(X, 2), None))
    assert program(Scaled(X, 2), axis=None) == 56
    with pytest.raises(InputError, match="argument s has other containers or static fields"):
        program(Scaled(X, 3), None)
    with pytest.raises(InputError, match="axis was fixed as None"):
        program(Scaled(X, 2))


def test_to_give_a_default_is_to_omit_it():
    assert_same(ttmlir_py.compile(layer, (PARAMS, X))(PARAMS, X, scale=1), layer(PARAMS, X))


def test_a_float_becomes_an_integer_of_64_bits():
    x = np.float32([-3.5, 2**40, -(2**40), 1e20, np.nan])
    with jax.enable_x64():
        program = ttmlir_py.compile(lambda x: x.astype(jnp.int64), (x,))
    assert program(x).tolist() == [-3, 2**40, -(2**40), 2**63 - 1, 0]


def test_random_keys():
    draw, key = partial(jax.random.bits, shape=(3,)), jax.random.key(7)
    with ttmlir_py.compile(draw, (key,)) as program:
        np.testing.assert_array_equal(program(key), draw(key))


def test_exported_text():
    def function(x):
        return jax.lax.top_k(jax.lax.erf(x / 8), 2)

    with ttmlir_py.compile(jax.export.export(jax.jit(function))(X).mlir_module()) as program:
        for result, expected in zip(program(x=X), function(X), strict=True):
            np.testing.assert_allclose(result, expected, 1e-5)


def test_attention_by_einsum_is_fused():
    def attention(query, key, value):
        weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", query / 8, key))
        return jnp.einsum("bhqk,bkhd->bqhd", weights, value)

    heads = jax.ShapeDtypeStruct((2, 32, 4, 64), jnp.bfloat16)
    assert "scaled_dot_product_attention" in ttmlir_py.compile(attention, [heads] * 3).ttnn


def test_an_unsupported_op_names_the_line_of_the_model():
    def halve(x):
        return jax.lax.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x)

    line = halve.__code__.co_firstlineno + 1
    with pytest.raises(CompileError, match=rf"test_jax_api.py:{line}:.*number of trips"):
        ttmlir_py.compile(halve, (X,))


@pytest.mark.parametrize(
    ("function", "examples", "keywords", "message"),
    [
        (layer, None, {}, "needs examples"),
        (max, (X,), {}, "no signature"),
        (jnp.abs, (X,), {"frozen_weights": True}, "only for a PyTorch model"),
        (layer, (X,), {}, "missing a required argument: 'x'"),
        (layer, (PARAMS, X), {"parameters": ["weights"]}, "the arguments are params, x"),
        (lambda x: x if x[0, 0] else -x, (X,), {}, r"jax_api.py:\d+.*JAX cannot trace"),
        (jnp.fft.fft, (X,), {}, "complex<f32> is not supported"),
        (lambda x: jnp.exp(1j * x).real, (X,), {}, r"jax_api.py:\d+.*complex<f32>"),
    ],
)
def test_mistakes(function, examples, keywords, message):
    with pytest.raises(ttmlir_py.Error, match=message):
        ttmlir_py.compile(function, examples, **keywords)
