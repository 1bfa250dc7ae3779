"""Recognises what a region computes, by writing it out as a formula."""

import re

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Region, SSAValue

from ttmlir_py.dialects.attributes.dense import unpack
from ttmlir_py.frontends.stablehlo.parser import HloOp

_LONGEST_TERM = 2000
_SORT_KEY = re.compile(r"select\(NE\((a\d+),\1\),nan,select\(EQ\(\1,0\.0\),0\.0,\1\)\)")
"""JAX makes all zeros alike, and all NaNs, before it orders floats. TTIR orders them so anyway."""
_OPERATOR = re.compile(r"(\w+)\((?:a0,a1|a1,a0)\)")


def formula(region: Region) -> str:
    """Such as `add(a0,a1)` or `LT(a0,a1)`. Several results are joined by semicolons."""
    terms: dict[SSAValue, str] = {value: f"a{value.index}" for value in region.block.args}
    for op in region.block.ops:
        operands = [terms.get(value, "?") for value in op.operands]
        if isinstance(op, ReturnOp):
            return ";".join(operands)
        if isinstance(op, HloOp) and len(op.results) == 1:
            terms[op.results[0]] = _SORT_KEY.sub(r"\1", _term(op, operands)[:_LONGEST_TERM])
    return "?"


def _term(op: HloOp, operands: list[str]) -> str:
    if op.mnemonic == "constant" and (value := op.params["value"]).is_splat:
        return str(*unpack(value.data, value.spec.dtype))
    return f"{op.params.get('comparison_direction', op.mnemonic)}({','.join(operands)})"


def operator_of(region: Region) -> str:
    """The name of the one op that the region applies to its two arguments, in either order."""
    match = _OPERATOR.fullmatch(formula(region))
    return match[1] if match else ""
