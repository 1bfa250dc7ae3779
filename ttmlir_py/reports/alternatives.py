"""The other ways in which a call could have been made, and why the one in the binary won.

A binary does not record the planner's search, so each op's rule is asked again. The planner also
counted the conversions around each candidate, which are not in these estimates.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ttmlir_py.hardware.allocator import bytes_in
from ttmlir_py.hardware.calls import Call, Refused, Target, footprint, rule_for
from ttmlir_py.hardware.costs import estimate
from ttmlir_py.hardware.errata import violations
from ttmlir_py.hardware.ops.tilizing import BLOCKS, ROWS, SINGLE_CORE
from ttmlir_py.hardware.params import NO_PARAMS, Config, Params
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, Layout, Memory, Space, TensorSpec
from ttmlir_py.reports.profile import Kind, Op
from ttmlir_py.reports.summary import form_text, size_text, time_text

_WITHOUT_CANDIDATES = ("to_layout", "to_memory_config")
"""Their operand and result are given, and the library does the rest."""
_MEANINGFUL = ("activation", "weights_dtype")
"""The fields of a configuration that say what is computed, not how."""
_NOTICEABLE = 0.95
"""An estimate is lower than another only below this share of it."""


class Way(NamedTuple):
    """One way to make a call, as a user would tell it from the others."""

    strategy: str
    forms: str
    """The operands and results that it wants in another form than the chosen way does."""
    cores: int = 0
    l1_bytes: int = 0
    """A core: circular buffers, scratch, and its own operands and results."""
    seconds: float = 0.0
    refusal: str = ""


class Reason(NamedTuple):
    verdict: str
    """In a word or two."""
    text: str


class Decision(NamedTuple):
    reason: Reason
    chosen: Way | None = None
    others: tuple[Way, ...] = ()
    room: int = 0
    """Bytes a core that other live tensors left for the call."""


_PLAIN_REASONS = {
    Kind.HOST: Reason("", "Work on weights and constants is done once, on the host."),
    Kind.TRANSFER: Reason("", "It takes a tensor to or from the host, and launches no program."),
    Kind.VIEW: Reason("", "It launches nothing: the result needs no data moved."),
}


def decision(op: Op, chip: Chip, settings: Params) -> Decision:
    is_slow = settings.get("dispatch") == "slow"
    if op.kind is Kind.HOST and not op.runs_once:
        ways = _device_ways(op.call, chip, is_slow)
        return Decision(_host_reason(ways, chip), None, ways, chip.usable_l1)
    if op.kind is not Kind.DEVICE:
        return Decision(_PLAIN_REASONS[op.kind])
    chosen, others = _ways(op.call, chip, is_slow)
    room = chip.usable_l1 - op.l1_bytes + chosen.l1_bytes
    if op.call.op == "to_layout" and _is_forced(op.call, chip):
        reason = Reason("forced", "tilize-strategy forces it; the vendor would choose another.")
    else:
        reason = _reason(chosen, others, room, by_vendor=op.call.op in _WITHOUT_CANDIDATES)
    return Decision(reason, chosen, others, room)


def _host_reason(ways: tuple[Way, ...], chip: Chip) -> Reason:
    accepted = [way for way in ways if not way.refusal]
    if not ways:
        verdict, cause = "no kernel", "The device has no exact kernel for these types and shapes"
    elif not accepted:
        verdict, cause = "refused", "The vendor's library refuses every candidate"
    elif all(way.l1_bytes > chip.usable_l1 for way in accepted):
        verdict, cause = "too large", "No candidate fits in L1"
    else:
        verdict, cause = "set by hand", "The program places its tensors on the host"
    return Reason(verdict, f"{cause}, so NumPy computes it on the host at every run.")


def _reason(chosen: Way, others: tuple[Way, ...], room: int, by_vendor: bool) -> Reason:
    accepted = [way for way in others if not way.refusal]
    faster = [way for way in accepted if way.seconds < _NOTICEABLE * chosen.seconds]
    fitting = [way for way in faster if way.l1_bytes <= room]
    if not others:
        return Reason("only way", "The op's rule offers no other way for these operands.")
    if not accepted:
        return Reason("others refused", "The vendor's library refuses every other way.")
    if not faster:
        count = len(accepted) + 1
        return Reason("fastest", f"Of {count} possible ways, none is noticeably faster.")
    best = (fitting or faster)[0]
    rival = f"Another way ({best.strategy or best.forms}) is estimated at {time_text(best.seconds)}"
    if not fitting:
        lack = f"needs {size_text(best.l1_bytes)} of L1 where {size_text(room)} is free"
        return Reason("fastest that fits", f"{rival}, but {lack}.")
    if by_vendor:
        return Reason("vendor's choice", f"{rival}, and tilize-strategy can force it.")
    if all(way.forms for way in fitting):
        return Reason("suits neighbours", f"{rival}, but with its tensors in another form.")
    return Reason("not the fastest", f"{rival}, and would fit.")


def _is_forced(call: Call, chip: Chip) -> bool:
    try:
        free_choice = footprint(call._replace(plan=NO_PARAMS), chip)
    except Refused:
        return True
    return free_choice.strategy != footprint(call, chip).strategy


@lru_cache(maxsize=1 << 14)
def _ways(call: Call, chip: Chip, is_slow: bool) -> tuple[Way, tuple[Way, ...]]:
    target = _target(call, chip, is_slow)
    chosen = _way(call, call, target)._replace(refusal="")
    ways = {_way(candidate, call, target) for candidate in _candidates(call, target)}
    # A candidate may leave out what fusion put into the chosen call's configuration.
    return chosen, _ranked({way for way in ways if way[:4] != chosen[:4]})


@lru_cache(maxsize=1 << 14)
def _device_ways(call: Call, chip: Chip, is_slow: bool) -> tuple[Way, ...]:
    target = Target(chip, slow_dispatch=is_slow)
    inputs = tuple(spec and _tiled(spec, DRAM) for spec in call.inputs)
    request = call._replace(inputs=inputs, outputs=tuple(_tiled(s, DRAM) for s in call.outputs))
    return _ranked({_way(each, request, target) for each in _candidates(request, target)})


def _ranked(ways: set[Way]) -> tuple[Way, ...]:
    return tuple(sorted(ways, key=lambda way: (bool(way.refusal), way.seconds, way)))


def _target(call: Call, chip: Chip, is_slow: bool) -> Target:
    """The user's choices, as far as the call shows them."""
    config, usual = call.params.get("compute_config") or NO_PARAMS, Target(chip)
    return usual._replace(
        math_fidelity=config.get("math_fidelity") or usual.math_fidelity,
        fp32_dest_acc=config.get("fp32_dest_acc_en") is not False,
        slow_dispatch=is_slow,
        sharding=any(spec.sharding for spec in call.outputs),
    )


