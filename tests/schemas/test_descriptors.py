import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings

from tests.schemas.strategies import systems
from ttmlir_py.errors import InputError
from ttmlir_py.hardware.presets import PRESET_NAMES, preset
from ttmlir_py.hardware.system import Arch, Capability, Channel, Dim2d
from ttmlir_py.schemas.descriptors import load_system, save_system
from ttmlir_py.schemas.system_files import from_json, from_ttsys, to_json, to_root, to_ttsys

ROOT = Path(__file__).parents[2]
needs_flatc = pytest.mark.skipif(not shutil.which("flatc"), reason="needs flatc")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(systems())
def test_every_descriptor_round_trips(system):
    assert from_ttsys(to_ttsys(system)) == system
    assert from_json(to_json(system).encode()) == system


@pytest.mark.parametrize("name", PRESET_NAMES)
@pytest.mark.parametrize("suffix", [".ttsys", ".json"])
def test_presets_survive_a_file(name, suffix, tmp_path):
    save_system(preset(name), tmp_path / f"system{suffix}")
    assert load_system(tmp_path / f"system{suffix}") == load_system(name)


def test_upstream_ttsys(shared):
    folder = shared / "cases/systems"
    p150, n300 = load_system(folder / "p150.ttsys"), load_system(folder / "n300_7x8.ttsys")
    assert (p150.chip.arch, p150.chip.grid) == (Arch.BLACKHOLE, (10, 11))
    assert p150.chip.dram_bank_to_logical_worker_noc1[1] == (8, 0)
    assert [(chip.grid, chip.l1_unreserved_base) for chip in n300.chips] == [((7, 8), 107328)] * 2
    assert n300.capabilities == (Capability.HOST_MMIO, Capability(0))
    assert n300.channels == (Channel(0, Dim2d(8, 0), 1, Dim2d(0, 0)),)


def test_older_json_takes_the_missing_figures_from_its_architecture(shared):
    system = load_system(shared / "cases/systems/n300_query.json")
    assert system.capabilities == (Capability.HOST_MMIO, Capability(0))
    assert (system.chip.grid, system.chip.usable_l1) == ((8, 8), 1393312)
    assert system.chip.dram_bank_bytes == 1072693184


@needs_flatc
def test_flatc_reads_what_we_write_and_the_reverse(tmp_path):
    def flatc(*arguments):
        schema = ROOT / "ttmlir_py/schemas/system_desc.fbs"
        command = ["flatc", "--size-prefixed", "--strict-json", schema, *arguments]
        subprocess.run(command, cwd=tmp_path, check=True)

    save_system(preset("t3k"), tmp_path / "ours.ttsys")
    flatc("--json", "--defaults-json", "--", "ours.ttsys")
    assert json.loads((tmp_path / "ours.json").read_text()) == to_root(preset("t3k"))
    save_system(preset("t3k"), tmp_path / "theirs.json")
    flatc("--binary", "theirs.json")
    assert load_system(tmp_path / "theirs.ttsys") == preset("t3k")


@needs_flatc
@pytest.mark.parametrize("name", ["program", "system_desc"])
def test_generated_bindings_are_current(name):
    from tools.generate_bindings import SCHEMAS, bindings

    assert bindings(SCHEMAS / f"{name}.fbs") == (SCHEMAS / f"generated/{name}.py").read_text()


def test_reading_a_descriptor_imports_nothing_heavy(tmp_path):
    save_system(preset("n300"), tmp_path / "n300.ttsys")
    code = (
        "import sys; from ttmlir_py.schemas.descriptors import load_system;"
        "load_system(sys.argv[1]); print({'numpy', 'flatbuffers', 'xdsl'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tmp_path / "n300.ttsys"]
    assert subprocess.check_output(command, text=True) == "set()\n"


def test_json_may_have_a_byte_order_mark_and_crlf():
    text = to_json(preset("n300")).replace("\n", "\r\n")
    assert from_json(text.encode("utf-8-sig")) == preset("n300")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"l1_size": 1499136', '"l1_size": "big"', r"chip_descs\[0\].l1_size is 'big'"),
        (
            '"l1_size": 1499136',
            '"l1_size": 5',
            "l1_unreserved_base is 105824; it must be from 0 to 4",
        ),
        ('"l1_size": 1499136,', "", "no l1_size"),
        ("l1_unreserved_base", "l1_unreserved", "unknown field"),
        ('"y": 7', '"y": 0', "grid of chip_descs"),
        ('"device_id1": 1', '"device_id1": 2', "chip_channels is 2"),
        ('align_bytes": 16', 'align_bytes": 24', "not a power of two"),
        ("Wormhole_b0", "Quasar", "Quasar is not supported"),
        ('"cpu_descs":', '"cpu_descs"', r"bad.json:\d+:\d+"),
    ],
)
def test_a_bad_descriptor_gets_its_cause(old, new, message, tmp_path):
    (tmp_path / "bad.json").write_text(to_json(preset("n300")).replace(old, new))
    with pytest.raises(InputError, match=message):
        load_system(tmp_path / "bad.json")


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(InputError, match=r"'n301' is neither a file nor a preset .*n300"):
        load_system("n301")


def is_usable_or_refused(read, data):
    try:
        system = read(data)
    except InputError:
        return True
    return from_ttsys(to_ttsys(system)) == system and system.chip.usable_l1 > 0


def test_damaged_ttsys_files():
    good = to_ttsys(preset("n300"))
    for at in range(len(good)):
        with pytest.raises(InputError):
            from_ttsys(good[:at])
        for flip in (0x04, 0xFF):
            damaged = good[:at] + bytes([good[at] ^ flip]) + good[at + 1 :]
            assert is_usable_or_refused(from_ttsys, damaged)


def test_json_with_any_value_anywhere():
    rng = random.Random(0)
    oddities = [None, True, -1, 1 << 70, 1.5, "", "x", [], [[]], {}, {"y": 1}, 0, 7]
    for _ in range(600):
        node = root = to_root(preset("n300"))["system_desc"]
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or rng.random() < 0.2:
                break
            node = node[key]
        node[key] = rng.choice(oddities)
        assert is_usable_or_refused(from_json, json.dumps(root).encode())
    for text in (b"", b"[" * 100_000, b"1" * 5000, b"\xff\xfe\x00", b"[]", b"{}"):
        with pytest.raises(InputError):
            from_json(text)
