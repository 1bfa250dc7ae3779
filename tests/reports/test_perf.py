import csv
import json
import re
from pathlib import Path

import pytest

from tests.api.programs import dense_layer
from tests.cases import golden_path
from tests.reports.programs import HOSTILE, TILE_BYTES, chain, leaking, with_host_op
from ttmlir_py import Program


def csv_rows(name):
    with open(f"ttrt-artifacts/{name}/perf/ops_perf_results.csv", newline="") as stream:
        return list(csv.DictReader(stream))


def test_perf_prints_a_row_for_each_op_and_writes_the_csv(ttrt):
    Path("layer.mlir").write_text(dense_layer(rows=64))
    text = ttrt("perf layer.mlir --system p150")
    (line,) = (line for line in text.splitlines() if " matmul " in line)
    assert "layer.mlir:3:" in line and "64x64xf32" in line
    for part in ("on p150", "est. time", "estimated", "  once "):
        assert part in text
    assert "to_device" not in text and "to_device" in ttrt("perf layer.mlir --show-once")

    rows = csv_rows("layer.mlir")
    (matmul,) = (row for row in rows if row["OP CODE"] == "ttnn.matmul")
    expected = {
        "MATH FIDELITY": "HiFi4",
        "DURATION SOURCE": "estimate",
        "CONST_EVAL_OP": "false",
        **{
            f"INPUT_1_{axis}": size
            for axis, size in zip("WZYX", ["1", "1", "64", "64"], strict=True)
        },
        "INPUT_1_MEMORY": "DEV_0_DRAM_INTERLEAVED",
        "OUTPUT_0_DATATYPE": "FLOAT32",
    }
    assert expected.items() <= matmul.items()
    total = sum(
        int(r["DEVICE KERNEL DURATION [ns]"]) for r in rows if r["CONST_EVAL_OP"] == "false"
    )
    (result,) = json.loads(Path("perf_results.json").read_text())
    assert result["program_results"]["program_index_0"] == {
        "estimated_duration_ns": pytest.approx(total, abs=len(rows))
    }
    ttrt("perf layer.mlir --filter const_eval,input_layout_conversion")
    assert [row["OP CODE"] for row in csv_rows("layer.mlir")] == ["ttnn.matmul"]


def test_a_host_op_stands_out(ttrt):
    Program(with_host_op()).save("host.ttnn")
    text = ttrt("perf host.ttnn")
    assert ["relu" in line for line in text.splitlines() if "HOST" in line] == [True]


def test_names_stay_text_in_the_terminal_and_in_a_spreadsheet(ttrt):
    Program(chain(2, HOSTILE)).save("odd.ttnn")
    assert "\x1b" not in ttrt("perf odd.ttnn")
    first, _ = csv_rows("odd.ttnn")
    assert first["LOC"].startswith('loc("=1+1</script>')
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in first.values())


def test_memory_lists_every_block_after_each_op(ttrt):
    Program(chain(4)).save("chain.ttnn")
    ttrt("run chain.ttnn --memory --check-memory-leak --trace-region-size 4096")
    path = Path("ttrt-artifacts/chain.ttnn/run/program_0/memory_results.json")
    entries = json.loads(path.read_text())
    used = [entry["l1"]["total_bytes_allocated_per_bank"] for entry in entries.values()]
    assert used == [count * TILE_BYTES for count in (1, 2, 2, 1)]
    assert (entries["0"]["dram"]["num_banks"], entries["0"]["loc"]) == (12, 'loc("main.mlir:1:1")')
    for view in (entry[name] for entry in entries.values() for name in ("dram", "l1", "l1_small")):
        sizes = [int(block["size"]) for block in view["block_table"]]
        assert sum(sizes) == view["total_bytes_per_bank"]


def test_perf_times_each_op_on_the_vendor_device(ttrt, vendor):
    vendor.close()
    Path("layer.mlir").write_text(dense_layer())
    text = ttrt("perf layer.mlir --backend ttnn")
    (line,) = (line for line in text.splitlines() if " matmul " in line)
    assert line.endswith((" us", " ms", " s")) and "measured times mean nothing" in text
    assert {row["DURATION SOURCE"] for row in csv_rows("layer.mlir")} == {"estimate"}


def test_a_mesh_and_its_exchanges_are_named(ttrt, shared):
    model = golden_path(shared, "llama_small")
    text = ttrt(f"run {model} --dry-run --options 'system=n300 parallelism=tensor'")
    assert "on n300 as a 1x2 mesh" in text and re.search(r"exchanges .*\d+ all_reduce", text)


def test_a_leak_names_its_op(ttrt):
    Program(leaking()).save("leak.ttnn")
    ttrt("run leak.ttnn")
    assert "main.mlir:1:1: error: --check-memory-leak" in ttrt(
        "run leak.ttnn --check-memory-leak", 1
    )
