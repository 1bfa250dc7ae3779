"""A function's steps on a mesh, as one straight list that has a step for each chip's work."""

from collections.abc import Collection, Hashable, Sequence
from itertools import count
from math import prod
from typing import NamedTuple

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.exchanges import EXCHANGES, MeshError, shares_of
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.topology import Mesh
from ttmlir_py.passes.reference.steps import Step
from ttmlir_py.schemas.records import Function, Instruction


class Spread(NamedTuple):
    function: Function
    """It has an argument for each chip's own value, and a result for each of `results`."""
    steps: list[Step]
    results: list[tuple[int, int]]
    """A result and a chip. The first chip's come first; later chips' only if any differ."""


def spread(function: Function, steps: Sequence[Step], mesh: Mesh, own: Collection[int]) -> Spread:
    """Chips share a step wherever they do the same. `own` lists the arguments that differ."""
    chips, ids = prod(mesh), count()
    tensors: dict[int | None, Sequence[int | None]] = {None: [None] * chips}
    specs: dict[int | None, TensorSpec] = {}
    inputs = []
    for index, port in enumerate(function.inputs):
        ports = [port._replace(tensor=next(ids)) for _ in range(chips if index in own else 1)]
        tensors[port.tensor] = [each.tensor for each in ports] * (chips // len(ports))
        inputs += ports

    made: list[Step] = []
    for step in steps:
        call, operands, results, location = step.instruction
        try:
            if call.op in EXCHANGES:
                call = _as_on(call, specs.get(operands[0]), mesh)
                specs[results[0]] = call.output
            shares = shares_of(call, mesh)
        except MeshError as error:
            raise InputError(
                f"in the reference, '{step.op_class.name}' {error}", location
            ) from None
        done: dict[Hashable, tuple[int, ...]] = {}
        on_chips = []
        for share in shares:
            given = tuple(tensors[operand][peer] for peer in share.peers for operand in operands)
            if (key := (share.params, given)) not in done:
                done[key] = tuple(next(ids) for _ in results)
                instruction = Instruction(share.call(call), given, done[key], location)
                made.append(step._replace(instruction=instruction))
            on_chips.append(done[key])
        tensors.update(zip(results, zip(*on_chips, strict=True), strict=True))

    returned = [tensors[port.tensor] for port in function.outputs]
    pairs = [
        (index, chip)
        for chip in range(chips)
        for index, each in enumerate(returned)
        if not chip or len(set(each)) > 1
    ]
    outputs = []
    for index, chip in pairs:
        port = function.outputs[index]
        outputs.append(
            port._replace(tensor=returned[index][chip], spec=specs.get(port.tensor, port.spec))
        )
    instructions = tuple(step.instruction for step in made)
    return Spread(Function(function.name, True, (*inputs,), (*outputs,), instructions), made, pairs)


def _as_on(call: Call, operand: TensorSpec | None, mesh: Mesh) -> Call:
    """With the shapes that the mesh gives it, as `ttir-check-mesh` corrects them."""
    call = call._replace(inputs=(operand or call.input(0), *call.inputs[1:]))
    shape = EXCHANGES[call.op].result_shape(call, mesh)
    return call._replace(outputs=(call.output.with_shape(shape),))
