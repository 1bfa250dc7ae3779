"""The footprint rules against the vendor's records, and the command that scores them."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tools.check_footprints import main


def check(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_rules_meet_the_recorded_footprints(shared):
    outcome = check(*sorted((shared / "vendor" / "footprints").glob("*.jsonl")), "--misses")
    assert outcome.exit_code == 0, outcome.output


def test_rules_meet_the_rare_forms_that_variations_found():
    """tools/record_footprints.py recorded these on the vendor's mocks."""
    outcome = check(Path(__file__).parents[1] / "fixtures/footprints.jsonl", "--misses")
    assert outcome.exit_code == 0 and "100.0% are exact" in outcome.output


def tilize_record(**result):
    """Two tiles in and two out: 8,192 B."""
    tensor = {"shape": [64, 64], "dtype": "bf16", "layout": "row_major", "memory": "dram"}
    call = {"id": "0", "op": "tilize", "system": "n150", "l1_small_size": 0, "kwargs": {}}
    return {**call, "inputs": [tensor], "result": result}


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        (tilize_record(ok=True, cb_peak_bytes=8192), None),
        (tilize_record(ok=True, cb_peak_bytes=8193), "below the record"),
        (tilize_record(ok=True, cb_peak_bytes=8000), "0.0% are exact"),
        (tilize_record(ok=True, cb_peak_bytes=4096), "0.0% are within 10%"),
        (tilize_record(ok=False, error="overflow"), "said to fit had failed"),
        ({**tilize_record(ok=True, cb_peak_bytes=1), "op": "unheard_of"}, "0.0% are exact"),
        ({"op": "tilize"}, "records.jsonl:1: not a record"),
    ],
)
def test_each_kind_of_miss_fails_the_check(tmp_path, record, complaint):
    path = tmp_path / "records.jsonl"
    path.write_text(json.dumps(record))
    outcome = check(path)
    assert outcome.exit_code == (complaint is not None)
    assert complaint is None or complaint in outcome.stderr
