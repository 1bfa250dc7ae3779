"""Loops, branches, composites, and the annotations that change no value."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.stablehlo.conversion import I32, HloBuilder, Unsupported, Values, converts

MAX_TRIPS = 1024


@converts(
    "optimization_barrier",
    "sdy.propagation_barrier",
    "sdy.reshard",
    "sdy.sharding_constraint",
    "@LayoutConstraint",
    "@Sharding",
    "@annotate_device_placement",
    "@xla.sdy.FuncResultSharding",
)
def unchanged(b: HloBuilder, *operands: SSAValue) -> Values:
    return operands


@converts("composite")
def composite(b: HloBuilder, *operands: SSAValue, decomposition: str) -> Values:
    return b.inline(b.body_of(decomposition), operands)


@converts("while")
def unroll(b: HloBuilder, *operands: SSAValue) -> Values:
    condition, body = b.op.regions
    carried: Values = operands
    for _ in range(MAX_TRIPS + 1):
        carried = [_folded(b, value) for value in carried]
        goes_on = b.known(*b.inline(condition, carried))
        if goes_on is not None and not goes_on:
            return carried
        # Even a loop that is refused has its body converted once, for the errors in it.
        carried = b.inline(body, carried)
        if goes_on is None:
            raise Unsupported("when the number of trips depends on the inputs")
    raise Unsupported(f"with more than {MAX_TRIPS:,} trips, since loops are unrolled")


def _folded(b: HloBuilder, value: SSAValue) -> SSAValue:
    """A counter as its number, so that no trip works it out from the start."""
    number = b.known(value) if spec_of(value).volume == 1 else None
    return value if number is None else b.full(shape_of(value), number, dtype_of(value))


@converts("case")
def case(b: HloBuilder, index: SSAValue) -> Values:
    """Unless the index is known, every branch runs. One out of range chooses the last."""
    *branches, last = b.op.regions
    if (known := b.known(index)) is not None:
        return b.inline(branches[int(known)] if 0 <= known < len(branches) else last, ())
    results = b.inline(last, ())
    for number, branch in enumerate(branches):
        is_chosen = b.equal(index, number)
        pairs = zip(b.inline(branch, ()), results, strict=True)
        results = [b.where(is_chosen, chosen, other) for chosen, other in pairs]
    return results


@converts("if")
def if_(b: HloBuilder, condition: SSAValue) -> Values:
    return case(b, b.cast(b.equal(condition, 0), I32))
