"""Write OSNet x0.25 with random weights, as a network to time against. It recognises nobody.

    pip install onnx
    python benchmarks/osnet.py osnet.onnx
    SELFREID_ONNX=osnet.onnx pytest benchmarks/test_embedding.py

The architecture is that of Zhou et al., "Omni-Scale Feature Learning for Person
Re-Identification", ICCV 2019, for 256 x 128 crops, with batch norm folded into the convolutions.
"""

import argparse

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Network:
    """Each method adds nodes to the graph and returns the name of their output."""

    def __init__(self):
        self.nodes, self.weights, self.rng = [], [], np.random.default_rng(0)

    def node(self, kind, *inputs, **attributes):
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def weight(self, *shape):
        name = f"weight{len(self.weights)}"
        values = self.rng.normal(0, np.prod(shape[1:] or 100) ** -0.5, shape)
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def conv(self, x, inputs, outputs, size=1, *, bias=True, relu=True, group=1, stride=1):
        weights = [self.weight(outputs, inputs // group, size, size)]
        if bias:
            weights.append(self.weight(outputs))
        x = self.node("Conv", x, *weights, group=group, pads=[size // 2] * 4, strides=[stride] * 2)
        return self.node("Relu", x) if relu else x

    def block(self, x, inputs, outputs):
        """Streams of one to four light convolutions, joined by a gate that they share."""
        width = outputs // 4
        hidden = width // 16
        squeeze = self.weight(hidden, width, 1, 1), self.weight(hidden)
        excite = self.weight(width, hidden, 1, 1), self.weight(width)
        narrow, joined = self.conv(x, inputs, width), None
        for depth in range(1, 5):
            stream = narrow
            for _ in range(depth):
                stream = self.conv(stream, width, width, bias=False, relu=False)
                stream = self.conv(stream, width, width, 3, group=width)
            gate = self.node("Conv", self.node("GlobalAveragePool", stream), *squeeze)
            gate = self.node("Sigmoid", self.node("Conv", self.node("Relu", gate), *excite))
            stream = self.node("Mul", stream, gate)
            joined = self.node("Add", joined, stream) if joined else stream
        if inputs != outputs:
            x = self.conv(x, inputs, outputs, relu=False)
        return self.node("Relu", self.node("Add", self.conv(joined, width, outputs, relu=False), x))


def osnet():
    net = Network()
    x = net.conv("crops", 3, 16, 7, stride=2)
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for inputs, outputs in (16, 64), (64, 96), (96, 128):
        x = net.block(net.block(x, inputs, outputs), outputs, outputs)
        x = net.conv(x, outputs, outputs)
        if outputs < 128:
            x = net.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    x = net.node("Relu", net.node("Gemm", x, net.weight(512, 128), net.weight(512), transB=1))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("crops", ["n", 3, 256, 128]), (x, ["n", 512]))
    ]
    graph = helper.make_graph(net.nodes, "osnet_x0_25", *ends, net.weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the ONNX file to write")
    onnx.save(osnet(), parser.parse_args().path)
