"""Profiles as one self-contained page. `assets/` draws it from the data gathered here."""

import base64
import hashlib
import html
import json
from collections.abc import Hashable, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.params import Dense, Params
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.topology import find_mesh, links, mesh_of
from ttmlir_py.reports.alternatives import Decision, decision
from ttmlir_py.reports.profile import Op, Profile
from ttmlir_py.reports.summary import form_text, system_name, without_folders
from ttmlir_py.schemas.validation import trusting

_SCRIPTS = ("text.js", "charts.js", "table.js", "detail.js", "main.js")
_LONGEST_ATTRIBUTE = 400


def render_page(title: str, profiles: Sequence[Profile]) -> str:
    """The profiles are those of one binary's functions, on one system."""
    data = {"system": _system(profiles[0]), "functions": list(map(_function, profiles))}
    script = "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        title=html.escape(title),
        style=_asset("page.css"),
        # With no "<" in it, no name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (files("ttmlir_py.reports") / "assets" / name).read_text(encoding="utf-8")


def _system(profile: Profile) -> dict[str, Any]:
    system, settings, chip = profile.system, profile.binary.settings, profile.system.chip
    return {
        "name": system_name(system),
        "arch": chip.arch,
        "grid": chip.grid._asdict(),
        "l1Size": chip.l1_size,
        "l1Base": chip.l1_unreserved_base,
        "l1Small": settings.get("l1_small_size", 0),
        "dramSize": profile.usage.dram_available,
        "mesh": find_mesh(system, *mesh_of(settings)),
        "neighbours": [sorted(neighbours) for neighbours in links(system).values()],
    }


def _function(profile: Profile) -> dict[str, Any]:
    """A large program repeats few calls and decisions, so its ops refer to them by number."""
    calls: dict[Hashable, tuple[int, Op]] = {}
    decisions: dict[Decision, int] = {}
    ops, chip = [], profile.system.chip
    for op in profile.ops:
        with trusting(op.instruction):
            decided = decision(op, chip, profile.binary.settings)
        ops.append(
            {
                "call": calls.setdefault((op.call, op.kind), (len(calls), op))[0],
                "decision": decisions.setdefault(decided._replace(room=0), len(decisions)),
                "room": decided.room,
                "location": op.instruction.location,
                "place": without_folders(op.instruction.location),
                "once": op.runs_once,
                "l1": op.l1_bytes,
                "dram": op.dram_bytes,
                "scratch": op.scratch,
            }
        )
    return {
        "name": profile.function.name,
        "ops": ops,
        "calls": [_call(op) for _, op in calls.values()],
        "decisions": list(map(_decision, decisions)),
        "tensors": [
            {
                **each.block._asdict(),
                **_tensor(each.spec),
                "first": each.first,
                "last": each.last,
                "isArgument": each.is_argument,
            }
            for each in profile.residents
        ],
    }


def _call(op: Op) -> dict[str, Any]:
    call = op.call
    return {
        "op": call.op,
        "kind": op.kind,
        "strategy": op.strategy,
        "cores": op.footprint.cores,
        "coreRanges": _core_ranges(call, op.footprint.cores),
        "buffers": op.footprint.cb_bytes,
        "blocks": op.footprint.blocks,
        "seconds": op.estimate.seconds,
        "bound": op.estimate.bound,
        "moved": op.estimate.dram_bytes,
        "operands": [_tensor(spec) for spec in call.inputs if spec is not None],
        "results": list(map(_tensor, call.outputs)),
        "attributes": _entries(call.params),
    }


def _core_ranges(call: Call, cores: int) -> list[dict[str, int]]:
    """Where the cores lie, if a sharded tensor of the call shows it."""
    shardings = (spec.sharding for spec in reversed(call.tensors))
    found = next((each for each in shardings if each and each.core_count == cores), None)
    return [] if found is None else [corners._asdict() for corners in found.cores]


def _tensor(spec: TensorSpec) -> dict[str, str]:
    return {"type": str(spec), "form": form_text(spec)}


def _decision(decided: Decision) -> dict[str, Any]:
    return {
        **decided.reason._asdict(),
        "chosen": decided.chosen and decided.chosen._asdict(),
        "others": [way._asdict() for way in decided.others],
    }


def _entries(params: Params) -> list[tuple[str, str]]:
    given = ((name, value) for name, value in params.items() if value is not None)
    return [(name, _value_text(value)[:_LONGEST_ATTRIBUTE]) for name, value in given]


def _value_text(value: Any) -> str:
    match value:
        case Params():
            return f"{{{', '.join(f'{name} = {text}' for name, text in _entries(value))}}}"
        case tuple():
            return f"[{', '.join(map(_value_text, value))}]"
        case Dense():
            return f"a constant of {value.spec}"
        case bool():
            return str(value).lower()
    return str(value)
