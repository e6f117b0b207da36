"""Runs each page's snippets in order, in a folder of synthetic files with the names they use."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

from selfreid import Model, synthetic
from selfreid.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Installing and building are run by .ci/run, and the pgvector example by its own test.
ELSEWHERE = re.compile(r"pip install|apt-get|\.ci/|scripts/|export |benchmarks|with_pgvector")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    for extra in ("av", "matplotlib"):
        pytest.importorskip(extra)
    folder = tmp_path_factory.mktemp("docs")

    def save(crop, name):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(crop).save(folder / name)
        return name

    crops, ids, cameras = synthetic.people(24)
    names = [("door", "hall")[camera] for camera in cameras]
    lines = ["path,id,camera"]
    for crop, person, camera, name in zip(crops, ids, cameras, names, strict=True):
        save(crop[:, ::2], f"VIPeR/cam_{'ab'[camera]}/{person:03}_0.bmp")
        lines += [
            f"{save(crop[i:], f'all/{person}_{name}_{i}.png')},{person},{name}" for i in (0, 4)
        ]
    for name in ("manifest.csv", "other-people.csv", "staff.csv"):
        (folder / name).write_text("\n".join(lines))
    for crop, name in zip(crops, ("probe.jpg", "people/a.jpg", "today/b.jpg"), strict=False):
        save(crop, name)
    Model(dim=32).fit(crops, ids, names, color="rgb").save(folder / "site.npz")
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


def run_line(line, monkeypatch):
    program, *arguments = shlex.split(line, comments=True)
    if program == "selfreid":
        assert main(arguments) == 0, line
    else:
        assert program == "python", f"no test runs this: {line}"
        monkeypatch.setattr(sys, "argv", arguments)
        monkeypatch.syspath_prepend(Path(arguments[0]).parent)
        runpy.run_path(arguments[0], run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here", symlinks=True))
    namespace = {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M):
        assert language in ("python", "sh", "text", "sql")
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.strip() and not ELSEWHERE.search(line):
                    run_line(line, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_scripts_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for name in re.findall(
        r"(?<![\w/])(?:benchmarks|examples|scripts|tests|\.ci)/[\w/.-]*\w", text
    ):
        assert name.endswith("NAME.py") or (ROOT / name).exists(), name
