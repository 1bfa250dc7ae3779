"""The commands and programs in the docs run as they are written, and their links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = ("ttmlir-opt", "ttmlir-translate", "ttrt")
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}


def text_of(page):
    return page.read_text(encoding="utf-8")


def run(arguments, folder):
    done = subprocess.run(arguments, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_walkthrough(name, tmp_path):
    """Every block in order, in one folder. Installing and testing are what CI itself does."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(
        r"^```(sh|python)\n(.*?)^```", text_of(ROOT / name), re.DOTALL | re.MULTILINE
    )
    assert blocks
    for language, code in blocks:
        if language == "python":
            run([sys.executable, "-c", code], tmp_path)
            continue
        for line in re.split(r"\n| && ", code):
            if line.startswith(COMMANDS):
                run(shlex.split(line, comments=True), tmp_path)


def test_flags_in_the_docs_exist(tmp_path):
    used = {}
    for page in PAGES:
        for command, rest in re.findall(r"^ *((?:ttmlir-\w+|ttrt \w+)) (.*)", text_of(page), re.M):
            used.setdefault(command, set()).update(
                re.findall(r"(?<!\S)--[\w-]+", rest.split("|")[0])
            )
    for command, flags in used.items():
        offered = set(re.findall(r"--[\w-]+", run([*command.split(), "--help"], tmp_path)))
        assert flags <= offered, f"{command} has no {flags - offered}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"`[^`]*`", "", text_of(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []
