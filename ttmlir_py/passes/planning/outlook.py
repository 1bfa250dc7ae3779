"""Ranks an op's choices by their own time, and by what their results will cost the ops to come."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from xdsl.ir import SSAValue

from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import spec_of
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.tensors import Layout, Memory, TensorSpec
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.planning.choices import Choice, ranked
from ttmlir_py.passes.planning.limits import Limits
from ttmlir_py.passes.planning.overrides import Overrides
from ttmlir_py.passes.planning.routes import on_host
from ttmlir_py.passes.planning.values import Values

_USERS_WEIGHED = 3
_MOST_OPERANDS = 16
_HORIZON = 3
"""Ops along each path. Any form is one conversion from any other, so further ones hardly matter."""


class Outlook:
    def __init__(
        self, values: Values, constants: Constants, limits: Limits, overrides: Overrides
    ) -> None:
        self._values = values
        self._constants = constants
        self._limits = limits
        self._overrides = overrides
        self._costs: dict[tuple[SSAValue, TensorSpec, Memory, int], float] = {}

    def ranked(
        self, op: TTNNOp, memory: Memory, given: Mapping[SSAValue, TensorSpec] = {}
    ) -> list[Choice]:
        """Operands that are not yet placed are as `given`, or else assumed to be in `memory`."""

        def tiled(value: SSAValue) -> TensorSpec:
            return TensorSpec(*spec_of(value)[:2], Layout.TILE, memory)

        def current(value: SSAValue) -> TensorSpec:
            if value in self._values:
                return spec_of(self._values[value])
            if value in self._constants:
                return on_host(spec_of(value))
            return given.get(value) or tiled(value)

        limits, settings = self._overrides.for_call(op, self._limits)
        inputs = tuple([None if value is None else current(value) for value in op.inputs])
        request = Call(op.mnemonic, inputs, tuple(map(tiled, op.results)), op.params)
        constant = tuple([value in self._constants for value in op.inputs])
        return ranked(request, constant, limits, settings)

    def best(self, op: TTNNOp, choices: Sequence[Choice], memory: Memory) -> Choice:
        """Shards or a layout that suit this op may cost the next ones more than they save here."""
        distinct = list(_cheapest_for_each_form(choices))
        if len(distinct) == 1 or op.result in self._constants:
            return choices[0]
        return min(distinct, key=lambda choice: self._total(op, choice, memory, _HORIZON))

    def _total(self, op: TTNNOp, choice: Choice, memory: Memory, horizon: int) -> float:
        if not (horizon and op.results) or any(map(_is_long, _users(op.result))):
            return choice.seconds
        key = op.result, choice.results[0], memory, horizon
        if key not in self._costs:
            self._costs[key] = self._cost_of_users(*key)
        return choice.seconds - choice.deferred + self._costs[key]

    def _cost_of_users(
        self, value: SSAValue, form: TensorSpec, memory: Memory, horizon: int
    ) -> float:
        """If each makes its best choice in turn."""
        seconds = 0.0
        for user in _users(value):
            choices = _cheapest_for_each_form(self.ranked(user, memory, {value: form}))
            totals = (self._total(user, choice, memory, horizon - 1) for choice in choices)
            seconds += min(totals, default=0.0)
        return seconds


def _users(value: SSAValue) -> list[TTNNOp]:
    users = (use.operation for use in islice(value.uses, _USERS_WEIGHED))
    return [user for user in users if isinstance(user, TTNNOp)]


def _is_long(op: TTNNOp) -> bool:
    """Ranking a long concat again for each of its operands would take quadratic time."""
    return len(op.operands) > _MOST_OPERANDS


def _cheapest_for_each_form(choices: Sequence[Choice]) -> Iterable[Choice]:
    cheapest: dict[tuple[TensorSpec, ...], Choice] = {}
    for choice in choices:
        cheapest.setdefault(choice.results, choice)
    return cheapest.values()
