"""Writes a module as upstream does: aliases, then tensor ops in generic form, one to a line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO

from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType, UnitAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.attributes import TTAttr
from ttmlir_py.dialects.attributes.dense import DenseAttr
from ttmlir_py.dialects.attributes.layout import LayoutAttr
from ttmlir_py.dialects.attributes.syntax import quoted
from ttmlir_py.dialects.diagnostics import OriginAttr
from ttmlir_py.dialects.types import spec_of_type
from ttmlir_py.hardware.system import Dim2d

_BARE_KEY = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)


def print_module(
    module: ModuleOp,
    *,
    all_locations: bool = False,
    aliases: bool = True,
    elide_above: int | None = None,
) -> str:
    """Compiled ops always have their locations. `elide_above` drops constants of more elements."""
    system = ttcore.find_system(module)
    workers = Dim2d(1, 1) if system is None else system.chip.grid
    stream = StringIO()
    printer = ModulePrinter(stream, workers, all_locations, aliases, elide_above)
    printer.print_op(module)
    definitions = [f"{alias} = {text}\n" for text, alias in printer.aliases.items()]
    return "".join([*definitions, stream.getvalue(), "\n"])


class ModulePrinter(Printer):
    def __init__(
        self,
        stream: StringIO,
        workers: Dim2d,
        all_locations: bool,
        use_aliases: bool,
        elide_above: int | None,
    ) -> None:
        super().__init__(stream)
        self._workers = workers
        self._all_locations = all_locations
        self._use_aliases = use_aliases
        self._elide_above = elide_above
        self.aliases: dict[str, str] = {}
        """The alias of each text, in order of definition."""
        self._alias_counts: dict[str, int] = {}
        # By identity, since hashing an attribute costs more than printing most. Holding the
        # attribute keeps its identity from being reused.
        self._texts: dict[int, tuple[str, Attribute]] = {}
        self._names: dict[SSAValue, str] = {}
        self._next_result = 0

    def print_op(self, op: Operation) -> None:
        results = self._name_results(op)
        if type(op).print is Operation.print:
            self.print_string(f"{results}{self._generic_text(op)}{self._location_text(op)}")
            return
        if isinstance(op, FuncOp) and op.body.blocks:
            self._names = {value: f"%arg{index}" for index, value in enumerate(op.args)}
            self._next_result = 0
        is_short = isinstance(op, CallOp | ReturnOp) or op.parent is None
        self.print_string(results + (op.name.partition(".")[2] if is_short else op.name))
        op.print(self)
        self.print_string(self._location_text(op))

    def print_ssa_value(self, value: SSAValue) -> str:
        name = self._names.get(value, "%undefined")
        self.print_string(name)
        return name[1:]

    def print_attribute(self, attribute: Attribute) -> None:
        self.print_string(self._text(attribute))

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        self.print_string(self._dictionary_text(attr_dict))

    def _name_results(self, op: Operation) -> str:
        if not op.results:
            return ""
        name = f"%{self._next_result}"
        self._next_result += 1
        if len(op.results) == 1:
            self._names[op.results[0]] = name
            return f"{name} = "
        self._names.update({value: f"{name}#{index}" for index, value in enumerate(op.results)})
        return f"{name}:{len(op.results)} = "

    def _generic_text(self, op: Operation) -> str:
        values = tuple(op.operands)
        operands = ", ".join([self._names.get(value, "%undefined") for value in values])
        properties = f" <{self._dictionary_text(op.properties)}>" if op.properties else ""
        attributes = f" {self._dictionary_text(op.attributes)}" if op.attributes else ""
        results = self._types_text(op.results)
        if len(op.results) != 1:
            results = f"({results})"
        signature = f"({self._types_text(values)}) -> {results}"
        return f'"{op.name}"({operands}){properties}{attributes} : {signature}'

    def _location_text(self, op: Operation) -> str:
        is_wanted = self._all_locations or ttcore.is_compiled(op.name)
        return (
            f" {self._text(op.location)}" if is_wanted and type(op.location) is OriginAttr else ""
        )

    def _types_text(self, values: Sequence[SSAValue]) -> str:
        return ", ".join([self._text(value.type) for value in values])

    def _dictionary_text(self, attributes: Mapping[str, Attribute]) -> str:
        entries: Iterable[str] = (
            (key if _BARE_KEY.fullmatch(key) else quoted(key))
            + ("" if type(value) is UnitAttr else f" = {self._text(value)}")
            for key, value in sorted(attributes.items())
        )
        return f"{{{', '.join(entries)}}}"

    def _text(self, attribute: Attribute) -> str:
        known = self._texts.get(id(attribute))
        if known is None:
            known = self._texts[id(attribute)] = self._new_text(attribute), attribute
        return known[0]

    def _new_text(self, attribute: Attribute) -> str:
        match attribute:
            case OriginAttr():
                return attribute.text()
            case StringAttr():
                return quoted(attribute.data)
            case TensorType():
                spec = spec_of_type(attribute)
                body = "x".join([*map(str, spec.shape), self._text(attribute.element_type)])
                encoding = "" if spec.memory is None else f", {self._text(attribute.encoding)}"
                return f"tensor<{body}{encoding}>"
            case LayoutAttr(data=spec):
                space = self._alias(str(spec.space), f"#ttnn.buffer_type<{spec.space}>")
                return self._alias("ttnn_layout", attribute.text(self._workers, space))
            case TTAttr(kind=ttcore.SYSTEM_DESC):
                return self._alias("system_desc", attribute.text())
            case DenseAttr(data=dense) if self._elide_above is not None and not dense.is_splat:
                if dense.spec.volume > self._elide_above:
                    return f"dense_resource<__elided__> : {attribute.type_text()}"
        outer, self.stream = self.stream, StringIO()
        super().print_attribute(attribute)
        inner, self.stream = self.stream, outer
        return inner.getvalue()

    def _alias(self, stem: str, text: str) -> str:
        if not self._use_aliases:
            return text
        if text not in self.aliases:
            count = self._alias_counts.get(stem, 0)
            self._alias_counts[stem] = count + 1
            self.aliases[text] = f"#{stem}{count or ''}"
        return self.aliases[text]
