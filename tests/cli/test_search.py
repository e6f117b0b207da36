import csv
import shutil

import pytest
from PIL import Image

import on_disk
from selfreid import Dataset, Gallery, Model
from selfreid.cli import main


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A model fitted by the command, and six other people: `probes`, `flat` and `people`."""
    root = tmp_path_factory.mktemp("site")
    manifest = on_disk.people(root / "train", 60, images=2)
    assert main(["fit", str(manifest), "-o", str(root / "site.npz")]) == 0
    on_disk.people(root / "people", 6, images=2, seed=1)
    for folder in ("probes", "flat"):
        (root / folder).mkdir()
    for person in range(6):
        shutil.copy(root / f"people/p{person}/c0_0.bmp", root / f"probes/p{person}.bmp")
        shutil.copy(root / f"people/p{person}/c1_0.bmp", root / f"flat/p{person}.bmp")
    return root


@pytest.fixture
def search(site):
    def words(gallery, *more):
        model = ["--model", site / "site.npz", "--camera", "c0", "--gallery-camera", "c1"]
        return ["search", site / "probes", "--gallery", gallery, *model, *more]

    return words


def test_fit_saves_what_the_library_learns(cli, tmp_path):
    manifest = on_disk.people(tmp_path / "few", 8)
    result = cli.json("fit", manifest, "-o", "lf.npz", "--preset", "lf")
    data = Dataset.open(manifest)
    model = Model.preset("lf").fit(data.paths, data.ids, data.cameras)
    assert (result["images"], result["people"]) == (16, 8)
    assert Model.load("lf.npz").fingerprint == model.fingerprint


def test_a_flat_folder_is_keyed_by_name_and_ranked_as_the_library_does(cli, site, search):
    results = cli.json(*search(site / "flat", "-k", 3))["results"]
    model, files = Model.load(site / "site.npz"), sorted((site / "flat").iterdir())
    probes = model.embed([result["probe"] for result in results], camera="c0")
    distances = model.distances(probes, model.embed(files, camera="c1"))
    assert len(results) == 6
    for result, row in zip(results, distances, strict=True):
        nearest = row.argsort()[:3]
        assert result["matches"] == [{"key": files[j].name, "distance": row[j]} for j in nearest]


def test_a_saved_gallery_gives_the_same_table(cli, site, search):
    table = cli(*search(site / "people", "--save-gallery", "people.npz"))
    assert table.split()[:7] == [
        "probe",
        "rank",
        "key",
        "distance",
        str(site / "probes/p0.bmp"),
        "1",
        "p0",
    ]
    assert cli(*search("people.npz")) == table
    assert len(Gallery.load("people.npz", Model.load(site / "site.npz"))) == 6
    assert "no pixels" in cli.error(*search("people.npz", "--picture", "a.png"))
    assert "another model" in cli.error("search", site / "probes", "--gallery", "people.npz")


def test_a_manifest_gives_the_gallerys_cameras(cli, site):
    words = ["search", site / "probes", "--model", site / "site.npz", "--gallery"]
    assert "give --camera (c0, c1)" in cli.error(*words, site / "people.csv")
    assert "give --gallery-camera" in cli.error(*words, site / "flat", "--camera", "c0")
    for more in ([site / "people.csv", "--camera", "c0"], [site / "people", "--any-camera"]):
        results = cli.json(*words, *more)["results"]
        assert [result["matches"][0]["key"] for result in results] == [f"p{i}" for i in range(6)]


def test_a_limit_names_the_probe_or_nobody(cli, site, search, tmp_path):
    shutil.copytree(site / "people", tmp_path / "known", ignore=shutil.ignore_patterns("p5"))
    results = cli.json(*search("known", "--false-accept", 0.1))["results"]
    assert [result["identified"] for result in results] == ["p0", "p1", "p2", "p3", "p4", None]
    assert "yes" not in cli(*search("known", "--max-distance", -5)).split()


def test_names_stay_text_in_a_spreadsheet(cli, site, tmp_path):
    (tmp_path / "flat").mkdir()
    shutil.copy(site / "flat/p0.bmp", tmp_path / "flat/=SUM(1,2).bmp")
    shutil.copy(site / "flat/p0.bmp", tmp_path / "@probe.bmp")
    text = cli("search", "@probe.bmp", "--gallery", "flat", "--csv")
    [row] = csv.DictReader(text.splitlines())
    assert (row["probe"], row["key"]) == ("'@probe.bmp", "'=SUM(1,2).bmp")
    assert abs(float(row["distance"])) < 1e-5


def test_the_picture_shows_each_keys_nearest_image(cli, site, search):
    cli(*search(site / "people", "-k", 1, "--picture", "matches.png"))
    with Image.open("matches.png") as picture, Image.open(site / "probes/p0.bmp") as probe:
        # The probe is itself one of its person's four images, so it is drawn twice.
        for left in (11, 89):
            assert picture.crop((left, 11, left + 64, 139)).tobytes() == probe.tobytes()


def test_no_output_replaces_an_input(cli, site, search):
    words = search(site / "flat", "--save-gallery", site / "site.npz")
    assert "one of the inputs" in cli.error(*words)
