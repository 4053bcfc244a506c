#!/usr/bin/env python3
"""A transformer block with random weights, in linalg on tensors. Its default sizes are those of BERT-base.

examples/models/transformer.py build/models
cd build/models && sair check transformer.mlir --inputs transformer.inputs.npz --expect transformer.expected.npz
"""

import math

import numpy as np
from model import Model, Tensor, command_line

EPSILON = 1e-5


class Transformer(Model):
    def mean(self, x: Tensor) -> Tensor:
        return self.scale("i", self.reduce("addf", x, (1,)), 1 / x.shape[1])

    def layer_norm(self, name: str, x: Tensor) -> Tensor:
        centred = self.map("ij,i", [x, self.mean(x)], np.subtract, "%centred = arith.subf %a, %b")
        variance = self.mean(self.map("ij", [centred], np.square, "%square = arith.mulf %a, %a"))
        scale = self.argument(f"{name}_scale", x.shape[1], mean=1, deviation=0.1)
        shift = self.argument(f"{name}_shift", x.shape[1], deviation=0.1)
        return self.map(
            "ij,i,j,j",
            [centred, variance, scale, shift],
            lambda a, b, c, d: a / np.sqrt(b + EPSILON) * c + d,
            f"%variance = arith.addf %b, {self.scalar(EPSILON)}",
            "%inverse = math.rsqrt %variance",
            "%normal = arith.mulf %a, %inverse",
            "%scaled = arith.mulf %normal, %c",
            "%shifted = arith.addf %scaled, %d",
        )

    def softmax(self, x: Tensor) -> Tensor:
        greatest = self.reduce("maximumf", x, (2,))
        body = ["%lower = arith.subf %a, %b", "%power = math.exp %lower"]
        powers = self.map("hij,hi", [x, greatest], lambda a, b: np.exp(a - b), *body)
        return self.map("hij,hi", [powers, self.reduce("addf", powers, (2,))], np.divide, "%share = arith.divf %a, %b")

    def gelu(self, x: Tensor) -> Tensor:
        return self.map(
            "ij",
            [x],
            lambda a: a / 2 * (1 + np.vectorize(math.erf)(a / math.sqrt(2))),
            f"%scaled = arith.mulf %a, {self.scalar(math.sqrt(0.5))}",
            "%erf = math.erf %scaled",
            f"%twice = arith.addf %erf, {self.scalar(1)}",
            f"%half = arith.mulf %a, {self.scalar(0.5)}",
            "%gated = arith.mulf %half, %twice",
        )

    def split_heads(self, x: Tensor, heads: int) -> Tensor:
        value = x.value.reshape(x.shape[0], heads, -1)
        text = f"tensor.expand_shape {x.name} [[0], [1, 2]] output_shape {list(value.shape)} : {x.type} into TYPE"
        return self.transpose(self.emit(text, value), 1, 0, 2)

    def join_heads(self, x: Tensor) -> Tensor:
        by_token = self.transpose(x, 1, 0, 2)
        text = f"tensor.collapse_shape {by_token.name} [[0], [1, 2]] : {by_token.type} into TYPE"
        return self.emit(text, by_token.value.reshape(by_token.shape[0], -1))

    def attend(self, x: Tensor, heads: int) -> Tensor:
        width = x.shape[1]
        queries, keys, values = (self.split_heads(self.linear(role, x, width), heads) for role in ("q", "k", "v"))
        scores = self.scale("hij", self.matmul(queries, self.transpose(keys, 0, 2, 1)), math.sqrt(heads / width))
        return self.linear("out", self.join_heads(self.matmul(self.softmax(scores), values)), width)

    def block(self, tokens: int, width: int, heads: int) -> Tensor:
        x = self.argument("tokens", tokens, width)
        x = self.add("ij,ij", x, self.attend(self.layer_norm("first", x), heads))
        hidden = self.gelu(self.linear("up", self.layer_norm("second", x), 4 * width))
        return self.add("ij,ij", x, self.linear("down", hidden, width))


if __name__ == "__main__":
    options = command_line(__doc__, tokens=128, width=768, heads=12).parse_args()
    network = Transformer("transformer")
    network.save(network.block(options.tokens, options.width, options.heads), options.folder)
