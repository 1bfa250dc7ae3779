import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.reports.programs import HOSTILE, chain
from ttmlir_py import Program

CHROMIUM = shutil.which("chromium")
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--allow-file-access-from-files", "--enable-logging=stderr", "--user-data-dir=profile"),
)


def drive():
    """What driver.html sees as it uses report.html, both in the current folder."""
    driver = Path(shutil.copy(Path(__file__).with_name("driver.html"), ".")).absolute()
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS, *as_root, "--dump-dom", driver.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert "CONSOLE" not in done.stderr, done.stderr
    return json.loads(html.unescape(re.search(r'<pre id="seen">(.*)</pre>', done.stdout)[1]))


def test_the_page_refers_to_nothing_outside_itself(ttrt):
    Program(chain(3)).save("a<b>.ttnn")
    ttrt("report a<b>.ttnn -o page.html")
    page = Path("page.html").read_text()
    assert "<h1>a&lt;b&gt;.ttnn</h1>" in page
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page)


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_ten_thousand_ops_in_a_browser(ttrt):
    Program(chain(10_000, HOSTILE)).save("long.ttnn")
    ttrt("report long.ttnn")
    seen = drive()
    assert (seen["title"], seen["location"], seen["images"]) == ("long.ttnn", HOSTILE, 0)
    assert 10 < seen["rowsInPage"] < 60
    assert (seen["noMatch"], seen["lastRow"]) == (0, ["9999", "exp"])
    assert seen["matches"].startswith("5,000 of 10,000 ops")
    assert seen["mostMoved"] == ["128 KiB", "128 KiB", ""]
    assert (seen["afterKey"], seen["afterClick"]) == ("ttnn.relu #2", "ttnn.exp #9999")
    assert [name for _, name, _ in seen["blocks"][:2]] == ["reserved", "circular buffers"]
    assert seen["blocks"][2:4] == [
        ["0x16d000", "256x256xbf16 exp #1", "2 KiB"],
        ["0x16d800", "256x256xbf16 result", "2 KiB"],
    ]
    assert seen["busyCores"] == 64
    assert seen["colours"] >= 6
