import shlex

import pytest

from ttmlir_py.cli.launch import run


@pytest.fixture
def ttrt(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        actual = run("ttrt", "ttmlir_py.cli.ttrt", shlex.split(line))
        output = capsys.readouterr()
        assert actual == status, output
        return output.out + output.err

    return invoke
