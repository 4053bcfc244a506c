"""Layers of transformers agree with NumPy, and have the shape that makes them fast."""

import re

import numpy as np
import pytest
from harness import sair as command

import sair

Tensor = tuple[str, str]  # A name in the text, and a letter for each dimension.
MINUS_INFINITY = "0xFF800000"


class Text:
    """A function of `f32` tensors. A size of None is dynamic."""

    def __init__(self, **sizes: int | None) -> None:
        self.sizes, self.rng = sizes, np.random.default_rng(0)
        self.lines: list[str] = []
        self.arguments: list[str] = []

    def type(self, letters: str) -> str:
        return "tensor<" + "".join(f"{self.sizes[letter] or '?'}x" for letter in letters) + "f32>"

    def let(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def argument(self, letters: str) -> Tensor:
        name = f"%a{len(self.arguments)}"
        self.arguments.append(f"{name}: {self.type(letters)}")
        return name, letters

    def weights(self, letters: str) -> tuple[Tensor, np.ndarray]:
        array = self.rng.normal(0, 0.2, [self.sizes[letter] or 1 for letter in letters]).astype(np.float32)
        return (self.let(f'arith.constant dense<"0x{array.tobytes().hex()}"> : {self.type(letters)}'), letters), array

    def size(self, letter: str, inputs: list[Tensor]) -> str:
        name, letters = next(tensor for tensor in inputs if letter in tensor[1])
        dim = self.let(f"arith.constant {letters.index(letter)} : index")
        return self.let(f"tensor.dim {name}, {dim} : {self.type(letters)}")

    def op(self, out: str, inputs: list[Tensor], *body: str, start: str | None = None) -> Tensor:
        """The body has %x0, %x1, … and %acc, and yields what its last line defines."""
        loops = [*out, *sorted({letter for _, letters in inputs for letter in letters} - set(out))]
        dynamic = ", ".join(self.size(letter, inputs) for letter in out if not self.sizes[letter])
        kind, init = self.type(out), self.let(f"tensor.empty({dynamic}) : {self.type(out)}")
        if start:
            number = self.let(f"arith.constant {start} : f32")
            init = self.let(f"linalg.fill ins({number} : f32) outs({init} : {kind}) -> {kind}")
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(own)})>" for _, own in [*inputs, (init, out)])
        kinds = ", ".join('"parallel"' if loop in out else '"reduction"' for loop in loops)
        ins = ", ".join(name for name, _ in inputs) + " : " + ", ".join(self.type(own) for _, own in inputs)
        arguments = "".join(f"%x{i}: f32, " for i in range(len(inputs)))
        lines = "\n".join(line if " : " in line else f"{line} : f32" for line in body)
        return self.let(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} ins({ins}) outs({init} : {kind})"
            f" {{\n^bb0({arguments}%acc: f32):\n{lines}\nlinalg.yield {body[-1].split()[0]} : f32\n}} -> {kind}"
        ), out

    def product(self, out: str, left: Tensor, right: Tensor) -> Tensor:
        return self.op(out, [left, right], "%p = arith.mulf %x0, %x1", "%s = arith.addf %acc, %p", start="0.0")

    def function(self, result: Tensor) -> str:
        kind, body = self.type(result[1]), "\n".join(self.lines)
        return f"func.func @main({', '.join(self.arguments)}) -> {kind} {{\n{body}\nreturn {result[0]} : {kind}\n}}"


def imported(text: str, *options: str) -> str:
    return command("opt", "-", "--convert-linalg-to-sair", *options, input=text).stdout


def attention(keys: int | None, makes_zeros: bool) -> str:
    t = Text(h=2, i=70, j=keys, d=64)
    q, k, v, mask = t.argument("ihd"), t.argument("jhd"), t.argument("jhd"), t.argument("ij")
    scores = t.op("hij", [t.product("hij", q, k), mask], "%s = arith.addf %x0, %x1")
    top = t.op("hi", [scores], "%m = arith.maximumf %acc, %x0", start=MINUS_INFINITY)
    powers = t.op("hij", [scores, top], "%d = arith.subf %x0, %x1", "%e = math.exp %d")
    total = t.op("hi", [powers], "%s = arith.addf %acc, %x0", start="0.0")
    shares = t.op("hij", [powers, total], "%s = arith.divf %x0, %x1")
    if makes_zeros:
        guard = ["%zero = arith.constant 0.0", "%n = arith.cmpf uno, %x0, %x0", "%r = arith.select %n, %zero, %x0"]
        shares = t.op("hij", [shares], *guard)
    return t.function(t.product("ihd", shares, v))


