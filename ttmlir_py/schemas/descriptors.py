"""System descriptors by preset name, or from `.ttsys` and JSON files."""

import os

from ttmlir_py.errors import InputError
from ttmlir_py.files import StrPath, atomic_write, read_bytes
from ttmlir_py.hardware.presets import PRESET_NAMES, preset
from ttmlir_py.hardware.system import System

LARGEST_FILE = 4 << 20


def load_system(source: StrPath | System) -> System:
    """The preset of that name, or else the descriptor in that file."""
    if isinstance(source, System):
        return source
    if isinstance(source, str) and source.lower() in PRESET_NAMES:
        return preset(source.lower())
    path = os.fspath(source)
    if not os.path.lexists(path):
        raise InputError(
            f"the system '{path}' is neither a file nor a preset ({', '.join(PRESET_NAMES)})"
        )
    from ttmlir_py.schemas import system_files  # which presets do without

    data = read_bytes(path, LARGEST_FILE)
    try:
        if system_files.is_ttsys(data):
            return system_files.from_ttsys(data)
        return system_files.from_json(data)
    except InputError as error:
        raise InputError(error.message, path + error.location) from None


def save_system(system: StrPath | System, path: StrPath) -> None:
    """Writes JSON if the name ends in `.json`, and otherwise a `.ttsys`."""
    from ttmlir_py.schemas import system_files

    system = load_system(system)
    is_json = os.fspath(path).endswith(".json")
    data = system_files.to_json(system).encode() if is_json else system_files.to_ttsys(system)
    with atomic_write(path) as stream:
        stream.write(data)
