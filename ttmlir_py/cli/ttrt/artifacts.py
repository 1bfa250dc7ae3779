"""The files that `ttrt` leaves under `--artifact-dir`, and their removal."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from ttmlir_py.files import reported

DESCRIPTORS = ("system_desc.ttsys", "system_desc.json")


class Artifact(StrEnum):
    """Each lies in `FILE/run/program_N`, `FILE/perf/program_N` or `FILE/perf`."""

    INPUTS = "inputs.npz"
    OUTPUTS = "device_outputs.npz"
    GOLDEN_OUTPUTS = "golden_outputs.npz"
    GOLDEN_RESULTS = "golden_results.json"
    MEMORY = "memory_results.json"
    PERF = "ops_perf_results.csv"


def name_within(file: Path, given: str) -> Path:
    """A file's own folder among the artifacts. Subfolders of `given` may repeat a name."""
    return Path(file.name) if file == Path(given) else file.relative_to(given)


def clean(root: Path) -> None:
    """Removes only what ttrt writes, since the folder may be one of the user's own."""
    with reported(root, "remove the artifacts"):
        for name in DESCRIPTORS:
            (root / name).unlink(missing_ok=True)
        for pattern in ("*/run/program_*", "*/perf/program_*", "*/perf"):
            for folder in [each for each in root.rglob(pattern) if each.is_dir()]:
                _clean_folder(folder, root)


def _clean_folder(folder: Path, root: Path) -> None:
    files = [folder / name for name in Artifact if (folder / name).is_file()]
    for file in files:
        file.unlink()
    with suppress(OSError):  # A folder that holds anything else stays.
        while files and folder != root:
            folder.rmdir()
            folder = folder.parent
