"""Lowers a JAX function to StableHLO, with the arrays that it closes over kept out of the text."""

import inspect
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import LocationAttr, ModuleOp, StringAttr

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import Diagnostic, Origin, SourceError, location
from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.dialects.parser.locations import Locations
from ttmlir_py.errors import CompileError, InputError
from ttmlir_py.frontends.examples import is_same_value, is_tensor
from ttmlir_py.frontends.lines import PACKAGE, line_that_raised
from ttmlir_py.frontends.stablehlo.importer import convert_module
from ttmlir_py.frontends.stablehlo.parser import StableHLOParser
from ttmlir_py.hardware.params import Dense
from ttmlir_py.numerics.arrays import to_dense
from ttmlir_py.passes.rewriting import functions
from ttmlir_py.schemas.records import Role

try:
    import jax
    from jax.extend.core import ClosedJaxpr, jaxpr_as_fun
except ImportError:
    raise InputError(
        "a function that is given no torch tensor is taken to be JAX's, "
        "which needs the extra 'stablehlo'"
    ) from None

_ARRAYS = (jax.Array, np.ndarray, np.generic, jax.ShapeDtypeStruct)
_JAX = (os.path.dirname(jax.__file__) + os.sep,)
_LOCATION = re.compile(r".* loc\(")
_JITTED = type(jax.jit(abs))


class Arguments(NamedTuple):
    """The arguments of a call. Each leaf is named by its path, as `params.dense.bias`."""

    leaves: dict[str, Any]
    """None is one too."""
    trees: dict[str, Any]
    """The structure of each argument, static fields included."""

    @classmethod
    def of(cls, bound: inspect.BoundArguments) -> "Arguments":
        paths, trees = [], {}
        for name, value in bound.arguments.items():
            own, trees[name] = jax.tree.flatten_with_path({name: value}, lambda x: x is None)
            paths += own
        leaves = {jax.tree_util.keystr(p, simple=True, separator="."): v for p, v in paths}
        if len(leaves) != len(paths):
            raise InputError("two of the arguments' arrays have the same path, joined by dots")
        return cls(leaves, trees)

    def by_name(self) -> dict[str, Any]:
        leaves = iter(self.leaves.values())
        return {
            name: tree.unflatten(islice(leaves, tree.num_leaves))[name]
            for name, tree in self.trees.items()
        }


class Trace(NamedTuple):
    text: str
    constants: Sequence[Dense]
    """The first arguments of the text's function."""
    roles: dict[str, Role]
    """The rest of them, by name."""
    fixed: dict[str, Any]
    """The leaves of the examples that are not arrays."""
    trees: dict[str, Any]
    signature: inspect.Signature
    result_tree: Any

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """The program's flat arguments for a call like the examples."""
        leaves, trees = Arguments.of(_bound(self.signature, arguments, named))
        for name in sorted(leaves.keys() ^ {*self.roles, *self.fixed}):
            state = "was not among the examples" if name in leaves else "is missing"
            raise InputError(f"argument {name} {state}")
        for name in trees | self.trees:
            if trees.get(name) != self.trees.get(name):
                raise InputError(
                    f"argument {name} has other containers or static fields than its example"
                )
        for name, value in self.fixed.items():
            if isinstance(leaves[name], _ARRAYS) or not is_same_value(value, leaves[name]):
                raise InputError(
                    f"argument {name} was fixed as {value!r} by the examples; "
                    "give an array there to let it vary"
                )
        return [on_host(leaves[name]) for name in self.roles]


def on_host(value: Any) -> Any:
    """A JAX array as a NumPy array that shares its memory if it can; a random key as its words."""
    if not isinstance(value, jax.Array):
        return value
    is_key = jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(value) if is_key else value)


