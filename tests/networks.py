"""Tiny ONNX networks: units tuned to random colours, averaged over bands of the picture."""

import numpy as np
import pytest

MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
WIDTH = 96


def write(path, *, batch="n", size=(32, 16), seed=0, raw=False, planar=True, kind="FLOAT"):
    """It wants torchreid's pixels, or RGB from 0 to 255 if `raw`."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    node, rng = onnx.helper.make_node, np.random.default_rng(seed)
    weights = {
        "mean": 255 * MEAN if raw else 0 * MEAN,
        "deviation": 255 * DEVIATION if raw else DEVIATION**0,
        "filters": rng.normal(0, 0.5, (WIDTH // 4, 3, 1, 1)),
        "biases": rng.normal(0, 1, WIDTH // 4),
        "ceiling": 3,
        "middle": np.tile(np.hanning(size[1]) ** 8, (WIDTH // 4, 1, size[0] // 4, 1)),
    }
    nodes = [
        node("Cast", ["images"], ["floats"], to=onnx.TensorProto.FLOAT),
        node("Transpose", ["floats"], ["planes"], perm=[0, 1, 2, 3] if planar else [0, 3, 1, 2]),
        node("Sub", ["planes", "mean"], ["centred"]),
        node("Div", ["centred", "deviation"], ["scaled"]),
        node("Min", ["scaled", "ceiling"], ["saturated"]),
        node("Conv", ["saturated", "filters", "biases"], ["filtered"]),
        node("Mul", ["filtered", "filtered"], ["squared"]),
        node("Neg", ["squared"], ["negated"]),
        node("Exp", ["negated"], ["tuned"]),
        node(
            "Conv",
            ["tuned", "middle"],
            ["bands"],
            strides=[size[0] // 4, 1],
            group=WIDTH // 4,
        ),
        node("Flatten", ["bands"], ["vectors"]),
    ]
    shape = [batch, 3, *size] if planar else [batch, *size, 3]
    graph = onnx.helper.make_graph(
        nodes,
        "tiny",
        [onnx.helper.make_tensor_value_info("images", getattr(onnx.TensorProto, kind), shape)],
        [onnx.helper.make_tensor_value_info("vectors", onnx.TensorProto.FLOAT, [batch, WIDTH])],
        [onnx.numpy_helper.from_array(np.float32(value), name) for name, value in weights.items()],
    )
    versions = {"ir_version": 8, "opset_imports": [onnx.helper.make_opsetid("", 17)]}
    onnx.save(onnx.helper.make_model(graph, **versions), str(path))
    return path


def count_runs(monkeypatch):
    """A list that gets the number of crops in each call of any network."""
    from selfreid.embedding.network import Network

    counts, run = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda n, p: counts.append(len(p)) or run(n, p))
    return counts
