"""The pgvector example, against a real server. Each test has a schema of its own."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from selfreid import Gallery, Model, synthetic

if not os.environ.get("SELFREID_POSTGRES"):
    pytest.skip(
        "needs PostgreSQL with pgvector: set SELFREID_POSTGRES, or source .ci/postgres.sh",
        allow_module_level=True,
    )

import psycopg

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples" / "with_pgvector.py")
CROPS, IDS, CAMERAS = synthetic.people(60, images=2, seed=1)


@pytest.fixture(scope="module")
def model():
    return Model().fit(*synthetic.people(40), color="rgb", thresholds=False)


def test_the_top_ten_are_the_gallerys(database, model):
    rows = model.embed(CROPS, color="rgb", camera=CAMERAS)
    probes, entries = rows[CAMERAS == 0], rows[CAMERAS == 1]
    keys = [f"{person}'); --\t\\" for person in IDS[CAMERAS == 1]]
    entries[3], entries[8] = 0, entries[100]
    assert np.ptp(model.bias(entries)) > 0.01
    with psycopg.connect(database) as connection:
        ours, theirs = Gallery(model), EXAMPLE["PostgresGallery"](connection, model)
        for gallery in (ours, theirs):
            gallery.add(entries, keys)
            gallery.remove(keys[20])
        for probe, found, distances in zip(probes, *ours.search(probes), strict=True):
            their_keys, their_distances = zip(*theirs.search(probe), strict=True)
            assert list(their_keys) == found.tolist()
            np.testing.assert_allclose(their_distances, distances, atol=1e-5)
        assert theirs.search(0 * probes[0]) == []
        with pytest.raises(ValueError, match="another model"):
            EXAMPLE["PostgresGallery"](connection, Model())


def test_the_command_adds_searches_and_removes(database, model, tmp_path, capsys):
    def run(*words):
        EXAMPLE["main"]([database, str(tmp_path / "site.npz"), *map(str, words)])
        return [line.split("\t")[1] for line in capsys.readouterr().out.splitlines()]

    model.save(tmp_path / "site.npz")
    for name, row in [("ann", 0), ("bo", 4)]:
        Image.fromarray(CROPS[row]).save(tmp_path / f"{name}.png")
        run("add", name, 0, tmp_path / f"{name}.png")
    assert run("search", 0, tmp_path / "bo.png") == ["bo", "ann"]
    run("remove", "bo")
    assert run("search", 0, tmp_path / "bo.png") == ["ann"]
