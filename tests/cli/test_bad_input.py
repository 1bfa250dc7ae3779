"""A seeded slice of tools/fuzz_inputs.py, and the limits."""

import subprocess
import sys
import tracemalloc
from itertools import pairwise
from random import Random

import pytest

from tests.runtime.programs import Writer, binary, tiles
from tests.schemas.test_binary import encoded
from tools.bad_input.cases import MAKERS, Case, Sample
from tools.bad_input.trials import try_case
from ttmlir_py.cli import launch
from ttmlir_py.errors import InputError
from ttmlir_py.files import read_bytes
from ttmlir_py.schemas import pools
from ttmlir_py.schemas.binary import decode_binary


@pytest.fixture(scope="module")
def sample():
    return Sample()


@pytest.mark.parametrize("kind", MAKERS)
def test_no_damaged_input_crashes_hangs_or_changes_a_result(kind, sample):
    outcomes = [try_case(MAKERS[kind](sample, Random(seed))) for seed in range(30)]
    assert [fault for _, fault in outcomes if fault] == []
    assert any(status for status, _ in outcomes)


def test_the_fuzzer_notices_a_crash_and_a_wrong_result(sample, monkeypatch):
    case = MAKERS["binary-bytes"](sample, Random(0))
    clean = case._replace(files=case.files | {"in.ttnn": sample.binary})
    assert try_case(clean) == (0, None)
    assert "silently different" in try_case(clean._replace(expected=sample.result * 2))[1]
    monkeypatch.setattr(launch, "_invoke", lambda *_: {}[0])
    assert "KeyError" in try_case(Case({}, ("ttrt",)))[1]


def test_reading_takes_memory_for_the_file_and_not_for_the_limit(tmp_path):
    (small := tmp_path / "small").write_bytes(b"abc")
    with open(large := tmp_path / "large", "wb") as stream:
        stream.truncate(2 << 30)
    tracemalloc.start()
    assert read_bytes(small, 1 << 30) == b"abc"
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(large, 1 << 30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


def calling(name, callee, times):
    f = Writer(name)
    x = f.input(tiles(32, 32))
    for _ in range(times):
        x = f.op("load_cached", [x], tiles(32, 32), callee=callee)
    return f.returning(x)


def test_a_binary_whose_calls_never_end_is_refused():
    with pytest.raises(InputError, match="nest more than 32"):
        decode_binary(encoded(binary(calling("main", "main", 1))), "")
    names = ["main", *map(str, range(30))]
    doubling = [calling(*pair, 2) for pair in pairwise(names)]
    with pytest.raises(InputError, match="more than 4,194,304 ops"):
        decode_binary(encoded(binary(*doubling, calling(names[-1], "", 0))), "")


@pytest.mark.parametrize(("width", "depth", "message"), [(1, 40, "deeply"), (9, 9, "too large")])
def test_an_attribute_that_expands_without_bound_is_refused(width, depth, message, monkeypatch):
    def program(packer, records, real=pools.Packer.program):
        table = real(packer, records)
        for _ in range(depth):
            table["values"].append({"kind": "Tuple", "items": [len(table["values"]) - 1] * width})
        return table

    monkeypatch.setattr(pools.Packer, "program", program)
    with pytest.raises(InputError, match=message):
        decode_binary(encoded(binary(calling("main", "", 0))), "")


def test_an_argument_too_large_for_the_device_is_refused_before_it_is_made():
    f = Writer()
    data = encoded(binary(f.returning(f.input(tiles(1 << 20, 1 << 20)))))
    assert try_case(Case({"in.ttnn": data}, ("ttrt", "run", "in.ttnn"))) == (1, None)


def test_a_reader_that_stops_early_ends_the_command_quietly(sample, tmp_path):
    (tmp_path / "in.ttnn").write_bytes(sample.binary)
    command = [
        sys.executable,
        "-c",
        "from ttmlir_py.cli.launch import ttrt; ttrt()",
        "perf",
        "in.ttnn",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
