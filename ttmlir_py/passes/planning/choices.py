"""Ranks the ways to make one call by their estimated time, conversions included."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, footprint, rule_for
from ttmlir_py.hardware.costs import estimate
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.tensors import DRAM, Layout, Space, TensorSpec
from ttmlir_py.passes.planning.limits import ForcedPlanError, Limits
from ttmlir_py.passes.planning.routes import Route, on_host, route

_TOLERABLE_PADDING = 4
"""A result that tiles would inflate by more than this is as welcome in rows."""


class Choice(NamedTuple):
    call: Call
    results: tuple[TensorSpec, ...]
    """The form in which each result is kept, once converted from the call's."""
    seconds: float = 0.0
    deferred: float = 0.0
    """The part of `seconds` that is a guess: tilizing results in rows, as most users would."""


@lru_cache(maxsize=1 << 14)
def ranked(
    request: Call, constant: tuple[bool, ...], limits: Limits, settings: Params = NO_PARAMS
) -> list[Choice]:
    """The candidates that fit an empty L1, cheapest first.

    `constant` marks operands whose conversion is done once. `settings` are the user's, for the
    fields of the op's configurations.
    """
    # Before the rule, for settings that shape its candidates; and after, for those that it makes.
    offered = candidates(_configured(request, settings), limits)
    calls = [_configured(call, settings) for call in offered]
    if request.op == "reshape" and limits.reshape_strategy not in (None, "pieces"):
        calls = _forced_reshapes(calls, limits)
    choices = [_priced(call, request, constant, limits) for call in calls if limits.allows(call)]
    return sorted(choices, key=lambda choice: choice.seconds)


def candidates(request: Call, limits: Limits) -> Iterable[Call]:
    """A rule sees operands on the host as uploaded, and must ask if it wants them there."""
    inputs = tuple(
        spec.with_memory(DRAM) if spec is not None and spec.space is Space.HOST else spec
        for spec in request.inputs
    )
    return rule_for(request.op).candidates(request._replace(inputs=inputs), limits.target)


@lru_cache(maxsize=1 << 14)
def least_demand(request: Call, limits: Limits) -> int | None:
    """The fewest bytes of L1 that any candidate needs; None if the vendor accepts none."""
    demands = (limits.demand(call) for call in candidates(request, limits))
    return min((demand for demand in demands if demand is not None), default=None)


def host_choice(request: Call) -> Choice:
    inputs = tuple(None if spec is None else on_host(spec) for spec in request.inputs)
    outputs = tuple(map(on_host, request.outputs))
    return Choice(request._replace(inputs=inputs, outputs=outputs), outputs)


def _configured(call: Call, settings: Params) -> Call:
    changed = {
        name: (call.params[name] or config).updated(**config)
        for name, config in settings.items()
        if name in call.params
    }
    return call.with_params(**changed) if changed else call


def _forced_reshapes(calls: list[Call], limits: Limits) -> list[Call]:
    option = f"reshape-strategy={limits.reshape_strategy}"
    accepted = [call for call in calls if limits.demand(call) is not None]
    for strategy in (limits.reshape_strategy, "view"):
        matching = [c for c in accepted if footprint(c, limits.target.chip).strategy == strategy]
        if any(map(limits.allows, matching)):
            return matching
        if matching:
            raise ForcedPlanError.of(option, matching[0], limits)
    raise ForcedPlanError(f"{option} cannot turn {calls[0].input(0)} into {calls[0].output}")


def _priced(call: Call, request: Call, constant: tuple[bool, ...], limits: Limits) -> Choice:
    def seconds_of(steps: Route) -> float:
        return sum(estimate(step.call, limits.target.chip).seconds for step in steps)

    seconds = estimate(call, limits.target.chip).seconds
    for current, wanted, once in zip(request.inputs, call.inputs, constant, strict=True):
        if current is not None and wanted is not None:
            source = wanted.with_memory(DRAM) if once and wanted.space is Space.L1 else current
            if not once or wanted.space is Space.L1:
                seconds += seconds_of(route(source, wanted, limits))
    results, deferred = [], 0.0
    for given, wished in zip(call.outputs, request.outputs, strict=True):
        results.append(kept := _kept_form(given, wished, limits))
        seconds += seconds_of(route(given, kept, limits))
        tiled = kept.with_layout(Layout.TILE)
        if not kept.is_tiled and tiled.nbytes <= _TOLERABLE_PADDING * kept.nbytes:
            unforced = limits._replace(tilize_strategy=None)
            deferred += seconds_of(route(kept, tiled.with_memory(wished.memory), unforced))
    return Choice(call, tuple(results), seconds + deferred, deferred)


def _kept_form(given: TensorSpec, wished: TensorSpec, limits: Limits) -> TensorSpec:
    """A result takes its op's own type, and leaves L1 unless it was asked to stay there."""
    unwelcome = given.space is Space.L1 and wished.space is not Space.L1
    resharded = given.sharding is not None and not limits.target.sharding
    if given.dtype is not wished.dtype:
        is_tiled = given.is_tiled or wished.dtype.is_block_float
        return wished if is_tiled else wished.with_layout(given.layout)
    return given.with_memory(wished.memory) if unwelcome or resharded else given
