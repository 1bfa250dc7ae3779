"""Varies recorded calls, and records the variations on the vendor's mock, for check_footprints.py.

\b
TT_METAL_MOCK_CLUSTER_DESC_PATH=wormhole_N150.yaml \\
    python tools/record_footprints.py --system n150 --count 1000 RECORDS.jsonl... > new.jsonl
"""

import json
import sys
from itertools import count, islice
from pathlib import Path
from random import Random

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tools.footprint_recording.capture import result_of
from tools.footprint_recording.variations import varied
from tools.isolation import Ended, isolated


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--system", required=True, help="The preset that the mock stands for.")
@click.option("--count", "wanted", default=200, help="How many calls.")
@click.option("--op", "ops", multiple=True, help="Vary only this op; may be repeated.")
@click.option("--seed", default=0)
def main(
    files: tuple[Path, ...], system: str, wanted: int, ops: tuple[str, ...], seed: int
) -> None:
    rows = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]
    rows = [row for row in rows if row["op"] in ops or not (ops or "recipe." in row["op"])]
    random = Random(seed)
    calls = list(
        islice(filter(None, (varied(random.choice(rows), random) for _ in count())), wanted)
    )
    for index, (call, result) in enumerate(zip(calls, isolated(result_of, calls), strict=True)):
        if isinstance(result, Ended):
            result = {"ok": False, "error": str(result)}
        click.echo(
            json.dumps({"id": f"{seed}-{index}", "system": system, **call, "result": result})
        )


if __name__ == "__main__":
    main()
