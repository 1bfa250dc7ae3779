import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ttmlir_py
from tests.api.programs import binary_op, dense_layer
from ttmlir_py.cli.launch import run
from ttmlir_py.hardware.presets import preset

A, B = np.arange(264, dtype=np.float32).reshape(2, 4, 33)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub.mlir").write_text(binary_op("subtract"))
    Path("add.mlir").write_text(binary_op("add"))
    ttmlir_py.compile("sub.mlir").save("sub.ttnn")
    np.savez("in.npz", A, B)


@pytest.fixture
def ttrt(capsys):
    def invoke(line, status=0):
        actual = run("ttrt", "ttmlir_py.cli.ttrt", shlex.split(line))
        output = capsys.readouterr()
        assert actual == status, output
        return output.err if status else output.out

    return invoke


def read_json(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize("file", ["sub.ttnn", "sub.mlir"])
def test_run_writes_outputs_a_summary_and_results(ttrt, file):
    text = ttrt(f"run {file} --inputs in.npz --outputs out.npz --loops 2")
    np.testing.assert_array_equal(np.load("out.npz")["arr_0"], A - B)
    for part in ("on n150", "4x33xf32  min -132, max -132", "peak L1", "0 on the host", "PASS"):
        assert part in text
    (result,) = read_json("run_results.json")
    assert (result["file_path"], result["result"]) == (file, "pass")
    assert result["program_results"]["program_index_0"]["loop_1"]["total_duration_ns"] > 0
    assert ElementTree.parse("ttrt_report.xml").getroot().get("failures") == "0"


def test_bf16_results_are_saved_as_float32(ttrt):
    Path("half.mlir").write_text(binary_op("maximum", type="tensor<4x33xbf16>"))
    ttrt("run half.mlir --init ones --outputs out.npz --non-zero --identity")
    np.testing.assert_array_equal(np.load("out.npz")["arr_0"], np.ones((4, 33), "f4"), strict=True)
    assert "all zero" in ttrt("run half.mlir --init zeros --non-zero", 1)
    assert "differs from argument 0" in ttrt("run sub.ttnn --identity", 1)


def test_generated_inputs_follow_the_seed(ttrt):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        ttrt(f"run sub.ttnn --seed {seed} --outputs {name}.npz")
    a, b, c = (np.load(f"{name}.npz")["arr_0"] for name in "abc")
    assert (a == b).all()
    assert (a != c).any()


def test_a_reference_passes_or_exits_with_42(ttrt):
    assert "reference" in ttrt("run sub.mlir --enable-golden --pcc 0.999 --save-artifacts")
    figures = read_json("ttrt-artifacts/sub.mlir/run/program_0/golden_results.json")
    assert figures["result_0"]["actual_pcc"] == pytest.approx(1)
    text = ttrt("run sub.ttnn --reference add.mlir --reproducer bad --dump-intermediates all", 42)
    assert "add.mlir:3" in text
    assert read_json("run_results.json")[0]["result"] == "test_error"
    assert "ttir.add" in Path("bad/reproducer.mlir").read_text()
    assert list(Path("all").iterdir())
    ttrt("run bad/reproducer.mlir --inputs bad/inputs.npz --enable-golden")


def test_upstreams_criteria_add_to_the_comparison(ttrt):
    Path("layer.mlir").write_text(dense_layer(dtype="bf16"))
    ttrt("run layer.mlir --enable-golden")
    assert "correlation" in ttrt("run layer.mlir --enable-golden --pcc 1", 42)
    strict = "--rtol-allclose 0 --atol-allclose 0"
    assert "elements differ" in ttrt(f"run layer.mlir --enable-golden {strict}", 42)


def test_all_functions_run_unless_one_is_chosen(ttrt):
    Path("two.mlir").write_text(binary_op("add", "plus") + binary_op("subtract", "minus"))
    ttrt("run two.mlir --inputs in.npz --outputs out.npz --enable-golden")
    assert np.load("out.npz").files == ["plus_0", "minus_0"]
    for choice in ("--program-index 1", "--function minus"):
        ttrt(f"run two.mlir --inputs in.npz --outputs out.npz {choice}")
        np.testing.assert_array_equal(np.load("out.npz")["arr_0"], A - B)


def test_a_dry_run_needs_no_memory_for_its_tensors(ttrt):
    Path("big.mlir").write_text(binary_op("add", type="tensor<32768x32768xf32>"))
    assert "no values" in ttrt("run big.mlir --dry-run --system p150")


def test_a_folder_goes_on_after_a_bad_binary(ttrt):
    Path("bad.ttnn").write_bytes(Path("sub.ttnn").read_bytes()[:-70])
    assert "bad.ttnn: error: the binary is damaged" in ttrt("run .", 1)
    assert [each["result"] for each in read_json("run_results.json")] == ["error", "pass"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.ttnn", "absent.ttnn: error: cannot read the file"),
        ("run in.npz", "not a .ttnn binary"),
        ("run sub.ttnn --inputs sub.mlir", "sub.mlir: error: not a valid .npz"),
        ("run sub.ttnn --system p150", "arch is wormhole_b0 in the binary and blackhole"),
        ("run sub.ttnn --system n301", "neither a file nor a preset"),
        ("run sub.ttnn --program-index 3", "no program '3', only 0 (main)"),
        ("run sub.ttnn --enable-golden", "give its TTIR as --reference"),
        ("run sub.ttnn --options system=n300", "already compiled"),
        ("run sub.mlir --options sytem=n300", "did you mean 'system'"),
        ("run sub.ttnn --dry-run --outputs out.npz", "--outputs needs values"),
        ("run sub.mlir --enable-golden --tolerance nan", "Invalid value for '--tolerance'"),
        ("run sub.ttnn --tolerance 0", "needs --reference"),
        ("run sub.ttnn --outputs absent/out.npz", "cannot write the file"),
        ("run sub.ttnn --outputs absent/", "cannot write the file"),
        ("run sub.ttnn --outputs out.safetensors", "writes an .npz"),
        ("run sub.ttnn --golden-diff-topk 3", "needs --reference"),
        ("perf sub.ttnn --enable-golden", "use ttrt run"),
        ("check sub.ttnn --system-desc p100", "arch is wormhole_b0"),
        ("read sub.ttnn --section none", "is not one of"),
    ],
)
def test_bad_input_gets_one_message(ttrt, line, message):
    assert message in ttrt(line, 1)
    assert not Path("out.npz").exists()


