"""Which mesh would hold a program that overflows the DRAM of the chips that it was given."""

from math import prod

from ttmlir_py.hardware.presets import preset, presets_of
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.hardware.topology import mesh_of, meshes_of
from ttmlir_py.schemas.records import LOAD_CACHED, Binary, Function, Role
from ttmlir_py.schemas.replay import Replay

_SLACK = 1.05
"""For the padding of smaller tensors, and for the weights that every chip keeps whole."""


def mesh_advice(binary: Binary, function: Function) -> str:
    """An estimate: tensor parallelism divides the weights, and data parallelism all the rest."""
    chip, present = binary.system.chip, prod(mesh_of(binary.settings))
    replay = Replay(binary, function, chip._replace(dram_unreserved_end=1 << 60))
    replay.failure()
    peak = replay.memory.peak_dram
    cached = (step.call for step in function.instructions if step.call.op == LOAD_CACHED)
    kept = [spec for call in cached for spec in call.outputs if spec.space is not Space.HOST]
    weights = min(sum(spec.nbytes for spec in kept), peak)
    inputs = [port.spec for port in function.inputs if port.role is Role.INPUT and port.spec.shape]
    batch = inputs[0].shape[0] if inputs else 1
    # Inputs without the batch, such as unmarked weights, stay whole on every chip.
    unbatched = sum(spec.nbytes for spec in inputs if spec.shape[0] != batch)
    copied = min(weights + unbatched, peak)

    need = f"it needs about {peak / 2**30:,.1f} GiB of DRAM on each chip"
    systems = {"": binary.system} | {f"system={n} ": preset(n) for n in presets_of(chip.arch)}
    for option, system in systems.items():
        chips, room = len(system.chips), system.chip.dram_bytes
        share = present / chips
        needs = {"tensor": weights * share + peak - weights}
        if batch % chips == 0:
            needs["data"] = copied + (peak - copied) * share
        kind = min(needs, key=needs.__getitem__)
        if chips > present and needs[kind] * _SLACK <= room:
            for rows, columns in meshes_of(system, chips):
                options = f"{option}mesh-shape={rows},{columns} parallelism={kind}"
                return f"{need}; {chips} chips should hold it: compile with {options}"
    if not weights:
        return f"{need}; parallelism=tensor could divide its weights, if marked as parameters"
    return f"{need}, and no preset has the chips to hold it with either kind of parallelism"
