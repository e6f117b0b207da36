import os
import subprocess
import sys

import pytest
from PIL import Image

import on_disk
import selfreid
from selfreid import _kernels
from selfreid.cli import COMMANDS, info, main


def test_info_gives_the_version_and_level(cli):
    assert f"CPU level: {_kernels.LEVEL} " in cli("info")
    assert cli.json("info")["version"] == selfreid.__version__


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_json(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--json" in capsys.readouterr().out


def test_the_list_of_commands_needs_no_numpy():
    code = "import sys; sys.modules['numpy'] = None; from selfreid.cli import main; main([])"
    assert "evaluate" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dance"], "invalid choice"),
        (["evaluate", "nowhere"], "nowhere: No such file"),
        (["evaluate", "a\nb\x1b[2J"], r"a\nb\x1b[2J: No such file"),
        (["evaluate", ".", "--trials", "0"], "--trials"),
        (["evaluate", ".", "--model", "a.npz", "--preset", "lf"], "leave out --preset"),
        (["demo", "--preset", "best"], "paper"),
        (["demo", "--picture", "a.txt"], "must end in .png"),
        (["demo", "--picture", "nowhere/a.png"], "there is no folder"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(cli, words, message):
    assert message in cli.error(*words)


def test_ctrl_c_is_quiet(monkeypatch, capsys):
    def interrupted(args):
        raise KeyboardInterrupt

    monkeypatch.setattr(info, "run", interrupted)
    assert main(["info"]) == 130
    assert capsys.readouterr() == ("", "")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "selfreid", "info"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_demo_learns_draws_and_says_that_it_is_synthetic(cli):
    result = cli.json("demo")
    assert result["synthetic"]
    assert result["after_fit"]["rank_1"] > max(0.7, result["before_fit"]["rank_1"])
    with Image.open(result["picture"]) as picture:
        assert min(picture.size) > 500
    with open(result["report"]) as page:
        assert "<h1>Synthetic site</h1>" in page.read()


def test_evaluate_prints_and_plots_what_the_library_measures(cli, tmp_path):
    manifest = on_disk.people(tmp_path / "site", 16)
    data, model = selfreid.Dataset.open(manifest), selfreid.Model.preset("lf", dim=4)
    expected = selfreid.evaluate(model, data, trials=2, seed=3)
    words = ["evaluate", manifest, "--preset", "lf", "--dim", 4, "--trials", 2, "--seed", 3]

    result = cli.json(*words)
    assert (result["cmc"], result["mean_ap"]) == (expected.cmc.tolist(), expected.mean_ap)
    assert result["rank_spread"]["1"] == expected.rank_spread(1)
    assert f"mean     {expected.rank(1):.1%}" in cli(*words, "--plot", "cmc.svg")
    assert "<svg" in (tmp_path / "cmc.svg").read_text()
    assert "one of the inputs" in cli.error("fit", manifest, "-o", manifest)
