"""The base of every TTIR and TTNN op.

An op is one class: its name, a docstring, its operands and attributes as fields, and a shape rule.
Its IRDL definition, verifier, builder, record in the binary and reference page derive from those.
Ops are replaced, never edited, so an op decodes its attributes once.
"""

from abc import ABCMeta
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, overload

from xdsl.dialects.builtin import LocationAttr, TensorType
from xdsl.ir import Attribute, OpResult, OpTraits, SSAValue
from xdsl.irdl import AnyAttr, IRDLOperation, OpDef, OptPropertyDef, VarOperandDef, VarResultDef
from xdsl.utils.exceptions import VerifyException

from ttmlir_py.dialects.codecs import I32_ARRAY, Codec
from ttmlir_py.dialects.types import dtype_of, is_tensor, retype, shape_of, tensor_type
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import Shape, TensorSpec

Value = TypeVar("Value")

_SEGMENTS = "operandSegmentSizes"
_REQUIRED: Any = object()
_item: Any = tuple.__getitem__
"""Indexes xDSL's tuples of values without their slow `__getitem__`."""
_UNINFERRED = TensorSpec((), DataType.F32)

OPS: dict[str, type["TensorOp"]] = {}
"""Every op declared so far, by its full name."""


def require(condition: object, message: str) -> None:
    """For shape rules. The message states the rule and the values; the op's name is added."""
    if not condition:
        raise VerifyException(message)


def checked_dim(dim: int, rank: int, name: str = "dimension") -> int:
    """`dim` counted from the front."""
    require(-rank <= dim < rank, f"{name} {dim} is out of range for a tensor of rank {rank}")
    return dim % rank


def format_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def require_elements(source: SSAValue, result: SSAValue, name: str) -> None:
    """For an op whose result is made of elements that it picks from `source`."""
    if 0 in shape_of(source) and 0 not in shape_of(result):
        raise VerifyException(
            f"has nothing to pick: its {name} is {format_shape(shape_of(source))}"
        )


class Operand(Generic[Value]):
    def __init__(self, optional: bool = False, variadic: bool = False) -> None:
        self.optional = optional
        self.variadic = variadic

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, op: "TensorOp", owner: type | None = None) -> Value:
        inputs: Any = op.inputs
        return inputs if self.variadic else inputs[op.OPERANDS[self.name][0]]


class Param(Generic[Value]):
    def __init__(self, codec: Codec[Any], default: Any) -> None:
        self.codec = codec
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, op: "TensorOp", owner: type | None = None) -> Value:
        return op.params[self.name]

    @property
    def is_required(self) -> bool:
        return self.default is _REQUIRED


def operand() -> Operand[SSAValue]:
    return Operand()


def optional_operand() -> Operand[SSAValue | None]:
    return Operand(optional=True)


def variadic_operands() -> Operand[tuple[SSAValue, ...]]:
    """Any number of tensors, as the op's only operand field."""
    return Operand(variadic=True)


@overload
def param(codec: Codec[Value], default: None) -> Param[Value | None]: ...
@overload
def param(codec: Codec[Value], default: Value = ...) -> Param[Value]: ...
def param(codec: Codec[Any], default: Any = _REQUIRED) -> Param[Any]:
    """An attribute of the op, under upstream's name. Reading it gives a plain value."""
    return Param(codec, default)


class Axis(NamedTuple):
    """A direction in which an op's work can be cut into pieces, for L1 or over chips.

    Piece `start:stop` of `size` takes the same fraction of each dimension named here, so those
    are `size` long or a multiple of it.
    """

    size: int
    inputs: tuple[int | None, ...]
    """For each input, its dimension along the axis; None if every piece takes all of it."""
    outputs: tuple[int, ...] = ()
    """For each result, its dimension along the axis. Empty for a contraction."""
    combine: str = ""
    """For a contraction, the TTIR op that joins two partial results, such as `ttir.add`."""
    first_only: tuple[int, ...] = ()
    """Optional inputs that only the first piece of a contraction takes, such as a bias."""


