"""Makes one program of a file that holds several modules, as many of upstream's tests do."""

from itertools import count

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import op_error


def merge_modules(module: ModuleOp) -> None:
    """Moves the functions of nested modules up. A second `@main` becomes `@main_1`."""
    outer = ttcore.device_module(module)
    taken = {op.sym_name.data for op in outer.ops if isinstance(op, FuncOp)}
    for nested in [op for op in outer.ops if isinstance(op, ModuleOp)]:
        merge_modules(nested)
        inner = ttcore.device_module(nested)
        own = nested.attributes | inner.attributes
        for name in [name for name in own if name in ttcore.DISCARDABLE]:
            outer.attributes.setdefault(name, own[name])
            if ttcore.discardable(outer.attributes, name) != ttcore.discardable(own, name):
                message = f"has another {name} than the modules before it; compile them apart"
                raise op_error(nested, message)
        _rename([op for op in inner.ops if isinstance(op, FuncOp)], taken)
        for op in list(inner.ops):
            op.detach()
            outer.body.block.insert_op_before(op, nested)
        outer.body.block.erase_op(nested)


def _rename(functions: list[FuncOp], taken: set[str]) -> None:
    """Gives the functions of one module names that are not `taken`, and takes those."""
    own = {function.sym_name.data for function in functions}
    clashes = own & taken
    taken |= own
    names: dict[str, str] = {}
    for function in functions:
        if (old := function.sym_name.data) in clashes:
            names[old] = next(name for n in count(1) if (name := f"{old}_{n}") not in taken)
            taken.add(names[old])
            function.sym_name = StringAttr(names[old])
    for op in (op for function in functions for op in function.walk()):
        for key, symbol in op.properties.items():
            if isinstance(symbol, SymbolRefAttr) and symbol.string_value() in names:
                op.properties[key] = SymbolRefAttr(names[symbol.string_value()])
