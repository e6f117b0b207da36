import json

import pytest

from selfreid.cli import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs commands in an empty folder: `cli(...)` for the output, `.json(...)`, `.error(...)`."""
    monkeypatch.chdir(tmp_path)

    class Commands:
        def __call__(self, *words):
            status = main([str(word) for word in words])
            out, err = capsys.readouterr()
            assert status == 0, err
            return out

        def json(self, *words):
            return json.loads(self(*words, "--json"))

        def error(self, *words):
            try:
                status = main([str(word) for word in words])
            except SystemExit as stop:
                status = stop.code
            out, err = capsys.readouterr()
            assert status != 0
            assert (out, err.count("\n")) == ("", 1)
            return err

    return Commands()
