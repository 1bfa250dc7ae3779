"""Whether the records in a binary make a program. Checksums only show that they are as written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.calls import Call, Refused, footprint
from ttmlir_py.hardware.params import Dense, Params
from ttmlir_py.hardware.system import MOST_CHIPS, Chip
from ttmlir_py.hardware.tensors import MAX_ELEMENTS, MAX_RANK, TensorSpec
from ttmlir_py.hardware.topology import Mesh, mesh_of
from ttmlir_py.schemas.parts import cuts_of, part_of
from ttmlir_py.schemas.records import DEALLOCATE, LOAD_CACHED, Binary, Function, Instruction, Port

MAX_NESTING = 32
"""Of the values in an attribute, and of run-once functions."""
MAX_EXPANSION = 1 << 22
"""The values in one attribute, or the ops of one run, with shared parts counted at every use."""


class Inconsistent(ValueError):
    """Records that no compiler would have written."""


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Inconsistent(fault)


@contextmanager
def trusting(instruction: Instruction) -> Iterator[None]:
    """Rules take for granted the operands and attributes that the dialect gives an op."""
    try:
        yield
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        message = f"ttnn.{instruction.call.op} has operands or attributes that it cannot take"
        raise InputError(f"{message} ({error!r:.80})", instruction.location) from error


def check_spec(spec: TensorSpec) -> None:
    require(spec.rank <= MAX_RANK, f"a tensor has a rank above {MAX_RANK}")
    require(all(0 <= size <= MAX_ELEMENTS for size in spec.shape), f"a tensor has shape {spec}")
    require(spec.volume <= MAX_ELEMENTS, f"{spec} has more than {MAX_ELEMENTS:,} elements")
    if (shards := spec.sharding) is not None:
        is_ordered = all(0 <= c.x0 <= c.x1 and 0 <= c.y0 <= c.y1 for c in shards.cores)
        is_whole = shards.cores and shards.rows > 0 and shards.columns > 0
        require(is_ordered and is_whole, f"{spec} has empty shards, or no cores for them")


def check_binary(binary: Binary) -> None:
    """Raises `Inconsistent`, or `InputError` for one call."""
    _check_settings(binary.settings, binary.system.chip)
    functions = {function.name: function for function in binary.functions}
    require(len(functions) == len(binary.functions), "two functions have one name")
    require(binary.public_functions, "no function is public")
    for function in binary.functions:
        _check_tensors(function, mesh_of(binary.settings))
    steps = {id(step.call): step for f in binary.functions for step in f.instructions}
    chip = binary.system.chip
    for step in steps.values():
        _check_call(step, functions, chip)
    lengths: dict[str, int] = {}
    for function in binary.functions:
        _length(function, functions, lengths, MAX_NESTING)


def _check_settings(settings: Params, chip: Chip) -> None:
    require(isinstance(settings, Params), "the settings have no names")
    small, mesh = settings.get("l1_small_size", 0), mesh_of(settings)
    require(type(small) is int and 0 <= small <= chip.usable_l1, "l1_small_size is out of range")
    is_grid = len(mesh) == 2 and all(type(n) is int and 0 < n <= MOST_CHIPS for n in mesh)
    require(is_grid, "mesh_shape is not a shape")


def _check_tensors(function: Function, mesh: Mesh) -> None:
    """Each tensor is defined once, and is then used only as what it is."""
    specs: dict[int | None, TensorSpec | None] = {None: None}
    fault = f"@{function.name:.80} has a tensor that is"

    def define(tensor: int, spec: TensorSpec) -> None:
        require(tensor not in specs and spec.memory, f"{fault} defined twice, or has no place")
        specs[tensor] = spec

    for port in (*function.inputs, *function.outputs):
        _check_port(port, mesh)
    for port in function.inputs:
        define(port.tensor, part_of(port))
    for call, operands, results, _ in function.instructions:
        if tuple([specs.get(operand, ()) for operand in operands]) != call.inputs:
            raise Inconsistent(f"{fault} not defined, or is used as another type")
        for result, spec in zip(results, call.outputs, strict=True):
            define(result, spec)
    for port in function.outputs:
        require(specs.get(port.tensor) == part_of(port), f"{fault} returned as another type")


def _check_port(port: Port, mesh: Mesh) -> None:
    require(isinstance(port.attributes, Params), "a port's attributes have no names")
    limits = port.attributes.get("range", (0, 0))
    require([type(end) for end in limits] == [int, int], "a port's range is not two integers")
    whole = list(part_of(port).shape)
    for dimension, chips in zip(cuts_of(port), mesh, strict=False):
        whole[dimension] *= chips if dimension >= 0 else 1
    require(tuple(whole) == port.spec.shape, f"the parts of {port.spec} do not make it up")


def _check_call(step: Instruction, functions: Mapping[str, Function], chip: Chip) -> None:
    call = step.call
    require(call.op.isidentifier() and call.op.isascii(), f"an op is named {call.op!r:.40}")
    require(
        isinstance(call.params, Params) and isinstance(call.plan, Params),
        "attributes have no names",
    )
    require(call.tensors or call.op == LOAD_CACHED, f"{call.op} has no operand and no result")
    if call.op == DEALLOCATE:
        require(len(call.inputs) == 1 and not call.outputs, "deallocate has not one operand")
    elif call.op == LOAD_CACHED:
        _check_cached(call, functions)
    elif not any(isinstance(value, Dense) for value in call.params.values()):  # It stays unread.
        # The fit rule reports a refusal, with what the system has to do with it.
        with trusting(step), suppress(Refused):
            footprint(call, chip)


def _check_cached(call: Call, functions: Mapping[str, Function]) -> None:
    callee = functions.get(call.params.get("callee", ""))
    sides = callee and [tuple(p.spec for p in side) for side in (callee.inputs, callee.outputs)]
    require(sides == [call.inputs, call.outputs], "load_cached names no function of its type")


def _length(
    function: Function, functions: Mapping[str, Function], lengths: dict[str, int], depth: int
) -> int:
    """The ops of a first run. A function that calls itself runs out of `depth`."""
    if function.name not in lengths:
        require(depth, f"run-once functions nest more than {MAX_NESTING} deep")
        calls = (step.call for step in function.instructions if step.call.op == LOAD_CACHED)
        callees = (functions[call.params["callee"]] for call in calls)
        nested = sum(_length(callee, functions, lengths, depth - 1) for callee in callees)
        lengths[function.name] = length = len(function.instructions) + nested
        require(length <= MAX_EXPANSION, f"a run has more than {MAX_EXPANSION:,} ops")
    return lengths[function.name]
