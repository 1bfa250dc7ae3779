from pathlib import Path
from typing import Any

from ttmlir_py.api.program import Program
from ttmlir_py.cli.ttrt.artifacts import Artifact, name_within
from ttmlir_py.cli.ttrt.flags import PerfFlags, flags_of
from ttmlir_py.cli.ttrt.programs import chosen_functions, open_device, program_in
from ttmlir_py.cli.ttrt.session import Session, files_in, subcommand
from ttmlir_py.reports import upstream_files
from ttmlir_py.reports.profile import Profile, estimated_seconds, profile
from ttmlir_py.reports.summary import heading
from ttmlir_py.reports.table import Measured, perf_lines


@subcommand
@flags_of(PerfFlags)
def perf(session: Session, **given: Any) -> None:
    """Print each op's strategy, memory and estimated time, and write them as CSV.

    With --backend ttnn it also runs the program and times each op; otherwise it runs nothing.
    """
    flags = PerfFlags(**given)
    flags.check()
    for file in files_in(flags.path, ".ttnn"):
        arguments = (flags.options, flags.system, flags.backend, not flags.disable_eth_dispatch)
        with session.case(file) as result, program_in(file, *arguments) as program:
            result["program_results"] = _profile_all(session, flags, file, program)


def _profile_all(
    session: Session, flags: PerfFlags, file: Path, program: Program
) -> dict[str, Any]:
    """Returns the totals, for the result file."""
    functions = chosen_functions(program, flags.program_index)
    open_device(program, file, flags, dry_run=flags.backend == "model")
    name = name_within(file, flags.path)
    is_card = getattr(program.device, "kind", None) == "card"
    rows, totals = [], {}
    for index, function in functions.items():
        found = profile(program.binary, function, program.system)
        measured = _measure(program, found, flags.loops)
        title = heading(str(file), function.name, program.device)
        session.show("\n".join([title, *perf_lines(found, measured, flags.show_once)]))
        rows += upstream_files.perf_rows(found, index, measured if measured and is_card else {})
        nanoseconds = round(estimated_seconds(found.every_run) * 1e9)
        totals[f"program_index_{index}"] = {"estimated_duration_ns": nanoseconds}
        if flags.memory:
            path = session.folder(name, "perf", f"program_{index}") / Artifact.MEMORY
            upstream_files.write_memory(path, program.binary, function, program.system)
    if flags.backend == "ttnn" and not is_card:
        session.warn("note: this device is not a card, so the measured times mean nothing")
    path = session.folder(name, "perf") / Artifact.PERF
    upstream_files.write_perf(path, rows, flags.filter)
    session.say(f"Estimates come from a cost model, not from silicon. Wrote {path}")
    return totals


def _measure(program: Program, found: Profile, loops: int) -> Measured | None:
    if program.backend == "model":
        return None
    from ttmlir_py.reports.measuring import measure

    return measure(found, program.device, loops)
