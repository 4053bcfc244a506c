"""Symbolic sizes: they stay expressions through a model's arithmetic on shapes, and what is not proved is checked."""

from pathlib import Path

import numpy as np
import pytest
from harness import sair
from onnx_models import agree, parse, random, refusal

HEADS = """g (float[batch, length, 8] x) => (y)
  <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}, int64[2] heads = {2, -1},
   int64[1] open = {-1}, float[1, 6, 1, 1] table = {1, 2, 3, 4, 5, 6}> {
  shape = Shape(x)
  narrow = Cast<to = 6>(shape)
  wide = Cast<to = 7>(narrow)
  batch = Gather(wide, first)
  length = Slice(wide, second, open)
  split = Concat<axis = 0>(batch, length, heads)
  parts = Reshape(x, split)
  places = Slice(table, first, length, second)
  placed = Add(parts, places)
  is_open = Equal(split, open)
  target = Where(is_open, second, split)
  spread = Expand(placed, target)
  rows = Mul(batch, length)
  flat = Concat<axis = 0>(rows, open)
  matrix = Reshape(spread, flat)
  count = Squeeze(rows)
  steps = Range(zero, count, one)
  column = Unsqueeze(steps, second)
  offsets = CastLike(column, x)
  y = Add(matrix, offsets)
}"""


def test_one_kernel_serves_all_sizes():
    agree(parse(HEADS), [random(2, 5, 8)], [random(1, 1, 8)], [random(3, 6, 8)])
    assert "Add: cannot broadcast" in refusal(parse(HEADS), random(2, 7, 8))


def test_arithmetic_on_shapes_builds_no_tensor(scratch):
    Path("heads.onnx").write_bytes(parse(HEADS).SerializeToString())
    text = sair("opt", "heads.onnx").stdout
    assert "expand_shape" in text
    assert "collapse_shape" in text
    assert text.count("tensor.dim") == 2
    assert not any(op in text for op in ["from_elements", "tensor.extract ", "tensor.reshape", "xi32>"])


def test_unrelated_sizes_broadcast_at_run_time():
    model = parse("g (float[m, 3] a, float[n, k] b) => (y) { y = Sub(a, b) }")
    shapes = [(4, 4, 3), (1, 4, 1), (4, 1, 3), (0, 1, 3), (1, 0, 1)]
    agree(model, *([random(m, 3), random(n, k)] for m, n, k in shapes))
    assert "size 2 to 4" in refusal(model, random(2, 3), random(4, 3))
    assert "size 2 to 3" in refusal(model, random(2, 3), random(2, 2))


def test_a_size_that_is_named_twice_is_checked():
    model = parse("g (float[n] a, float[n] b) => (y) { y = Add(a, b) }")
    assert "the size 'n' is 3 in 'a', but 1 in 'b'" in refusal(model, random(3), random(1))


def test_a_reshape_checks_what_it_cannot_prove():
    model = parse("g (float[n] x) => (y) <int64[2] shape = {-1, 4}> { y = Reshape(x, shape) }")
    agree(model, [random(12)], [random(0)])
    assert "cannot reshape 10 elements" in refusal(model, random(10))


def test_sizes_pass_through_floats_and_negative_numbers():
    model = parse("""g (float[n] x) => (y, rest, whole) <float scale = {1.5}, int64 five = {5}, int64 two = {2}> {
      shape = Shape(x)  real = Cast<to = 1>(shape)  scaled = Mul(real, scale)  longer = Cast<to = 7>(scaled)
      y = ConstantOfShape(longer)
      less = Sub(shape, five)  rest = Mod(less, two)  whole = Div(less, two) }""")
    agree(model, [random(2)], [random(8)], [np.float32([])])


def random_arithmetic(rng, count):
    """Lines that compute from the sizes `v0` and `v1`. Products have a size or a constant as a factor, and so fit."""
    lines = [f"v{k} = Shape<start = {k}, end = {k + 1}>(x)" for k in range(2)]
    lines += [f"v{k} = Constant<value_ints = [{value}]>()" for k, value in enumerate([0, 1, 2, 3, -1, -4], 2)]
    for k in range(8, count):
        a, b, c = (f"v{rng.integers(k)}" for _ in range(3))
        op, factor = rng.choice(["Add", "Sub", "Min", "Max"]), f"v{rng.choice([0, 1, 4, 5, 7])}"
        division, comparison = rng.choice(["Div", "Mod", "Mod<fmod = 1>"]), rng.choice(["Less", "Equal", "LessOrEqual"])
        step = f"v{rng.choice([3, 4, 6, 7])}"
        forms = [
            f"v{k} = {op}({a}, {b})",
            f"v{k} = Mul({a}, {factor})",
            f"v{k} = {division}({a}, {factor})",
            f"t{k} = {comparison}({a}, {b})  v{k} = Where(t{k}, {b}, {c})",
            f"t{k} = Cast<to = 6>({a})  u{k} = Abs(t{k})  v{k} = Cast<to = 7>(u{k})",
            # Going backward from before the first element, the reference takes nothing, and the standard that element.
            f"u{k} = Max({a}, v6)  t{k} = Slice(x, u{k}, {b}, v2, {step})  v{k} = Shape<end = 1>(t{k})",
        ]
        lines.append(rng.choice(forms))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(3))
def test_simplifying_sizes_keeps_their_values(seed):
    count = 60
    body = random_arithmetic(np.random.default_rng(seed), count)
    values = ", ".join(f"v{k}" for k in range(count))
    model = parse(f"g (float[m, n] x) => (y) {{ {body}  y = Concat<axis = 0>({values}) }}")
    agree(model, *([random(m, n)] for m, n in [(1, 1), (1, 4), (2, 3), (5, 1), (7, 12)]))
