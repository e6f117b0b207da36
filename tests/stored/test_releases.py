"""Every release opens the files of every earlier one, and computes from them what that one did."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from stored import make

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/*/expected.npz"))


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_each_format_is_here(release):
    assert sum(folder.parent.name == release for folder in FOLDERS) == 4


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_stored_files_compute_what_they_did(folder):
    with np.load(folder / "expected.npz") as file:
        expected = dict(file)
    found = make.results(*make.load(folder), expected.pop("probes"))
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if values.dtype.kind == "f":  # CPUs round a few of a descriptor's codes differently
            tolerance = 1e-2 if name == "embeddings" else 2e-3
            assert np.abs(found[name] - values).max() < tolerance * np.abs(values).max(), name
        elif name == "persons":  # linking may improve, but the people must still be found
            right = values[: make.KNOWN] == expected["known"]
            assert np.array_equal(found[name][: make.KNOWN][right], expected["known"][right])
        else:
            assert np.array_equal(found[name], values), name


@pytest.mark.parametrize("name", ["site-1"])
def test_stored_sites_answer_as_they_did(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / name, tmp_path / name)
    found = make.site_results(folder / "site.db", np.load(folder / "probes.npy"))
    assert found == json.loads((folder / "expected.json").read_text())
    assert found["found"] == found["again"] == found["resolved"][: make.KNOWN]
