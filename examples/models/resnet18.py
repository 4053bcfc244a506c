#!/usr/bin/env python3
"""ResNet-18 with random weights, in linalg on tensors.

examples/models/resnet18.py build/models
cd build/models && sair check resnet18.mlir --inputs resnet18.inputs.npz --expect resnet18.expected.npz
"""

import math

import numpy as np
from model import Array, Model, Tensor, command_line
from numpy.lib.stride_tricks import sliding_window_view

EPSILON = 1e-5


class ResNet18(Model):
    """PyTorch lays images out as "nchw"; JAX and TensorFlow as "nhwc"."""

    def __init__(self, layout: str) -> None:
        super().__init__("resnet18")
        self.layout = layout
        self.filter_layout = "fchw" if layout == "nchw" else "hwcf"
        self.spatial_axes = (layout.index("h"), layout.index("w"))

    def padded_windows(self, x: Tensor, size: int, stride: int, padding: float) -> tuple[Tensor, Array, str]:
        """The padded image, its windows with two more axes for a place within one, and the attributes of the op."""
        padded = self.pad(x, [size // 2 if axis in "hw" else 0 for axis in self.layout], padding)
        windows = sliding_window_view(padded.value, (size, size), self.spatial_axes)
        steps = tuple(slice(None, None, stride if axis in "hw" else 1) for axis in self.layout)
        attributes = f"{{dilations = dense<1> : tensor<2xi64>, strides = dense<{stride}> : tensor<2xi64>}}"
        return padded, windows[steps], attributes

    def convolve(self, name: str, x: Tensor, width: int, size: int, stride: int) -> Tensor:
        sizes = {"f": width, "c": x.shape[self.layout.index("c")], "h": size, "w": size}
        deviation = math.sqrt(2 / (sizes["c"] * size * size))
        filters = self.argument(f"{name}_filters", *(sizes[axis] for axis in self.filter_layout), deviation=deviation)
        padded, windows, attributes = self.padded_windows(x, size, stride, 0)
        image = self.layout.replace("hw", "yx")
        formula = f"{image}hw,{self.filter_layout}->{image.replace('c', 'f')}"
        value = np.einsum(formula, windows, filters.value, optimize=True)
        self.flops += 2 * value.size * sizes["c"] * size * size
        convolved = self.named(f"conv_2d_{self.layout}_{self.filter_layout} {attributes}", [padded, filters], value)
        return self.batch_norm(name, convolved, width)

    def batch_norm(self, name: str, x: Tensor, width: int) -> Tensor:
        means = {"mean": 0, "variance": 1.5, "scale": 1, "shift": 0}
        parameters = [self.argument(f"{name}_{role}", width, mean=mean, deviation=0.1) for role, mean in means.items()]
        return self.map(
            f"{self.layout},c,c,c,c",
            [x, *parameters],
            lambda a, mean, variance, scale, shift: (a - mean) / np.sqrt(variance + EPSILON) * scale + shift,
            f"%variance = arith.addf %c, {self.scalar(EPSILON)}",
            "%inverse = math.rsqrt %variance",
            "%centred = arith.subf %a, %b",
            "%normal = arith.mulf %centred, %inverse",
            "%scaled = arith.mulf %normal, %d",
            "%shifted = arith.addf %scaled, %e",
        )

    def relu(self, x: Tensor) -> Tensor:
        return self.map(self.layout, [x], lambda a: np.maximum(a, 0), f"%kept = arith.maximumf %a, {self.scalar(0)}")

    def max_pool(self, x: Tensor) -> Tensor:
        padded, windows, attributes = self.padded_windows(x, 3, 2, -math.inf)
        op = f"pooling_{self.layout}_max {attributes}"
        return self.named(op, [padded, self.empty((3, 3))], windows.max((4, 5)), start=-math.inf)

    def block(self, name: str, x: Tensor, width: int, stride: int) -> Tensor:
        inner = self.relu(self.convolve(f"{name}_first", x, width, 3, stride))
        residual = self.convolve(f"{name}_second", inner, width, 3, 1)
        shortcut = x if stride == 1 else self.convolve(f"{name}_shortcut", x, width, 1, stride)
        return self.relu(self.add(f"{self.layout},{self.layout}", residual, shortcut))

    def classify(self, batch: int, size: int, width: int) -> Tensor:
        sizes = {"n": batch, "c": 3, "h": size, "w": size}
        image = self.argument("image", *(sizes[axis] for axis in self.layout))
        x = self.max_pool(self.relu(self.convolve("stem", image, width, 7, 2)))
        for stage in range(4):
            x = self.block(f"stage{stage}a", x, width << stage, 2 if stage else 1)
            x = self.block(f"stage{stage}b", x, width << stage, 1)
        area = math.prod(x.shape[axis] for axis in self.spatial_axes)
        return self.linear("classes", self.scale("nc", self.reduce("addf", x, self.spatial_axes), 1 / area), 1000)


if __name__ == "__main__":
    parser = command_line(__doc__, batch=1, size=224, width=64)
    parser.add_argument("--layout", choices=["nchw", "nhwc"], default="nchw")
    options = parser.parse_args()
    network = ResNet18(options.layout)
    network.save(network.classify(options.batch, options.size, options.width), options.folder)