class _PlainClass(ABCMeta):
    """Without the machinery of abstract classes, which slows `isinstance` and every start."""

    __new__ = type.__new__  # pyright: ignore[reportAssignmentType]
    __instancecheck__ = type.__instancecheck__  # pyright: ignore[reportAssignmentType]
    __subclasscheck__ = type.__subclasscheck__  # pyright: ignore[reportAssignmentType]


class TensorOp(IRDLOperation, metaclass=_PlainClass):
    RESULTS: ClassVar[int] = 1
    IN_PLACE: ClassVar[bool] = False
    """The op has no result, and writes to its first operand."""
    IS_RANDOM: ClassVar[bool] = False
    """Two runs may differ, so the op is never merged, folded or run once."""

    IS_COLLECTIVE: ClassVar[bool] = False
    """The op moves data between chips, or between them and the host, so no one chip can do it."""

    OPERANDS: ClassVar[dict[str, tuple[int, Operand[Any]]]]
    PARAMS: ClassVar[dict[str, Param[Any]]]

    traits = OpTraits(lambda: ())
    is_pinned = False
    """Set on an op that must stay where and what it is, because of a write in place."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__  # pyright: ignore[reportAssignmentType]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            return
        declaring = cls.__mro__[: cls.__mro__.index(TensorOp)]
        fields = {name: field for base in declaring[::-1] for name, field in vars(base).items()}
        operands = [field for field in fields.values() if type(field) is Operand]
        cls.OPERANDS = {field.name: (index, field) for index, field in enumerate(operands)}
        cls.PARAMS = {name: field for name, field in fields.items() if type(field) is Param}
        OPS[cls.name] = cls

    # What a declaration overrides.

    def result_shapes(self) -> Sequence[Shape]:
        """The shape rule: checks operands and attributes with `require`, then gives the shapes."""
        return [shape_of(self.operands[0])] * self.RESULTS

    def result_dtypes(self) -> Sequence[DataType]:
        """The result types that the builder gives when it is told none."""
        return [dtype_of(self.operands[0])] * self.RESULTS

    def check(self) -> None:
        """Rules beyond the shape rule, such as those on element types."""

    def axes(self) -> Sequence[Axis]:
        """The directions in which the op can be cut, the most natural first."""
        return ()

    def piece_params(self, axis: Axis, start: int, stop: int) -> Mapping[str, Any]:
        """The attributes that differ in one piece along `axis`, such as a `shape`."""
        return {}

    # What follows from it.

    @classmethod
    def family(cls) -> str:
        """Such as `elementwise`: the name of its file, in this layer and in most others."""
        return cls.__module__.partition(".dialects.")[2].partition(".")[2].partition(".")[0]

    @property
    def mnemonic(self) -> str:
        return self.name.partition(".")[2]

    @property
    def result(self) -> OpResult:
        return _item(self.results, 0)

    @cached_property
    def params(self) -> Params:
        """Every attribute as a plain value, defaults included."""
        return Params({name: self._decode(name, field) for name, field in self.PARAMS.items()})

    def _decode(self, name: str, field: Param[Any]) -> Any:
        attribute = self.properties.get(name)
        if attribute is None:
            require(not field.is_required, f"requires attribute '{name}'")
            return field.default
        try:
            return field.codec.decode(attribute)
        except TypeError:
            message = f"attribute '{name}' must be {field.codec.description}, not {attribute}"
            raise VerifyException(message) from None

    @property
    def inputs(self) -> tuple[SSAValue | None, ...]:
        """The tensor operands in declared order, with None for each that is absent."""
        tensors = tuple(self._operands)
        if tensors and type(tensors[-1]._type) is not TensorType:
            tensors = tuple(filter(is_tensor, tensors))
        absent = len(self.OPERANDS) - len(tensors)
        if absent <= 0:
            return tensors
        if _SEGMENTS not in self.properties:
            return (*tensors, *[None] * absent)
        present = iter(tensors)
        sizes = I32_ARRAY.decode(self.properties[_SEGMENTS])[: len(self.OPERANDS)]
        return tuple(next(present) if size else None for size in sizes)

    @classmethod
    def make(
        cls,
        inputs: Sequence[SSAValue | None],
        params: Mapping[str, Any],
        results: Sequence[TensorSpec] | None = None,
        *,
        attributes: Mapping[str, Attribute] = {},
        location: LocationAttr | None = None,
    ) -> Self:
        """A detached op. Without `results`, they come from its shape and type rules."""
        values = cls.with_defaults(params)
        properties = {
            name: cls.PARAMS[name].codec.encode(value)
            for name, value in values.items()
            if value is not None
        }
        if cls._has_segments():
            padded = [*inputs, *[None] * (len(cls.OPERANDS) - len(inputs))]
            properties[_SEGMENTS] = I32_ARRAY.encode(tuple(int(v is not None) for v in padded))
        specs = [_UNINFERRED] * cls.RESULTS if results is None else results
        op = cls.create(
            operands=[value for value in inputs if value is not None],
            result_types=[tensor_type(spec) for spec in specs],
            properties=properties,
            attributes=attributes,
            location=location,
        )
        vars(op)["params"] = values
        if results is None:
            op.retype_results(list(map(TensorSpec, op.result_shapes(), op.result_dtypes())))
        return op

    @classmethod
    def with_defaults(cls, params: Mapping[str, Any]) -> Params:
        if isinstance(params, Params) and params.keys() == cls.PARAMS.keys():
            return params
        assert params.keys() <= cls.PARAMS.keys(), f"{cls.name} has no {params.keys() - cls.PARAMS}"
        return Params({name: params.get(name, field.default) for name, field in cls.PARAMS.items()})

    def retype_results(self, specs: Sequence[TensorSpec]) -> None:
        for result, spec in zip(self.results, specs, strict=True):
            retype(result, spec)

    @classmethod
    @cache
    def _has_segments(cls) -> bool:
        return sum(field.optional for _, field in cls.OPERANDS.values()) > 1

    @classmethod
    @cache
    def get_irdl_definition(cls) -> OpDef:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Built on first use: defining hundreds of ops eagerly would slow every start."""
        return OpDef(
            cls.name,
            operands=[("inputs", VarOperandDef(AnyAttr()))],
            results=[("results", VarResultDef(AnyAttr()))],
            properties={name: OptPropertyDef(AnyAttr()) for name in [*cls.PARAMS, _SEGMENTS]},
        )

    def __post_init__(self) -> None:
        """Defaults are filled in by `params`, not in the IR."""

    def verify_(self) -> None:
        self._verify_operand_count()
        count = len(self.results)
        require(count == self.RESULTS, f"has {self.RESULTS} result(s), but {count} are declared")
        for name in self.properties.keys() - self.PARAMS.keys() - {_SEGMENTS}:
            raise VerifyException(f"has no attribute '{name}'")
        _ = self.params
        for result, expected in zip(self.results, self.result_shapes(), strict=True):
            if (declared := shape_of(result)) != tuple(expected):
                raise VerifyException(
                    f"result must have shape {format_shape(expected)}, "
                    f"but is declared as {format_shape(declared)}"
                )
        self.check()

    def _verify_operand_count(self) -> None:
        fields = [field for _, field in self.OPERANDS.values()]
        count = sum(map(is_tensor, self._operands))
        require(all(map(is_tensor, self._operands[:count])), "takes its tensor operands first")
        least = sum(not field.optional for field in fields)
        most = max(count, 1) if any(field.variadic for field in fields) else len(fields)
        if not least <= count <= most:
            expected = str(least) if least == most else f"{least} to {most}"
            raise VerifyException(f"takes {expected} tensor operand(s), but has {count}")
        if _SEGMENTS in self.properties:
            sizes = I32_ARRAY.decode(self.properties[_SEGMENTS])[: len(fields)]
            matches = len(sizes) == len(fields) and all(
                size == 1 or (size == 0 and field.optional)
                for size, field in zip(sizes, fields, strict=True)
            )
            require(
                matches and sum(sizes) == count,
                f"{_SEGMENTS} {list(sizes)} does not describe its {count} operand(s)",
            )
