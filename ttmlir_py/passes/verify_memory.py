"""The last check: every call is one that the vendor accepts, and the whole program fits.

It replays the allocations of the finished program, whoever planned it.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.calls import Refused, Target
from ttmlir_py.hardware.errata import violations
from ttmlir_py.hardware.memory import OutOfMemory
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.translate import translate
from ttmlir_py.schemas.records import Binary, Function
from ttmlir_py.schemas.replay import Replay

_LISTED_TENSORS = 3


class VerifyMemory(ModulePass):
    """Replays the program's allocations, and refuses a call that would fail on the device."""

    name = "ttnn-verify-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        verify_memory(translate(op, with_text=False))


def verify_memory(binary: Binary) -> None:
    target = Target(binary.system.chip, slow_dispatch=binary.settings.get("dispatch") == "slow")
    for function in binary.functions:
        if not function.is_public:
            continue
        replay = Replay(binary, function, target.chip)
        try:
            for launch in replay:
                for erratum in violations(launch.instruction.call, target):
                    raise Refused(str(erratum))
        except Refused as refusal:
            raise _error(replay, f"cannot run on the device: {refusal}") from None
        except OutOfMemory as error:
            raise _error(
                replay, f"does not fit: {error}{_advice(binary, function, replay, error.space)}"
            ) from None


def _error(replay: Replay, message: str) -> CompileError:
    instruction = replay.instruction
    if instruction is None:
        return CompileError(f"an argument of @{replay.function.name} {message}")
    return CompileError(f"'ttnn.{instruction.call.op}' op {message}", instruction.location)


def _advice(binary: Binary, function: Function, replay: Replay, space: Space) -> str:
    memory = replay.memory
    live = {
        buffer: replay.origins[key]
        for key, buffer in memory.buffers.items()
        if buffer.space is space and key in replay.origins
    }
    lines = [
        f"  {live[buffer].spec} takes {buffer.size:,} B in each bank: {live[buffer].description}"
        for buffer in sorted(live, key=lambda buffer: -buffer.size)[:_LISTED_TENSORS]
    ]
    if lines:
        lines.insert(0, f"note: the largest tensors live in {space.name} are")
    if space is Space.L1:
        lines.append(
            "note: compiling the TTIR without a forced strategy or layout plans around this"
        )
    else:
        from ttmlir_py.passes.parallel.advice import mesh_advice

        lines.append(f"note: {mesh_advice(binary, function)}")
        lines.append("note: a smaller batch or experimental-weight-dtype=bfp_bf8 would need less")
    return "".join(f"\n{line}" for line in lines)
