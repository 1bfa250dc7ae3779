"""An op's attributes as plain values, which every layer can read.

A value is None, a bool, an int, a float, a str (enumerations too), a `Config`, a `Dense`, or a
tuple of values.
"""

from functools import cached_property
from typing import Any, Self

from ttmlir_py.hardware.tensors import TensorSpec


class Params(dict[str, Any]):
    """Named values. They are hashed, so never change one: `updated` makes a changed copy."""

    @cached_property
    def _key(self) -> frozenset[tuple[str, Any]]:
        # By their text, so that -0.0 differs from 0.0 and a NaN equals itself.
        return frozenset((k, repr(v) if type(v) is float else v) for k, v in self.items())

    def __hash__(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Params) and self._key == other._key)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def updated(self, **changes: Any) -> Self:
        copy = dict.__new__(type(self))
        copy.update(self, **changes)
        return copy


NO_PARAMS = Params()


class Config(Params):
    """A structured attribute, such as a matmul program configuration.

    Its entry `kind` is the attribute's name in the TTNN dialect, without `#ttnn.`.
    """

    def __init__(self, kind: str, /, **fields: Any) -> None:
        super().__init__(kind=kind, **fields)

    @property
    def kind(self) -> str:
        return self["kind"]

    @property
    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in self.items() if name != "kind"}


_COMPARED_BYTES = 1 << 16


class Dense:
    """A constant tensor: little-endian elements in row order, or one element for a splat.

    Small constants compare by value; large ones only by identity, so hashing reads no weights.
    """

    def __init__(self, spec: TensorSpec, data: bytes | memoryview) -> None:
        self.spec = spec
        self._data = data

    @property
    def data(self) -> bytes | memoryview:
        return self._data

    @property
    def is_splat(self) -> bool:
        return len(self._data) == self.spec.dtype.element_bytes

    @cached_property
    def _key(self) -> tuple[TensorSpec, bytes | int]:
        return self.spec, bytes(self.data) if len(self._data) <= _COMPARED_BYTES else id(self)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dense) and self._key == other._key
