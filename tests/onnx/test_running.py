"""A model through each interface: the command, Python, pickles and objects."""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import PRELOAD, ROOT, execute
from harness import sair as command
from onnx import numpy_helper
from onnx_models import assert_same, one_node, parse, random, reference

import sair

pytestmark = pytest.mark.usefixtures("scratch")
WIDTH = 64
IDS = np.array([3, 0, 39, 7, 7])


def with_weights(model, **shapes):
    for seed, (name, shape) in enumerate(shapes.items()):
        array = np.random.default_rng(seed).standard_normal(shape, np.float32) / 8
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def layered(layers):
    """Looks words up, and takes them through equal layers."""
    body = "".join(
        f"[product{i}] p{i} = MatMul(h{i}, w{i})\n [squash{i}] h{i + 1} = Tanh(p{i})\n" for i in range(layers)
    )
    text = (
        f'g (int64[n] "word.ids") => (float[n, {WIDTH}] h{layers}) {{ [embed] h0 = Gather(table, "word.ids")\n{body}}}'
    )
    return with_weights(parse(text), table=(40, WIDTH), **{f"w{i}": (WIDTH, WIDTH) for i in range(layers)})


def saved(model, name="model.onnx", **options):
    onnx.save(model, name, **options)
    return Path(name)


def test_names_and_types_are_the_models() -> None:
    model = parse("""g (uint8[2] "a=b", bool flag, float16[0, 3] "größe */") =>
                       (uint8[2] "twice/out", bool negated, float16[0, 3] none) {
        "twice/out" = Add("a=b", "a=b")  negated = Not(flag)  none = Neg("größe */") }""")
    inputs = {"a=b": np.array([100, 7], np.uint8), "flag": np.array(True), "größe */": np.zeros((0, 3), np.float16)}
    want = reference(model, *inputs.values())
    for engine in "jit", "interpreter":
        assert_same(sair.compile(saved(model), engine=engine)(**inputs), want)
    np.savez("in.npz", **inputs)
    np.save("a.npy", inputs["a=b"])
    command("run", "model.onnx", "a=b=a.npy", "flag=true", "--inputs", "in.npz", "--out", "out.npz")
    assert list(np.load("out.npz")) == ["twice/out", "negated", "none"]
    assert_same(list(np.load("out.npz").values()), want)


def test_a_name_that_no_archive_can_hold_is_refused() -> None:
    name = "y" * (1 << 16)
    model = saved(parse(f"g (float x) => (float {name}) {{ {name} = Neg(x) }}"))
    assert "too long for an archive" in command("run", model, "x=1", "--out", "out.npz", status=1).stderr
    assert not Path("out.npz").exists()


def test_a_kernel_needs_no_file_and_pickles_with_its_weights() -> None:
    model = layered(2)
    want = reference(model, IDS)
    kernel = sair.compile(saved(model, save_as_external_data=True, location="data"), threads=1)
    for path in Path("data"), Path("model.onnx"):
        path.write_bytes(bytes(path.stat().st_size))
    pickled = pickle.dumps(kernel)
    restored = pickle.loads(pickled)
    assert restored is pickle.loads(pickled) and restored is not kernel
    assert len(pickled) < 1.5 * 4 * WIDTH * (40 + 2 * WIDTH), "the weights are there once, as bytes"
    for each in kernel, restored:
        assert_same(each(**{"word.ids": IDS}), want)
        with pytest.raises(sair.Error, match=r"model.onnx: error: node 1, Gather 'embed': "):
            each(IDS + 1)


def test_weights_may_be_handed_over_in_memory() -> None:
    model = layered(1)
    want = reference(model, IDS)
    weights = {each.name: np.asfortranarray(numpy_helper.to_array(each)) for each in model.graph.initializer}
    for initializer in model.graph.initializer:
        initializer.ClearField("raw_data")
        initializer.data_location = onnx.TensorProto.EXTERNAL
    kernel = sair.compile(model.SerializeToString(), weights=weights)
    weights["w0"][:] = 0
    assert_same(kernel(IDS), want)
    with pytest.raises(sair.Error, match="w0"):
        sair.compile(model.SerializeToString(), weights=weights | {"w0": weights["table"]})
    with pytest.raises(sair.Error, match="the weight 'w_0' was given, but the model has no initializer"):
        sair.compile(layered(1).SerializeToString(), weights={"w_0": weights["w0"]})


@pytest.mark.parametrize(("declared", "given"), [(np.int8, np.uint8), (np.uint8, np.int8)])
def test_a_weight_must_have_the_sign_that_the_model_says(declared: type, given: type) -> None:
    model = one_node("Cast", np.ones(3, declared), constant=[0], to=onnx.TensorProto.FLOAT).SerializeToString()
    assert sair.compile(model, weights={"x0": np.full(3, 7, declared)})().tolist() == [7, 7, 7]
    with pytest.raises(sair.Error, match="'x0' was given with another type"):
        sair.compile(model, weights={"x0": np.full(3, 7, given)})


