"""Readers for the values of pipeline options. Each raises ValueError with what it expected."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ttmlir_py.dialects.attributes.configs import FIELDS
from ttmlir_py.dialects.attributes.syntax import COUNT, FLAG
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config, Params
from ttmlir_py.hardware.tensors import Layout, Scheme, Space
from ttmlir_py.schemas.records import Role
from ttmlir_py.spelling import suggestion

Value = TypeVar("Value")
Reader = Callable[[str], Value]

DEVICE_TYPES = list(DataType)[: list(DataType).index(DataType.BOOL)]


def lookup(meanings: Mapping[str, Value]) -> Reader[Value]:
    def read(text: str) -> Value:
        if text not in meanings:
            choices = ", ".join(filter(None, meanings))
            raise ValueError(f"expected one of {choices}, not '{text}'{suggestion(text, meanings)}")
        return meanings[text]

    return read


def choice(words: Iterable[Value], *unset: str) -> Reader[Value | None]:
    """One of `words`, or None for any of `unset`."""
    return lookup({str(word): word for word in words} | dict.fromkeys(unset))


_TRUTHS = {"true": True, "false": False, "1": True, "0": False, "": True}


def flag(text: str) -> bool:
    return lookup(_TRUTHS)(text.lower())


def optional_flag(text: str) -> bool | None:
    return None if text == "unset" else flag(text)


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"expected a whole number, not '{text}'")
    return int(text)


def fraction(text: str) -> float:
    if not 0 < (value := float(text)) <= 1:
        raise ValueError(f"expected a number above 0 and at most 1, not '{text}'")
    return value


def grid(text: str) -> tuple[int, int]:
    sizes = [count(size) for size in text.replace("x", ",").split(",")]
    if len(sizes) != 2 or 0 in sizes:
        raise ValueError(f"expected rows and columns, such as 1,2, not '{text}'")
    return sizes[0], sizes[1]


def by_name(read_value: Reader[Any], separator: str = ",") -> Reader[Params]:
    """`name=value,name=value`"""

    def read(text: str) -> Params:
        entries = [entry.partition("=") for entry in text.split(separator) if entry]
        if not all(name and equals for name, equals, _ in entries):
            raise ValueError(f"expected NAME=VALUE, joined by '{separator}', not '{text}'")
        return Params({name: read_value(value) for name, _, value in entries})

    return read


def names(text: str) -> Params:
    """`name,name`"""
    return Params(dict.fromkeys(filter(None, text.split(",")), True))


def roles(text: str) -> tuple[Role | None, ...]:
    return tuple(map(choice(Role), filter(None, text.split(","))))


_LAYOUT_WORDS = {
    str(word): (field, word)
    for field, words in {
        "space": Space,
        "memory_layout": ["interleaved", *Scheme],
        "layout": Layout,
        "dtype": DEVICE_TYPES,
    }.items()
    for word in words
}


def output_layout(text: str) -> Params:
    """Any of `grid`, `space`, `memory_layout`, `layout` and `dtype`, each known by its value."""
    words = text.split(":")
    fields = [("grid", grid(w)) if w[:1].isdigit() else lookup(_LAYOUT_WORDS)(w) for w in words]
    if len(dict(fields)) < len(fields):
        raise ValueError(f"'{text}' gives one setting twice")
    return Params(fields)


def _activation(text: str) -> Config | None:
    name = choice(["relu", "relu6", "silu", "gelu", "sigmoid", "tanh", "mish"], "none")(text)
    return None if name is None else Config("unary_with_param", op_type=name)


_CONV_READERS: dict[str, Reader[Any]] = {
    name: flag if syntax == FLAG.optional else count
    for name, syntax in FIELDS["conv2d_config"].items()
    if syntax in (FLAG.optional, COUNT.optional)
} | {
    "weights_dtype": choice(DEVICE_TYPES),
    "activation": _activation,
    "shard_layout": choice(["interleaved", *Scheme]),
    "output_layout": choice(Layout),
}


def conv2d_config(text: str) -> Config:
    """`field#value:field#value`"""
    entries = [entry.partition("#") for entry in text.split(":")]
    fields = {name: lookup(_CONV_READERS)(name)(value) for name, _, value in entries}
    return Config("conv2d_config", **{k: v for k, v in fields.items() if v is not None})
