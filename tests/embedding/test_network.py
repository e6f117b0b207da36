import copy
import os
import pickle
import sys

import networks
import numpy as np
import pytest

import selfreid
from selfreid import Model, synthetic
from selfreid.embedding import pixels
from selfreid.embedding.combined import coded
from selfreid.io.storage import InMemory

CROPS, IDS, CAMERAS = synthetic.people(20)


@pytest.fixture
def path(tmp_path):
    return networks.write(tmp_path / "tiny.onnx")


def block(model, crops=CROPS[:5]):
    return model.describe(crops, color="rgb")[:, -networks.WIDTH :]


def test_the_network_is_one_more_block(path):
    both, plain = (Model(**given).describe(CROPS, color="rgb") for given in ({"network": path}, {}))
    assert np.array_equal(both[:, : -networks.WIDTH], plain)
    assert len(np.unique(both[:, -networks.WIDTH :], axis=0)) == len(CROPS)


@pytest.mark.parametrize(
    ("written", "preset"),
    [
        ({"batch": 1}, None),
        ({"batch": 4}, None),
        ({"planar": False}, None),
        ({"kind": "FLOAT16"}, None),
        ({"raw": True}, "fast-reid"),
        ({"raw": True, "kind": "UINT8", "planar": False}, "fast-reid"),
    ],
)
def test_every_export_of_a_network_gives_its_vectors(path, tmp_path, written, preset):
    other = Model(network=networks.write(tmp_path / "other.onnx", **written), pixels=preset)
    assert np.abs(block(other) - block(Model(network=path))).max() < 0.007  # one code


def test_openvinos_pixels_are_fast_reids_reversed(tmp_path):
    path = networks.write(tmp_path / "raw.onnx", raw=True, size=(48, 24))
    rgb, bgr = (Model(network=path, pixels=name) for name in ("fast-reid", "openvino"))
    assert np.array_equal(block(bgr), block(rgb, CROPS[:5, ..., ::-1]))
    assert rgb.fingerprint != bgr.fingerprint != Model().fingerprint


def test_torchreids_pixels_are_standardised():
    grey = np.full((1, 3, 1, 1), 255, np.uint8)
    assert np.allclose(
        pixels.PRESETS["torchreid"](grey)[0], (1 - networks.MEAN) / networks.DEVIATION
    )


@pytest.mark.parametrize(
    ("written", "preset", "advice"),
    [
        ({"raw": True}, None, '"fast-reid" .RGB. or "openvino"'),
        ({"raw": True, "kind": "UINT8"}, "torchreid", "takes bytes"),
        ({}, "fast-reid", 'Set pixels to "torchreid"'),
        ({}, "openvino", 'Set pixels to "torchreid"'),
    ],
)
def test_pixels_of_the_wrong_scale_are_refused(tmp_path, written, preset, advice):
    with pytest.raises(ValueError, match=advice):
        Model(network=networks.write(tmp_path / "n.onnx", **written), pixels=preset)


def test_people_show_the_wrong_order_of_colours(tmp_path):
    path = networks.write(tmp_path / "raw.onnx", raw=True)
    crops, ids, _ = synthetic.people(60, cameras=1, images=2)
    crops[..., 2] = np.random.default_rng(0).integers(256, size=(len(crops), 1, 1))
    onnx = pytest.importorskip("onnx")
    graph = onnx.load(path)  # and now it is blind to its third channel, which here is noise
    (filters,) = (one for one in graph.graph.initializer if one.name == "filters")
    blind = onnx.numpy_helper.to_array(filters) * np.float32([1, 1, 0])[:, None, None]
    filters.CopyFrom(onnx.numpy_helper.from_array(blind, "filters"))
    onnx.save(graph, path)
    Model(network=path, pixels="fast-reid").fit(crops, ids, color="rgb", thresholds=False)
    wrong = Model(network=path, pixels="openvino")
    with pytest.raises(ValueError, match='Set pixels to "fast-reid"'):
        wrong.fit(crops, ids, color="rgb")
    with pytest.raises(ValueError, match='Set pixels to "fast-reid"'):
        selfreid.calibrate(crops, ids, "door", color="rgb", model=wrong)


