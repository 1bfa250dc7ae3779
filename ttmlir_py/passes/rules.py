"""Rewrite rules filed by op class, and the single pass over a function that applies them."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import spec_of
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.effects import pin_around_writes
from ttmlir_py.passes.rewriting import Replacement, erase, replace

_MOST_VISITS_AN_OP = 200

Op = TypeVar("Op", bound=TensorOp)
Rule = TypeVar("Rule", bound=Callable[..., Replacement])


class Rewriter(Builder):
    """The builder that a rule is given. It also knows which values are constant."""

    def __init__(self, op: Operation, constants: Constants) -> None:
        super().__init__(op)
        self.constants = constants

    def insert(self, op: Operation) -> None:
        super().insert(op)
        self.constants.include(op)


class Rules:
    """Rules for an op class also apply to its subclasses, in the order they were declared.

    TTNN ops inherit from TTIR ops but may do more, so only rules made with `lowered` see them.

    A rule takes the op and a `Rewriter`. It builds a replacement and returns its values, or it
    returns None having built nothing.
    """

    def __init__(self, *others: "Rules", lowered: bool = False) -> None:
        self._lowered = lowered
        self._rules: list[tuple[tuple[type, ...], Callable[..., Replacement]]] = [
            entry for other in others for entry in other._rules
        ]
        self._by_class: dict[type, list[Callable[..., Replacement]]] = {}

    def on(self, *classes: type[TensorOp]) -> Callable[[Rule], Rule]:
        def decorate(rule: Rule) -> Rule:
            self._rules.append((classes, rule))
            return rule

        return decorate

    def apply(self, function: FuncOp) -> None:
        """Rewrites each op in order, and again what that builds; merges twins, drops dead ops."""
        block = function.body.block
        pin_around_writes(block)
        constants = Constants(function)
        seen: dict[Hashable, TensorOp] = {}
        op = block.first_op
        # Every rewrite leaves a right program, so rules that undid each other could just stop.
        visits_left = _MOST_VISITS_AN_OP * len(block.ops)
        while op is not None and visits_left:
            visits_left -= 1
            following = op.next_op
            if isinstance(op, TensorOp) and op.results and not op.is_pinned:
                following = self._visit(op, constants, seen) or following
            op = following

    def _visit(
        self, op: TensorOp, constants: Constants, seen: dict[Hashable, TensorOp]
    ) -> Operation | None:
        """Returns the first op that it built, if any."""
        if _is_dead(op):
            _erase_dead([op])
            return None
        rules = self._by_class.get(type(op))
        if rules is None:
            rules = [rule for classes, rule in self._rules if isinstance(op, classes)]
            if isinstance(op, TTNNOp) and not self._lowered:
                rules = []
            self._by_class[type(op)] = rules
        rewriter = Rewriter(op, constants)
        for rule in rules:
            if (replacement := rule(op, rewriter)) is not None:
                replace_and_sweep(op, replacement)
                return rewriter.first
        if not op.IS_RANDOM:
            key = (type(op), *op.inputs, op.params, spec_of(op.result), *op.attributes.values())
            twin = seen.setdefault(key, op)
            if twin.parent is None:
                seen[key] = op
            elif twin is not op:
                replace(op, twin.results)
        return None


def replace_and_sweep(op: Operation, replacement: SSAValue | Sequence[SSAValue]) -> None:
    """Also erases what only `op` needed, so that rules see true counts of uses."""
    producers = [value.owner for value in op.operands]
    replace(op, replacement)
    _erase_dead(producers)


def _erase_dead(candidates: list[Operation | Block]) -> None:
    while candidates:
        op = candidates.pop()
        if isinstance(op, TensorOp) and op.parent is not None and _is_dead(op):
            candidates += [value.owner for value in op.operands]
            erase(op)


def _is_dead(op: TensorOp) -> bool:
    for result in op.results:
        if result.first_use is not None:
            return False
    return bool(op.results)


def producer(value: SSAValue | None, cls: type[Op]) -> Op | None:
    """The op that makes `value`, if it is a `cls` that rules may look through."""
    owner = None if value is None else value.owner
    return owner if isinstance(owner, cls) and not owner.is_pinned else None


def sole_producer(value: SSAValue | None, cls: type[Op]) -> Op | None:
    """As `producer`, if nothing else uses `value`: absorbing that op then removes it."""
    return producer(value, cls) if value is not None and value.has_one_use() else None
