"""`--network` and ready-made vectors, on a synthetic site with a faulty tracker."""

import filmed
import networks
import numpy as np
import pytest

import selfreid
from selfreid import Model, synthetic
from selfreid.io.images.overlap import iou
from selfreid.io.recordings import mot
from selfreid.io.recordings.frames import Folder
from selfreid.io.recordings.vectors import Vectors

(CAMERA,) = synthetic.site(6, cameras=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Frames, tracks, and a noisy vector of the true person for each box."""
    folder, rng = tmp_path_factory.mktemp("vectors"), np.random.default_rng(0)
    filmed.write_frames(folder / "frames", CAMERA.frames())
    np.savetxt(folder / "c.txt", CAMERA.tracks, "%d", ",")
    edges = [np.hstack([r[:, 2:4], r[:, 2:4] + r[:, 4:6]]) for r in (CAMERA.tracks, CAMERA.truth)]
    overlap = iou(edges[0][:, None], edges[1]) * (CAMERA.tracks[:, :1] == CAMERA.truth[:, 0])
    person = CAMERA.truth[overlap.argmax(axis=1), 1] * (overlap.max(axis=1) > 0.5)
    vectors = rng.normal(size=(7, 128))[person] + rng.normal(0, 0.4, (len(person), 128))
    np.save(folder / "c.npy", vectors.astype(np.float16))
    return folder


def camera(folder, footage="frames"):
    return "--camera", "c", folder / footage, folder / "c.txt", "--fps", synthetic.sites.FPS


def idf1(result="out/c.txt"):
    return selfreid.score_tracks({"c": (result, CAMERA.truth)}).idf1


def test_link_and_calibrate_run_a_network_on_few_crops(cli, folder, tmp_path, monkeypatch):
    path, counts = networks.write(tmp_path / "n.onnx"), networks.count_runs(monkeypatch)
    cli("link", *camera(folder), "--network", path, "-o", "out", "--site", "site.db")
    assert idf1() > idf1(CAMERA.tracks) and 0 < sum(counts) < len(CAMERA.tracks) / 3
    cli("calibrate", *camera(folder), "--network", path, "-o", "m.npz")
    moved, words = path.rename("moved.onnx"), ("link", *camera(folder), "--model", "m.npz")
    assert "--network" in cli.error(*words, "-o", "again")
    assert "--pixels is for a new" in cli.error(*words, "-o", "again", "--pixels", "openvino")
    cli(*words, "-o", "again", "--network", moved)
    assert idf1("again/c.txt") > idf1(CAMERA.tracks)
    assert "one of the inputs" in cli.error(
        "calibrate", *camera(folder), "--network", moved, "-o", moved
    )


def test_fit_and_search_take_a_network(cli, tmp_path):
    path, (crops, _, _) = networks.write(tmp_path / "n.onnx"), synthetic.people(6)
    for person in range(6):
        filmed.write_frames(tmp_path / "people" / str(person), crops[2 * person :][:2])
    cli("fit", "people", "--network", path, "-o", "m.npz")
    assert Model.load("m.npz").describe(crops[0], color="rgb").shape[1] == 12777 + networks.WIDTH
    for model in ("--model", "m.npz"), ("--network", path):
        found = cli.json("search", "people/3/000001.bmp", "--gallery", "people", *model)
        assert found["results"][0]["matches"][0]["key"] == "3"


@pytest.mark.parametrize("filmed", [True, False])
def test_ready_made_vectors_link_and_calibrate(cli, folder, filmed):
    words = (
        (*camera(folder), "--vectors", "c", folder / "c.npy") if filmed else camera(folder, "c.npy")
    )
    cli("link", *words, "-o", "out", "--site", "site.db")
    assert idf1() > max(idf1(CAMERA.tracks), 0.85)
    cli("calibrate", *words, "-o", "m.npz")
    cli("link", *words, "-o", "out", "--model", "m.npz")
    assert idf1() > max(idf1(CAMERA.tracks), 0.85)
    assert "no --vectors" in cli.error("link", *camera(folder), "-o", "out", "--model", "m.npz")


def test_vectors_may_be_missing_and_of_other_classes_too(cli, folder, tmp_path):
    vectors = np.load(folder / "c.npy")
    vectors[CAMERA.tracks[:, 0] % 3 == 1], vectors[CAMERA.tracks[:, 0] % 3 == 2] = 0, np.nan
    rows = [f"{','.join(map(str, row))},{kind}" for row in CAMERA.tracks for kind in (2, 0)]
    (tmp_path / "c.txt").write_text("\n".join(["frame,id,left,top,width,height,class", *rows]))
    np.save("c.npy", vectors)
    cli("link", *camera(tmp_path, "c.npy"), "--class", 0, "-o", "people")
    np.save("c.npy", np.stack([vectors[::-1], vectors], axis=1).reshape(len(rows), -1))
    cli("link", *camera(tmp_path, "c.npy"), "--class", 0, "-o", "out")
    assert idf1() == idf1("people/c.txt") > max(idf1(CAMERA.tracks), 0.8)


def test_a_folders_vectors_go_by_frame_and_an_empty_camera_has_none(cli, folder, tmp_path):
    (tmp_path / "labels").mkdir()
    for frame, track, *box in CAMERA.tracks.tolist():
        left, top, width, height = np.subtract(box, [1, 1, 0, 0]) / (2 * synthetic.sites.SIZE)
        with open(f"labels/frames_{frame}.txt", "a") as file:
            print(0, left + width / 2, top + height / 2, width, height, track, file=file)
    tracks = mot.read("labels", footage=Folder(str(folder / "frames")))
    np.save("c.npy", CAMERA.tracks[:, :2])
    given = Vectors("c.npy", tracks, tracks.frames / 8, 30)(np.arange(len(tracks.ids)))
    assert np.array_equal(given, np.column_stack([tracks.frames + 1, tracks.ids]))
    (tmp_path / "d.txt").touch()
    np.save("d.npy", np.empty((0, 128)))
    cli("link", *camera(folder, "c.npy"), "--camera", "d", "d.npy", "d.txt", "-o", "out")
    assert idf1() > 0.85


def test_bad_vectors_are_named(cli, folder, tmp_path):
    vectors, link = np.load(folder / "c.npy"), ("link", "-o", "out")
    for bad, message in [
        (vectors[1:], f"has {len(vectors) - 1} vectors"),
        (vectors[:, 0], "shape (boxes, width)"),
        (0 * vectors, "only zeros"),
        (np.array([{}]), "not an array as np.save"),
        (np.random.default_rng(0).permutation(vectors), "in the order of the rows"),
    ]:
        np.save("bad.npy", bad)
        assert message in cli.error(*link, *camera(folder, tmp_path / "bad.npy"))
    only = *link, *camera(folder, "c.npy")
    assert "footage" in cli.error(*only, "--picture", "p.png")
    assert "not both" in cli.error(*only, "--network", "n.onnx")
    assert "all cameras or none" in cli.error(*only, "--camera", "d", folder / "frames", "d.txt")
    assert "not one of those given" in cli.error(*only, "--vectors", "d", "bad.npy")
    Model().fit(*synthetic.people(4), color="rgb").save("plain.npz")
    assert "not made from ready-made" in cli.error(*only, "--model", "plain.npz")
    Model(vectors=9).save("narrow.npz")
    assert "128 wide, not 9" in cli.error(*only, "--model", "narrow.npz")
    assert not (tmp_path / "out").exists()