def test_query_saves_what_the_compiler_and_check_take(ttrt):
    printed = ttrt("query --system n300 --save-artifacts --system-desc")
    assert json.loads(printed) == read_json("ttrt-artifacts/system_desc.json")
    assert ttmlir_py.load_system("ttrt-artifacts/system_desc.ttsys") == preset("n300")
    assert "on n300" in ttrt(
        "run sub.mlir --options system-desc-path=ttrt-artifacts/system_desc.ttsys"
    )
    assert "PASS" in ttrt("check sub.ttnn --system-desc ttrt-artifacts")
    assert read_json("check_results.json")[0]["system_desc"].endswith("system_desc.ttsys")


def test_check_names_the_one_of_several_systems_that_fails(ttrt):
    for name in ("n300", "p150"):
        ttmlir_py.save_system(preset(name), f"{name}.ttsys")
    assert "on p150.ttsys, the program does not fit" in ttrt("check sub.ttnn --system-desc .", 1)
    assert [each["result"] for each in read_json("check_results.json")] == ["pass", "error"]


def test_a_suffix_may_be_in_capitals(ttrt):
    Path("sub.mlir").rename("SUB.MLIR")
    assert "PASS" in ttrt("run SUB.MLIR --enable-golden")


def test_query_shows_the_topology(ttrt):
    assert "  5     through chip 1   1 (2), 4 (2)\n" in ttrt("query --system t3k")


def test_cleaning_spares_the_users_files(ttrt):
    ttrt("query --save-artifacts --artifact-dir . --quiet")
    ttrt("query --clean-artifacts --artifact-dir . --log-file log")
    assert not Path("system_desc.ttsys").exists()
    assert Path("sub.ttnn").exists()
    assert "8x8" in Path("log").read_text()