def _candidates(call: Call, target: Target) -> Iterator[Call]:
    if call.op == "to_layout":
        yield from (call._replace(plan=Params(strategy=s)) for s in (ROWS, BLOCKS, SINGLE_CORE))
    elif call.op not in _WITHOUT_CANDIDATES:
        inputs = tuple(
            s.with_memory(DRAM) if s and s.space is Space.HOST else s for s in call.inputs
        )
        outputs = tuple(_tiled(spec, Memory(spec.space or Space.DRAM)) for spec in call.outputs)
        request = Call(call.op, inputs, outputs, _unplanned(call.params))
        yield from rule_for(call.op).candidates(request, target)


def _unplanned(params: Params) -> Params:
    """A rule keeps the settings that it is given, so those that it chose are taken out again."""
    changes = {}
    for name, config in params.items():
        if isinstance(config, Config) and name.endswith("_config"):
            kept = {field: config[field] for field in _MEANINGFUL if field in config}
            changes[name] = Config(config.kind, **kept) if kept else None
    return params.updated(**changes)


def _tiled(spec: TensorSpec, memory: Memory) -> TensorSpec:
    return TensorSpec(spec.shape, spec.dtype, Layout.TILE, memory)


def _way(call: Call, chosen: Call, target: Target) -> Way:
    chip, forms = target.chip, _changed_forms(call, chosen)
    try:
        needs = footprint(call, chip)
    except Refused as refusal:
        return Way(call.plan.get("strategy", ""), forms, refusal=str(refusal))
    tensors = call.tensors[:1] if needs.is_view else call.tensors
    own = bytes_in(Space.L1, tensors, chip)
    errata = "; ".join(map(str, violations(call, target)))
    l1_bytes = needs.cb_bytes + needs.l1_scratch + own
    return Way(needs.strategy, forms, needs.cores, l1_bytes, estimate(call, chip).seconds, errata)


def _changed_forms(call: Call, chosen: Call) -> str:
    sides = (("operand", call.inputs, chosen.inputs), ("result", call.outputs, chosen.outputs))
    return "; ".join(
        f"{side} {index}: {form_text(spec)}" + f", {spec.dtype}" * (spec.dtype is not other.dtype)
        for side, specs, others in sides
        for index, (spec, other) in enumerate(zip(specs, others, strict=True))
        if spec is not None and other is not None and spec != other
    )
