"""Random convolutional networks of one to three axes, whose batch or image may be symbolic.

`python3 random_networks.py SEED > model.onnx` writes one.
"""

import math
import random
import sys
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

CHANNELS = [1, 3, 8, 12, 24, 32, 32, 40, 48, 64]


@dataclass
class Image:
    name: str
    channels: int
    sizes: list[int]


class Network:
    def __init__(self, seed: int, most_products: int = 1_000_000) -> None:
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.products_left = most_products
        self.nodes: list = []
        self.constants: list[TensorProto] = []
        rank = self.rng.choice([1, 2, 2, 2, 2, 3])
        self.batch = self.rng.choice([1, 1, 2])
        self.input = Image(
            "x", self.rng.choice([3, 16]), [self.rng.randint(4, [40, 13, 5][rank - 1]) for _ in range(rank)]
        )
        self.symbols = self.rng.choice([[], [], [0], [0, *range(2, 2 + rank)]])
        self.pool = [self.input]

    @property
    def shape(self) -> list[int]:
        return [self.batch, self.input.channels, *self.input.sizes]

    def add(self, op: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int) -> np.ndarray:
        return (self.numbers.standard_normal(shape) / math.sqrt(math.prod(shape[1:]))).astype(np.float32)

    def window(self, x: Image, taps: list[int]) -> tuple[dict, list[int]]:
        """Its attributes, and the sizes that it leaves."""
        is_usual = self.rng.random() < 0.7
        strides = [1 if is_usual else self.rng.choice([1, 2]) for _ in taps]
        dilations = [1 if is_usual else self.rng.choice([1, 1, 2]) for _ in taps]
        pads = [count // 2 if is_usual else self.rng.randrange(count) for count in taps * 2]
        sizes = [
            (size + pads[i] + pads[i + len(taps)] - (taps[i] - 1) * dilations[i] - 1) // strides[i] + 1
            for i, size in enumerate(x.sizes)
        ]
        return {"kernel_shape": taps, "strides": strides, "dilations": dilations, "pads": pads}, sizes

    def affords(self, products: int) -> bool:
        fits = 0 < self.batch * products <= self.products_left
        self.products_left -= self.batch * products * fits
        return fits

    # Each of the following makes an image of `x`, or gives up.

    def convolution(self, x: Image) -> Image | None:
        usual = self.rng.choice([1, 3, 3])
        taps = [usual if self.rng.random() < 0.8 else self.rng.choice([1, 2, 3, 5]) for _ in x.sizes]
        groups = self.rng.choice([1, 1, 1, math.gcd(x.channels, 2), x.channels])
        members = self.rng.choice([1, 1, 2] if groups > 2 else [x.channels // groups, *CHANNELS])
        window, sizes = self.window(x, taps)
        if min(sizes) < 1 or not self.affords(members * x.channels * math.prod(taps + sizes)):
            return None
        bias = [self.weights(groups * members)] * self.rng.randrange(2)
        weights = self.weights(groups * members, x.channels // groups, *taps)
        return Image(self.add("Conv", x.name, weights, *bias, group=groups, **window), groups * members, sizes)

    def transposed_convolution(self, x: Image) -> Image | None:
        channels, taps, rank = self.rng.choice(CHANNELS[:5]), self.rng.choice([2, 3, 4]), len(x.sizes)
        if rank > 2 or not self.affords(channels * x.channels * taps**rank * math.prod(x.sizes)):
            return None
        window = {"strides": [2] * rank, "pads": [taps // 3] * 2 * rank}
        name = self.add("ConvTranspose", x.name, self.weights(x.channels, channels, *[taps] * rank), **window)
        return Image(name, channels, [2 * size - 2 + taps - taps // 3 * 2 for size in x.sizes])

    def pooling(self, x: Image) -> Image | None:
        window, sizes = self.window(x, [self.rng.choice([2, 3])] * len(x.sizes))
        op = self.rng.choice(["MaxPool", "AveragePool"])
        return Image(self.add(op, x.name, **window), x.channels, sizes) if min(sizes) > 1 else None

    def activation(self, x: Image) -> Image | None:
        return Image(self.add(self.rng.choice(["Relu", "HardSwish", "Neg"]), x.name), x.channels, x.sizes)

    def partner(self, x: Image, channels: int | None = None) -> Image:
        known = [y for y in self.pool if y.sizes == x.sizes and y.channels == (channels or y.channels)]
        return self.rng.choice(known)

    def residual(self, x: Image) -> Image | None:
        return Image(self.add("Add", x.name, self.partner(x, x.channels).name), x.channels, x.sizes)

    def gate(self, x: Image) -> Image | None:
        return Image(self.add("Mul", x.name, self.add("GlobalAveragePool", x.name)), x.channels, x.sizes)

    def concatenation(self, x: Image) -> Image | None:
        parts = self.rng.sample([x, self.partner(x)], 2)
        return Image(self.add("Concat", *(y.name for y in parts), axis=1), sum(y.channels for y in parts), x.sizes)

    def half(self, x: Image) -> Image | None:
        start = self.rng.choice([0, x.channels // 2])
        bounds = [np.array([each]) for each in (start, start + (x.channels + 1) // 2, 1)]
        return Image(self.add("Slice", x.name, *bounds), (x.channels + 1) // 2, x.sizes)

    def shuffle(self, x: Image) -> Image | None:
        if x.channels % 2:
            return None
        pairs = self.add("Reshape", x.name, np.array([0, 2, x.channels // 2, -1]))
        name = self.add("Reshape", self.add("Transpose", pairs, perm=[0, 2, 1, 3]), self.add("Shape", x.name))
        return Image(name, x.channels, x.sizes)

    def enlargement(self, x: Image) -> Image | None:
        if not self.affords(20 * x.channels * math.prod(2 * size for size in x.sizes)):
            return None
        scales = np.array([1, 1] + [2] * len(x.sizes), np.float32)
        name = self.add("Resize", x.name, "", scales, mode=self.rng.choice(["nearest", "linear"]))
        return Image(name, x.channels, [2 * size for size in x.sizes])

    def ending(self, x: Image) -> str:
        """As it is, flat, or with its channels last."""
        op = self.rng.choice(["Identity", "Identity", "Flatten", "Transpose"])
        return self.add(op, x.name, **({"perm": [0, *range(2, 2 + len(x.sizes)), 1]} if op == "Transpose" else {}))

    def model(self) -> ModelProto:
        makers = [self.convolution] * 8 + [self.activation, self.residual] * 2 + [self.concatenation, self.pooling]
        makers += [self.transposed_convolution, self.gate, self.half, self.shuffle, self.enlargement]
        for step in range(self.rng.choice([4, 8, 14])):
            maker = self.rng.choice(makers) if step else self.convolution
            made = maker(self.pool[-1] if self.rng.random() < 0.85 else self.rng.choice(self.pool))
            self.pool += [made] if made and made.channels <= 128 else []
        ends = [self.ending(x) for x in (self.pool[-1], *self.rng.choices(self.pool, k=self.rng.randrange(2)))]
        shape = [f"n{dim}" if dim in self.symbols else size for dim, size in enumerate(self.shape)]
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
        outputs = [*map(helper.make_empty_tensor_value_info, ends)]
        graph = helper.make_graph(self.nodes, "network", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


if __name__ == "__main__":
    sys.stdout.buffer.write(Network(int(sys.argv[1])).model().SerializeToString())