@pytest.mark.parametrize("passes", [[], ["--convert-linalg-to-sair"]], ids=["as_read", "packed"])
def test_the_text_of_a_model_runs_with_the_weights_beside_it(passes: list[str]) -> None:
    model = layered(2)
    np.save("ids.npy", IDS)
    np.save("want.npy", reference(model, IDS)[0])
    Path("out").mkdir()
    command("opt", saved(model), *passes, "-o", "out/text.mlir")
    assert Path("out/text.mlir").stat().st_size < 4 * WIDTH * WIDTH
    command("check", "out/text.mlir", "word.ids=ids.npy", "--expect", "want.npy")

    model.graph.initializer[-1].raw_data = random(WIDTH, WIDTH).tobytes()
    command("opt", saved(model), *passes, "-o", "other.mlir")
    Path("other.mlir.npz").replace("out/text.mlir.npz")
    assert "holds no data" in command("run", "out/text.mlir", "word.ids=ids.npy", status=1).stderr


def test_a_large_model_serves_all_lengths_and_many_threads_with_few_versions() -> None:
    model = layered(70)
    kernel = sair.compile(saved(model), threads=1)
    assert kernel.compilations == 0
    ids = np.arange(100) % 40
    want = reference(model, ids)[0]
    for length in range(1, 101):
        assert_same(kernel(ids[:length]), want[:length])
    with ThreadPoolExecutor(8) as pool:
        for length, got in enumerate(pool.map(kernel, [ids[:length] for length in range(40)])):
            assert_same(got, want[:length])
    assert 1 <= kernel.compilations <= 4


def test_a_compilation_of_several_parts_reports_progress(monkeypatch: pytest.MonkeyPatch) -> None:
    reports = []
    monkeypatch.setattr(sair.Kernel, "_show_progress", lambda _, *report: reports.append(report))
    sair.compile(saved(layered(9)), threads=1, sizes={"n": 4})
    total = reports[-1][1]
    assert (0, total) in reports and reports[-1] == (total, total) and 1 < total < 9, "equal layers are one part"


@pytest.mark.skipif(bool(PRELOAD), reason="the sanitizer holds freed memory back")
def test_calls_do_not_grow_the_process() -> None:
    kernel = sair.compile(saved(layered(9)), threads=1, sizes={"n": 4})
    pages = []
    for _ in range(2):
        for call in range(10_000):
            kernel(IDS[: call % 5])
        pages.append(int(Path("/proc/self/statm").read_text().split()[1]))
    assert pages[1] - pages[0] < 64


def test_a_profile_names_each_layer_though_they_share_their_code() -> None:
    report = json.loads(command("bench", saved(layered(9)), "word.ids=zeros:512", "--profile", "--json").stdout)
    layers = {nest["source"]: nest for nest in report["nests"] if nest["source"].startswith("MatMul")}
    assert list(layers) == [f"MatMul 'product{i}'" for i in range(9)]
    assert all(nest["operations"] == 2 * 512 * WIDTH * WIDTH and nest["peak_share"] > 0 for nest in layers.values())


CALLER = """
#include "m.h"
#include <stdio.h>
int main(void) {
  int64_t ids[] = {3, 0, 39, 7, 7, 40};
  SairMemref_2d_f32 out;
  SairFault fault;
  if (model_3_words(ids, 5, &out, NULL) || !model_3_words(ids, 6, &out, &fault) || fault.line != 1) return 1;
  for (int i = 0; i < out.sizes[0] * model_3_words_out0_size1; i++) printf("%.9g\\n", out.aligned[i]);
  free(out.allocated);
}
"""


@pytest.mark.parametrize("output", ["m.o", "m.so", "m.s"])
def test_written_code_holds_the_weights_and_is_named_after_the_file(output: str) -> None:
    model = layered(2)
    command("compile", saved(model, "3 words!.onnx"), "-o", output, "--header", "m.h")
    Path("caller.c").write_text(CALLER)
    execute("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "caller.c", f"./{output}", "-lm")
    assert_same(np.array(execute("./a.out").stdout.split(), np.float32).reshape(5, -1), reference(model, IDS))


def test_the_example_classifies_an_image() -> None:
    model = parse("g (float[1, 3, 4, 6] x) => (float[1, 20] y) { flat = Flatten(x)  y = MatMul(flat, w) }")
    model = with_weights(model, w=(72, 20))
    command("compile", saved(model), "-o", "model.o", "--header", "model.h")
    execute("cc", "-Wall", "-Wextra", "-Werror", "-I.", ROOT / "examples/c/classify.c", "model.o", "-lm")
    pixels = np.random.default_rng(1).integers(0, 256, (8, 16, 3), np.uint8)
    Path("photo.ppm").write_bytes(b"P6\n# A comment.\n16 8\n255\n" + pixels.tobytes())
    middle = pixels[:, 2:14].reshape(4, 2, 6, 2, 3).mean(axis=(1, 3)) / 255
    image = ((middle - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)[None].astype(np.float32)
    scores = np.exp(reference(model, image)[0])
    best, probability = re.findall(r"[\d.]+", execute("./a.out", "photo.ppm").stdout)
    assert (int(best), float(probability)) == (scores.argmax(), pytest.approx(scores.max() / scores.sum(), abs=1e-3))