def trace(
    function: Callable[..., Any],
    examples: Sequence[Any] | Mapping[str, Any] | None,
    parameters: Collection[int | str] = (),
) -> Trace:
    if not isinstance(examples, tuple | list | Mapping):
        raise InputError("a JAX function needs examples: its arguments in a tuple, or by name")
    # A `jit` would keep the arrays that its function closes over to itself.
    while isinstance(function, _JITTED):
        function = function.__wrapped__  # pyright: ignore[reportAttributeAccessIssue]
    try:
        signature = inspect.signature(function)
    except ValueError as error:
        raise InputError(f"the function cannot be compiled: {error}") from None
    given = ((), examples) if isinstance(examples, Mapping) else (examples, {})
    bound = _bound(signature, *given)
    leaves, trees = Arguments.of(bound)
    arrays = {
        name: leaf if isinstance(leaf, _ARRAYS) else np.asarray(leaf)
        for name, leaf in leaves.items()
        if isinstance(leaf, _ARRAYS) or is_tensor(leaf)
    }

    def call(*values: Any) -> Any:
        filled = leaves | dict(zip(arrays, values, strict=True))
        named = Arguments(filled, trees).by_name()
        traced = inspect.BoundArguments(signature, named)  # pyright: ignore[reportArgumentType]
        return function(*traced.args, **traced.kwargs)

    try:
        closed, shapes = jax.make_jaxpr(call, return_shape=True)(*arrays.values())
        text = _lowered(closed)
    except Exception as error:
        summary = str(error).strip().partition("\n")[0]
        place = line_that_raised(error, _JAX)
        raise CompileError(f"JAX cannot trace the function: {summary}", place) from error
    prefixes = tuple(f"{name}." for name in _argument_names(bound, parameters))
    return Trace(
        text,
        [to_dense(on_host(c) if isinstance(c, jax.Array) else np.array(c)) for c in closed.consts],
        {
            name: Role.PARAMETER if f"{name}.".startswith(prefixes) else Role.INPUT
            for name in arrays
        },
        {name: leaf for name, leaf in leaves.items() if name not in arrays},
        trees,
        signature,
        jax.tree.structure(shapes),
    )


def _bound(
    signature: inspect.Signature, arguments: Sequence[Any], named: Mapping[str, Any]
) -> inspect.BoundArguments:
    """To give a default is the same as to omit it."""
    try:
        bound = signature.bind(*arguments, **named)
    except TypeError as error:
        raise InputError(f"the arguments do not suit the function: {error}") from None
    bound.apply_defaults()
    return bound


def _argument_names(bound: inspect.BoundArguments, chosen: Collection[int | str]) -> list[str]:
    names: list[str] = []
    for name, value in bound.arguments.items():
        is_variadic = bound.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"{name}.{index}" for index in range(len(value))] if is_variadic else [name]
    choices = dict(enumerate(names)) | {name: name for name in names}
    chosen = [chosen] if isinstance(chosen, int | str) else chosen
    for choice in (each for each in chosen if each not in list(choices)):
        raise InputError(f"parameters names {choice!r}, but the arguments are {', '.join(names)}")
    return [choices[choice] for choice in chosen]


def _lowered(closed: ClosedJaxpr) -> str:
    """StableHLO in which the constants are the first arguments."""

    def main(constants: Sequence[Any], arguments: Sequence[Any]) -> Any:
        return jaxpr_as_fun(ClosedJaxpr(closed.jaxpr, constants))(*arguments)

    specs = [
        [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype, weak_type=v.aval.weak_type) for v in each]  # pyright: ignore[reportAttributeAccessIssue]
        for each in (closed.jaxpr.constvars, closed.jaxpr.invars)
    ]
    traced = jax.jit(main, keep_unused=True).trace(*specs)
    return traced.lower(lowering_platforms=("cpu",)).as_text(debug_info=True)


def _in_model(origin: Origin) -> Origin:
    """Nobody sees the text, so ops and errors point only at the model's own lines."""
    lines = tuple(line for line in origin.positions[:1] if not line.file.startswith(PACKAGE))
    return Origin(origin.name.removeprefix("jit(main)/"), lines)


class _TracedParser(StableHLOParser):
    def _locate(self, name: str, offset: int, given: Origin) -> LocationAttr:
        return location(_in_model(given))


def _parsed(text: str) -> ModuleOp:
    try:
        return parse_module(text, "<jax>", _TracedParser)
    except SourceError as error:
        source, offset = error.diagnostics[0].origin[2:]
        if source is None or not (found := _LOCATION.match(text, offset)):
            raise
        origin, _ = Locations(source).read(found.end())
        raise SourceError([Diagnostic(error.message, _in_model(origin))]) from None


def import_trace(traced: Trace) -> ModuleOp:
    module = convert_module(_parsed(traced.text), traced.constants)
    entries = [
        {ttcore.NAME: StringAttr(name), **ttcore.role_attribute(role)}
        for name, role in traced.roles.items()
    ]
    ttcore.set_argument_attributes(next(functions(module)), entries)
    return module