def test_files_of_one_name_keep_their_artifacts_apart_until_cleaned(ttrt):
    for name in ("add", "sub"):
        Path("all", name).mkdir(parents=True)
        ttmlir_py.compile(f"{name}.mlir").save(f"all/{name}/out.ttnn")
    ttrt("run all --inputs in.npz --reference add.mlir --save-artifacts --reproducer bad", 42)
    for name, expected in {"add": A + B, "sub": A - B}.items():
        saved = np.load(f"ttrt-artifacts/{name}/out.ttnn/run/program_0/device_outputs.npz")
        np.testing.assert_array_equal(saved["arr_0"], expected)
    assert Path("bad/sub/out.ttnn/reproducer.mlir").exists()
    ttrt("perf all --memory --benchmark --trace-region-size 0")
    Path("ttrt-artifacts/add/out.ttnn/notes").touch()
    ttrt("query --clean-artifacts")
    left = sorted(path.name for path in Path("ttrt-artifacts").rglob("*"))
    assert left == ["add", "notes", "out.ttnn"]


def test_the_command_that_reproduces_a_miss_has_its_flags(ttrt):
    Path("layer.mlir").write_text(dense_layer(dtype="f32"))
    flags = "--options 'system=p150 compute-cfg-math-fidelity=lofi' --tolerance 0.005"
    ttrt(f"run layer.mlir --enable-golden {flags} --reproducer 'a b' --log-file log", 42)
    [command] = re.findall("reproduce  ttrt (.*)", Path("log").read_text())
    assert "first op to go wrong" in ttrt(command, 42)


def test_a_file_that_runs_out_of_memory_is_recorded(ttrt, monkeypatch):
    monkeypatch.setattr("ttmlir_py.runtime.inputs.inputs_for", lambda *_: bytearray(1 << 60))
    assert "sub.ttnn: error: out of memory" in ttrt("run sub.ttnn", 1)
    assert read_json("run_results.json")[0]["result"] == "error"


def test_a_name_that_is_not_text_is_escaped(ttrt):
    name = os.fsdecode(b"\xff.ttnn")
    Path("sub.ttnn").rename(name)
    assert "PASS: \\udcff.ttnn" in ttrt(f"run {name}")


def test_a_replaced_file_keeps_its_permissions(ttrt):
    Path("out.npz").touch(0o600)
    ttrt("run sub.ttnn --outputs out.npz")
    assert Path("out.npz").stat().st_mode & 0o777 == 0o600


def test_a_report_can_be_piped(ttrt):
    assert ttrt("report sub.ttnn -o -").rstrip().endswith("</html>")


def test_reading_a_folder_skips_descriptors_that_lack_the_section(ttrt):
    ttrt("query --save-artifacts")
    assert json.loads(ttrt("read . --section op_stats"))["main"]["subtract"] == 1


def test_read_gives_each_section(ttrt):
    assert '"ttnn.subtract"' in ttrt("read sub.ttnn --section mlir")
    everything = json.loads(ttrt("read sub.ttnn"))
    assert read_json("read_sections.json") == [[everything]]
    assert everything["op_stats"]["main"]["subtract"] == 1
    assert [port["shape"] for port in everything["inputs"][0]["main"]] == [[4, 33]] * 2
    assert everything["system_desc"]["chip_descs"][0]["grid_size"] == {"y": 8, "x": 8}


@pytest.mark.parametrize("name", ["mlp_small", "resnet_small"])
def test_upstreams_binaries_run(ttrt, shared, name):
    case = shared / "cases/goldens" / name
    ttrt(f"run {case}/upstream_O0.ttnn --inputs {case}/inputs.npz --outputs out.npz")
    actual, expected = (np.load(file)["arr_0"] for file in ("out.npz", case / "expected.npz"))
    assert np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)


def test_a_small_binary_runs_without_the_heavy_libraries():
    code = (
        "import sys; from ttmlir_py.cli.launch import run;"
        "status = run('ttrt', 'ttmlir_py.cli.ttrt', ['run', 'sub.ttnn']);"
        "print(status, {'xdsl', 'numba', 'rich', 'scipy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("0 set()\n")


def test_the_mock_never_passes_a_comparison(vendor_kind):
    if vendor_kind != "mock":
        pytest.skip("needs the mock")
    code = "from ttmlir_py.cli.launch import ttrt; ttrt()"
    command = [sys.executable, "-c", code, "run", "sub.mlir", "--backend=ttnn", "--enable-golden"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1
    assert "the values mean nothing" in process.stderr
    assert "PASS" not in process.stdout