def test_a_row_depends_on_neither_its_batch_nor_the_workers(path):
    model = Model(network=path).fit(CROPS, IDS, CAMERAS, color="rgb", thresholds=False)
    whole = model.embed(CROPS, color="rgb", camera=0)
    assert np.array_equal(model.embed(CROPS, color="rgb", camera=0, workers=3), whole)
    frame, boxes = np.hstack(CROPS[:2]), [[64, 0, 128, 128], [5, 5, 5, 5]]
    some = model.embed(frame, boxes, color="rgb", camera=0)
    assert np.array_equal(some[0], whole[1]) and not some[1].any()
    assert model.embed([], camera=0).shape == (0, model.dim)
    for other in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert np.array_equal(other.embed(CROPS, color="rgb", camera=0), whole)
    assert model.adapt(CROPS, color="rgb", camera="new").cameras == ("0", "1", "new")


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_network_starts_no_threads(path, tmp_path):
    Model(network=path)  # the library may start one as it is imported
    before = len(os.listdir("/proc/self/task"))
    model = Model(network=networks.write(tmp_path / "other.onnx", seed=1))
    block(model)
    assert len(os.listdir("/proc/self/task")) <= before


def test_a_stored_model_knows_its_network_by_hash(path, tmp_path):
    Model(network=path).save(stored := tmp_path / "model.npz")
    expected = block(Model.load(stored))
    (tmp_path / "box").mkdir()
    moved = path.rename(tmp_path / "box" / path.name)
    with pytest.raises(ValueError, match=r"needs the network tiny.onnx.*is missing.*network="):
        Model.load(stored)
    Model.load(InMemory("site.db", stored.read_bytes()))  # which describes no crop yet
    networks.write(path, seed=1)
    for given in None, path:
        with pytest.raises(ValueError, match=r"tiny\.onnx is another network"):
            Model.load(stored, network=given)
    assert np.array_equal(block(Model.load(stored, network=moved)), expected)
    beside = stored.rename(moved.with_name("model.npz"))
    assert np.array_equal(block(Model.load(beside)), expected)
    Model().save(stored)
    with pytest.raises(ValueError, match="made without a network"):
        Model.load(stored, network=moved)


def test_bad_keywords_and_files_are_named(path, tmp_path, monkeypatch):
    (text := tmp_path / "text.onnx").write_text("not a network")
    huge = networks.write(tmp_path / "huge.onnx", size=(2048, 16))
    for given, message in [
        ({"network": tmp_path / "none.onnx"}, "is missing"),
        ({"network": tmp_path}, "not a file"),
        ({"network": text}, "not a network that ONNX Runtime opens"),
        ({"network": huge}, "at most 1,024 pixels"),
        ({"network": 3}, "ONNX file's path"),
        ({"network": path, "pixels": "caffe"}, "pixels must be one of"),
        ({"network": path, "descriptor": None}, "cannot be None"),
        ({"network": path, "vectors": 8}, "not both"),
        ({"pixels": "openvino"}, "no network is given"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            Model(**given)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"selfreid\[network\]"):
        Model(network=text)


def test_codes_keep_a_vectors_direction():
    rows = np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32)
    rows[2], rows[3, 0] = 0, np.nan
    codes = coded(rows)
    assert np.array_equal(coded(rows * 2**70), codes) and not codes[2:].any()
    assert np.corrcoef(codes[0], rows[0])[0, 1] > 0.98


def test_ready_made_vectors_tell_apart_what_histograms_cannot(tmp_path):
    rng = np.random.default_rng(0)
    ids, cameras = np.arange(160) // 2, np.arange(160) % 2
    crops = CROPS[rng.integers(len(CROPS), size=160)]
    vectors = rng.normal(size=(80, 16))[ids] + rng.normal(0, 0.1, (160, 16))
    model = Model(vectors=16).fit((crops[:100], vectors[:100]), ids[:100], color="rgb")
    model.save(tmp_path / "m.npz")
    rows = Model.load(tmp_path / "m.npz").embed((crops[100:], vectors[100:]), color="rgb")
    known = ids[100::2], ids[101::2], cameras[100::2], cameras[101::2]
    assert selfreid.score(model.distances(rows[::2], rows[1::2]), *known).rank(1) > 0.9
    for given, message in (crops, "takes a pair"), ((crops, vectors[1:]), r"must be \(160, 16\)"):
        with pytest.raises(ValueError, match=message):
            model.embed(given, color="rgb")
