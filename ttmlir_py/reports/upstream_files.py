"""`ops_perf_results.csv` and `memory_results.json`, in the forms that upstream's scripts read."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any

from ttmlir_py.files import StrPath, atomic_write
from ttmlir_py.hardware.allocator import Allocator, Block
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.system import System
from ttmlir_py.hardware.tensors import Space, TensorSpec
from ttmlir_py.reports.profile import Kind, Op, Profile
from ttmlir_py.reports.table import Measured
from ttmlir_py.runtime.vendor.values import DATA_TYPES, FIDELITIES
from ttmlir_py.schemas.records import Binary, Function
from ttmlir_py.schemas.replay import Replay
from ttmlir_py.spelling import printable

Row = dict[str, Any]

FILTERS = {"const_eval": "CONST_EVAL_OP", "input_layout_conversion": "INPUT_LAYOUT_CONVERSION_OP"}
"""The kinds of op that can be left out, each with the column that marks it."""

_TYPE_NAMES = {dtype: name.member.upper() for dtype, name in DATA_TYPES.items()}


def perf_rows(profile: Profile, program_index: int, measured: Measured) -> Iterator[Row]:
    """A row for each op but views. Its duration is measured if `measured` has it."""
    arguments = {port.tensor for port in profile.function.inputs}
    metadata = str({"loop_number": 0, "program_index": program_index})
    for index, op in enumerate(profile.ops):
        if op.kind is Kind.VIEW:
            continue
        call, config = op.call, op.call.params.get("compute_config") or {}
        converts_input = not op.runs_once and _converts(op, arguments)
        yield {
            "OP CODE": f"ttnn.{call.op}",
            "OP TYPE": "tt_dnn_device" if op.kind is Kind.DEVICE else "python_fallback",
            "GLOBAL CALL COUNT": index,
            "DEVICE ID": 0,
            "MATH FIDELITY": FIDELITIES.get(config.get("math_fidelity", ""), ""),
            "CORE COUNT": op.footprint.cores,
            "PARALLELIZATION STRATEGY": op.strategy,
            "OP TO OP LATENCY [ns]": 0,  # Dispatch is in the duration, so the two still add up.
            "DEVICE KERNEL DURATION [ns]": round(measured.get(index, op.estimate.seconds) * 1e9),
            "DURATION SOURCE": "measured" if index in measured else "estimate",
            "ESTIMATED DURATION [ns]": round(op.estimate.seconds * 1e9),
            "ESTIMATED BOUND": op.estimate.bound,
            "L1 IN USE [B]": op.l1_bytes,
            "DRAM MOVED [B]": op.estimate.dram_bytes,
            "LOC": _location(op.instruction.location),
            FILTERS["const_eval"]: str(op.runs_once).lower(),
            FILTERS["input_layout_conversion"]: str(converts_input).lower(),
            "PROGRAM_METADATA": metadata,
            **_tensor_cells("INPUT", call.inputs),
            **_tensor_cells("OUTPUT", call.outputs),
        }


def _converts(op: Op, arguments: set[int]) -> bool:
    return op.call.op in ("to_layout", "to_device") and op.instruction.operands[0] in arguments


def _location(location: str) -> str:
    """As MLIR writes it. A spreadsheet therefore never takes the name for a formula."""
    return (
        f"loc({json.dumps(printable(location), ensure_ascii=False)})"
        if location
        else "loc(unknown)"
    )


def _tensor_cells(side: str, specs: Sequence[TensorSpec | None]) -> Row:
    cells = {}
    for index, spec in enumerate(spec for spec in specs if spec is not None):
        shape = (1, 1, 1, 1, *spec.shape)
        scheme = spec.sharding.scheme.upper() if spec.sharding else "INTERLEAVED"
        values = {
            **dict(zip("WZYX", (prod(shape[:-3]), *shape[-3:]), strict=True)),
            "LAYOUT": spec.layout.upper(),
            "DATATYPE": _TYPE_NAMES.get(spec.dtype, spec.dtype.upper()),
            "MEMORY": "HOST"
            if spec.space in (Space.HOST, None)
            else f"DEV_0_{spec.space.name}_{scheme}",
        }
        cells |= {f"{side}_{index}_{name}": value for name, value in values.items()}
    return cells


def write_perf(path: StrPath, rows: Sequence[Row], left_out: Sequence[str] = ()) -> None:
    """`left_out` are keys of `FILTERS`."""
    text = io.StringIO()
    names = dict.fromkeys(["OP CODE", *(name for row in rows for name in row)])
    writer = csv.DictWriter(text, sorted(names, key=lambda name: name.startswith("OUTPUT_")))
    writer.writeheader()
    writer.writerows(row for row in rows if all(row[FILTERS[k]] == "false" for k in left_out))
    with atomic_write(path) as stream:
        stream.write(text.getvalue().encode())


def write_memory(path: StrPath, binary: Binary, function: Function, system: System) -> None:
    """The allocators after each op of the first run. It streams, as entries list all blocks."""
    with atomic_write(path) as stream:
        stream.write(b"{")
        for index, entry in enumerate(_memory_entries(binary, function, system)):
            stream.write(f'{"," * bool(index)}\n"{index}": {json.dumps(entry)}'.encode())
        stream.write(b"\n}\n")


def _memory_entries(binary: Binary, function: Function, system: System) -> Iterator[Row]:
    chip = system.chip
    replay = Replay(binary, function, chip)
    memory = replay.memory
    for launch in replay:
        small = Allocator(0, memory.l1_small_size, top_down=True)
        if memory.l1_small_used:
            small.allocate(memory.l1_small_used)
        yield {
            "loc": _location(launch.instruction.location),
            "debug_str": _signature(launch.instruction.call),
            "dram": _memory_view(memory.dram, chip.num_dram_channels),
            "l1": _memory_view(memory.l1, chip.cores),
            "l1_small": _memory_view(small, chip.cores),
            "trace": _memory_view(Allocator(0, 0, top_down=True), chip.num_dram_channels),
        }


def _signature(call: Call) -> str:
    operands = ", ".join(str(spec) for spec in call.inputs if spec is not None)
    return f"ttnn.{call.op}({operands}) -> ({', '.join(map(str, call.outputs))})"


def _memory_view(allocator: Allocator, banks: int) -> dict[str, Any]:
    size = allocator.end - allocator.base
    blocks = list(_with_holes(allocator.blocks(), allocator.base, allocator.end))
    return {
        "num_banks": banks,
        "total_bytes_per_bank": size,
        "total_bytes_allocated_per_bank": allocator.used,
        "total_bytes_free_per_bank": size - allocator.used,
        "largest_contiguous_bytes_free_per_bank": allocator.largest_hole,
        "block_table": [
            {
                "blockID": str(number),
                "address": str(block.address - allocator.base),
                "size": str(block.size),
                "prevID": str(number - 1),
                "nextID": str(number + 1 if number + 1 < len(blocks) else -1),
                "allocated": "yes" if is_allocated else "no",
            }
            for number, (block, is_allocated) in enumerate(blocks)
        ],
    }


def _with_holes(blocks: Iterable[Block], start: int, end: int) -> Iterator[tuple[Block, bool]]:
    for block in blocks:
        if block.address > start:
            yield Block(start, block.address - start), False
        yield block, True
        start = block.address + block.size
    if end > start:
        yield Block(start, end - start), False