@pytest.mark.parametrize(
    ("typed", "keys", "makes_zeros"), [(300, 300, True), (2501, 2501, False), (None, 300, False), (None, 2501, True)]
)
def test_attention_agrees_at_any_length(typed: int | None, keys: int, makes_zeros: bool) -> None:
    rng = np.random.default_rng(0)
    q, k, v = (rng.normal(0, 0.5, (rows, 2, 64)).astype(np.float32) for rows in (70, keys, keys))
    mask = np.zeros((70, keys), np.float32)
    mask[0] = mask[1, :-1] = mask[2, 1:] = -np.inf
    mask[3] = np.linspace(-200, 200, keys)
    mask[4, keys // 2] = np.nan
    scores = np.einsum("ihd,jhd->hij", q, k, dtype=np.float64) + mask
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(2, keepdims=True))
        shares = powers / powers.sum(2, keepdims=True)
    expected = np.einsum("hij,jhd->ihd", np.nan_to_num(shares) if makes_zeros else shares, v)
    np.testing.assert_allclose(sair.compile(attention(typed, makes_zeros))(q, k, v, mask), expected, atol=1e-4)


@pytest.mark.parametrize("makes_zeros", [False, True])
def test_attention_to_no_keys_gives_zeros(makes_zeros: bool) -> None:
    q, none = np.ones((70, 2, 64), np.float32), np.ones((0, 2, 64), np.float32)
    found = sair.compile(attention(None, makes_zeros))(q, none, none, np.ones((70, 0), np.float32))
    np.testing.assert_array_equal(found, np.zeros_like(q))


def test_a_maximum_that_starts_from_an_argument_gets_past_masked_keys() -> None:
    text = attention(4000, False).replace("@main(", "@main(%least: f32, ")
    text = text.replace(f"arith.constant {MINUS_INFINITY}", "arith.negf %least")
    q, k, mask = np.ones((70, 2, 64), np.float32), np.ones((4000, 2, 64), np.float32), np.zeros((70, 4000), np.float32)
    mask[:, :-1] = -np.inf
    np.testing.assert_allclose(sair.compile(text)(np.inf, q, k, k, mask), q, rtol=1e-6)


def test_powers_that_no_maximum_shifts_are_divided_before_they_weigh() -> None:
    t = Text(i=2, j=3, d=4)
    powers = t.op("ij", [t.argument("ij")], "%e = math.exp %x0")
    total = t.op("i", [powers], "%s = arith.addf %acc, %x0", start="0.0")
    shares = t.op("ij", [powers, total], "%s = arith.divf %x0, %x1")
    kernel = sair.compile(t.function(t.product("id", shares, t.argument("jd"))))
    values = np.full((3, 4), 1000, np.float32)
    np.testing.assert_allclose(kernel(np.full((2, 3), 85, np.float32), values), values[:2], rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "start", "visited", "row"),
    [
        ("minimumf", "0.0", "scores", "i"),
        ("maximumf", MINUS_INFINITY, "others", "i"),
        ("maximumf", MINUS_INFINITY, "negated", "i"),
        ("maximumf", MINUS_INFINITY, "scores", "j"),
    ],
)
def test_powers_that_another_number_than_their_maximum_shifts_are_divided_first(
    kind: str, start: str, visited: str, row: str
) -> None:
    t = Text(i=2, j=2, d=4)
    arrays = {"scores": t.argument("ij"), "others": t.argument("ij")}
    arrays["negated"] = t.op("ij", [arrays["scores"]], "%n = arith.negf %x0")
    top, _ = t.op("i", [arrays[visited]], f"%m = arith.{kind} %acc, %x0", start=start)
    powers = t.op("ij", [arrays["scores"], (top, row)], "%d = arith.subf %x0, %x1", "%e = math.exp %d")
    total = t.op("i", [powers], "%s = arith.addf %acc, %x0", start="0.0")
    shares = t.op("ij", [powers, total], "%s = arith.divf %x0, %x1")
    kernel = sair.compile(t.function(t.product("id", shares, t.argument("jd"))))
    values = np.full((2, 4), 1000, np.float32)
    found = kernel(np.float32([[0, 85], [0, 0]]), np.zeros((2, 2), np.float32), values)
    np.testing.assert_allclose(found, values, rtol=1e-6)


def test_the_maximum_runs_only_along_many_keys_and_under_relaxed_floats() -> None:
    def runs(text: str, keys: int, *options: str) -> bool:
        arrays = ["a0=zeros", f"a1=zeros:{keys}x2x64", f"a2=zeros:{keys}x2x64", f"a3=zeros:70x{keys}"]
        return "scf.for" in imported(text, "--sair-auto-schedule", "--cpu=znver3", "--target=x86_64", *arrays, *options)

    assert runs(attention(None, False), 5000) and not runs(attention(None, False), 100)
    assert not runs(attention(None, False), 5000, "--fp=strict")


def layers(count: int, rows: int | None) -> tuple[str, list[np.ndarray]]:
    t, arrays = Text(i=rows, k=40, n=40), []
    x = t.argument("ik")
    for _ in range(count):
        weights, array = t.weights("nk")
        y = t.op("in", [t.product("in", x, weights), (x[0], "in")], "%t = math.tanh %x0", "%s = arith.addf %t, %x1")
        x = y[0], "ik"
        arrays.append(array)
    return t.function(x), arrays


@pytest.mark.parametrize("rows", [5, None])
def test_equal_layers_share_functions_and_one_workspace(rows: int | None) -> None:
    few, many = (imported(layers(count, rows)[0]) for count in (9, 30))
    assert many.count("func.func") == few.count("func.func")
    main = many[many.index("func.func @main") :].partition("return")[0]
    assert main.count("memref.alloc") == 2 and main.count("memref.view") <= 3

    text, arrays = layers(9, rows)
    x = expected = np.random.default_rng(0).normal(0, 1, (5, 40)).astype(np.float32)
    for array in arrays:
        expected = np.tanh(expected @ array.T.astype(np.float64)) + expected
    np.testing.assert_allclose(sair.compile(text)(x), expected, atol=1e-4)


def test_weights_are_packed_at_load_and_their_source_is_gone() -> None:
    t = Text(i=None, k=64, n=96)
    text = t.function(t.product("in", t.argument("ik"), t.weights("nk")[0]))
    globals_ = re.findall(r"memref.global .*?: memref<(\w+)>", imported(text, "--cpu=znver3", "--target=x86_64"))
    assert globals_ == ["6x64x16xf32"]


def test_a_tied_table_is_looked_up_in_its_panels() -> None:
    t = Text(i=3, k=128, n=1031)
    (table, _), array = t.weights("nk")
    lookup = ["%r = arith.fptosi %x0 : f32 to i32", "%row = arith.index_cast %r : i32 to index"]
    lookup += ["%k = linalg.index 1 : index", f"%e = tensor.extract {table}[%row, %k] : {t.type('nk')}"]
    text = t.function(t.product("in", t.op("ik", [t.argument("i")], *lookup), (table, "nk")))
    assert "1031x128" not in imported(text, "--cpu=znver3", "--target=x86_64", "--no-weights")
    kernel = sair.compile(text)
    np.testing.assert_allclose(kernel(np.float32([0, 517, 1030])), array[[0, 517, 1030]] @ array.T, atol=1e-4)
    with pytest.raises(sair.Error, match="index 1031 is out of bounds"):
        kernel(np.float32([0, 1031, 0]))


def test_a_lookup_that_broadcasts_nothing_is_an_access() -> None:
    t = Text(i=None, j=None)
    x = t.op("ij", [t.argument("ij")], "%e = math.exp %x0")
    size, one = t.size("j", [x]), t.let("arith.constant 1 : index")
    last = t.let(f"arith.subi {size}, {one} : index")
    lookup = ["%i = linalg.index 0 : index", "%j = linalg.index 1 : index", f"%k = arith.minsi %j, {last} : index"]
    lookup += [f"%e = tensor.extract {x[0]}[%i, %k] : {t.type('ij')}", "%s = arith.addf %e, %x0"]
    text = imported(t.function(t.op("ij", [t.argument("ij")], *lookup)))
    assert text.count("memref.alloc") == 2 and "memref.load" in text
    tied = imported(t.function(t.op("ij", [x], *lookup)))
    assert tied.count("memref.alloc") == 1 and "memref.load" not in tied
