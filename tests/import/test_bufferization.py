"""Tensors keep their values, take no more memory than they need, and are all freed."""

from pathlib import Path

import pytest
from harness import ROOT, execute, sair
from random_tensors import SIDE, module

PROGRAMS = ROOT / "tests" / "programs" / "import"
ARGUMENTS = [f"n={SIDE}", "flag=false"]
COUNTING_CALLER = """
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
static long made, freed;
void *__real_malloc(size_t), *__real_aligned_alloc(size_t, size_t), __real_free(void *);
void *__wrap_malloc(size_t size) { return made++, __real_malloc(size); }
void *__wrap_aligned_alloc(size_t alignment, size_t size) { return made++, __real_aligned_alloc(alignment, size); }
void __wrap_free(void *memory) { freed += memory != NULL, __real_free(memory); }
void _mlir_ciface_cases(int64_t *results, int64_t n, bool flag);
int main(void) {
  int64_t results[100];
  _mlir_ciface_cases(results, 4, false);
  return !made || made != freed;
}
"""


def imported(text: str) -> str:
    return sair("opt", "-", "--convert-gml-st-to-sair", "--convert-linalg-to-sair", input=text).stdout


def check_results_and_frees(text: str, folder: Path) -> None:
    assert "agrees" in sair("check", "-", *ARGUMENTS, input=text).stdout
    sair("compile", "-", "--schedule", "naive", "-o", folder / "cases.o", input=text)
    wrapped = "-Wl,--wrap=malloc,--wrap=aligned_alloc,--wrap=free"
    execute("cc", "cases.o", "-x", "c", "-", wrapped, "-lm", input=COUNTING_CALLER, cwd=folder)
    execute(folder / "a.out")


@pytest.mark.parametrize("first_seed", [0, 40, 80])
def test_importing_keeps_the_results_of_random_programs(first_seed: int) -> None:
    text = module(range(first_seed, first_seed + 40))
    before, after = (sair("run", "-", "--engine", "interpreter", *ARGUMENTS, input=x) for x in (text, imported(text)))
    assert before.stdout.count("result") == 40
    assert after.stdout == before.stdout


@pytest.mark.parametrize(
    "text",
    [module(range(200, 210)).replace("@main", "@cases"), (PROGRAMS / "lent_buffers.mlir").read_text()],
    ids=["random", "lent buffers"],
)
def test_compiled_programs_are_right_and_free_all_that_they_allocate(text: str, tmp_path: Path) -> None:
    check_results_and_frees(text, tmp_path)


@pytest.mark.parametrize("name", ["tiles_in_place", "forall", "conditional_update", "dense_layer"])
def test_only_the_result_is_allocated(name: str) -> None:
    assert imported((PROGRAMS / f"{name}.mlir").read_text()).count("memref.alloc") == 1


@pytest.mark.parametrize("name", ["dense_layer", "keep_dims"])
def test_a_layer_is_one_program(name: str) -> None:
    assert imported((PROGRAMS / f"{name}.mlir").read_text()).count("sair.program") == 1


def test_a_deep_network_holds_two_activations_at_a_time() -> None:
    kind = "tensor<8x8xf32>"
    layers = "".join(
        f"%y{i} = linalg.matmul ins(%x{i}, %w : {kind}, {kind}) outs(%zeros : {kind}) -> {kind}\n"
        f"%x{i + 1} = math.tanh %y{i} : {kind}\n"
        for i in range(100)
    )
    text = f"""func.func @main(%x0: {kind}, %w: {kind}) -> {kind} {{
        %zeros = arith.constant dense<0.0> : {kind}
        {layers} return %x100 : {kind} }}"""
    live = peak = 0
    for line in imported(text).splitlines():
        live += ("memref.alloc" in line) - ("memref.dealloc" in line)
        peak = max(peak, live)
    assert (peak, live) == (2, 1)


def test_a_callee_whose_output_overlaps_nothing_is_left_to_the_scheduler() -> None:
    assert "sair.map_reduce" in imported((PROGRAMS / "separate_arguments.mlir").read_text())


@pytest.mark.parametrize(
    ("sizes", "strides", "nest"),
    [
        ("%m, %n, 3", "%plane, 3, 1", True),
        ("%n, 3, %m", "1, %n, %plane", True),
        ("4, 5, 6", "7, 28, -1", True),
        ("%m, 1, %n", "%n, 0, 1", True),
        ("%m, %n, 4", "%plane, 3, 1", False),
        ("%m, %m, 3", "%plane, 3, 1", False),
        ("%m, 1, %n", "%n, 1, 2", False),
        ("4, 5, 6", "7, 27, -1", False),
    ],
)
def test_a_view_is_left_to_the_scheduler_if_its_strides_nest(sizes: str, strides: str, nest: bool) -> None:
    view = "memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>"
    program = f"""func.func @f(%x: memref<?xf32>, %at: index, %m: index, %n: index, %value: f32) {{
      %three = arith.constant 3 : index
      %plane = arith.muli %n, %three : index
      %view = memref.reinterpret_cast %x to offset: [%at], sizes: [{sizes}], strides: [{strides}]
        : memref<?xf32> to {view}
      linalg.fill ins(%value : f32) outs(%view : {view})
      return
    }}"""
    assert ("sair.program" in imported(program)) == nest


@pytest.mark.parametrize(
    "reshape",
    [
        "collapse_shape %x [[0, 1]] : tensor<?x2xf32> into tensor<4xf32>",
        "expand_shape %x [[0, 1], [2]] output_shape [%n, %n, 2] : tensor<?x2xf32> into tensor<2x2x2xf32>",
    ],
)
@pytest.mark.parametrize(("engine", "fault"), [("jit", "elements"), ("interpreter", "sizes")])
def test_a_reshape_to_a_more_static_type_is_checked(reshape: str, engine: str, fault: str) -> None:
    text = f"func.func @main(%x: tensor<?x2xf32>, %n: index) {{\n%y = tensor.{reshape}\nreturn\n}}"
    assert fault in sair("run", "-", "--engine", engine, "x=zeros:1x2", "n=1", input=text, status=1).stderr


def test_a_long_chain_of_reshapes_is_cut_by_a_few_copies() -> None:
    flat, square = "tensor<4xi32>", "tensor<2x2xi32>"
    links = "".join(
        f"%y{i} = tensor.expand_shape %x{i} [[0, 1]] output_shape [2, 2] : {flat} into {square}\n"
        f"%x{i + 1} = tensor.collapse_shape %y{i} [[0, 1]] : {square} into {flat}\n"
        for i in range(100)
    )
    text = f"func.func @main(%x0: {flat}) -> {flat} {{ {links} return %x100 : {flat} }}"
    assert imported(text).count("memref.alloc") == 3
    assert "agrees" in sair("check", "-", "x0=random", input=text).stdout


def test_a_tensor_is_not_passed_through_the_blocks_that_do_not_use_it() -> None:
    branches = "".join(f"cf.cond_br %c, ^side{i}, ^next{i}\n^side{i}: cf.br ^next{i}\n^next{i}:" for i in range(5))
    text = f"""func.func @main(%x: tensor<4xi32>, %c: i1) -> tensor<4xi32> {{
      %y = arith.muli %x, %x : tensor<4xi32>
      {branches} return %y : tensor<4xi32>
    }}"""
    assert imported(text).count("memref.alloc") == 1
    assert not [line for line in imported(text).splitlines() if "cf." in line and "memref" in line]
    assert "agrees" in sair("check", "-", "x=random", "c=true", input=text).stdout


def test_blocks_that_never_run_may_use_any_tensor() -> None:
    text = """func.func @main(%x: tensor<4xi32>, %c: i1) -> tensor<4xi32> {
      cf.cond_br %c, ^side, ^made
    ^side:
      cf.br ^early
    ^early:
      return %x : tensor<4xi32>
    ^loop:
      cf.cond_br %c, ^loop, ^never
    ^never:
      return %y : tensor<4xi32>
    ^made:
      %y = arith.muli %x, %x : tensor<4xi32>
      return %y : tensor<4xi32>
    }"""
    assert "agrees" in sair("check", "-", "x=random", "c=true", input=imported(text)).stdout


@pytest.mark.parametrize("place", ["beside its branch", "at the end", "shared"])
def test_early_returns_share_their_frees(place: str, tmp_path: Path) -> None:
    """Each stretch makes a tensor and may return it. Every other tensor is read at the end, and the rest die soon."""
    kind, count = "tensor<4xi64>", 12
    stops = [f"^stop{i}: return %t{i + 1} : {kind}\n" for i in range(1 if place == "shared" else count)]
    stretches = "".join(
        f"""%t{i + 1} = arith.addi %t{i}, %t{i} : {kind}
        %k{i} = arith.constant {i} : i64
        %stops{i} = arith.cmpi eq, %n, %k{i} : i64
        cf.cond_br %stops{i}, ^stop{i % len(stops)}, ^next{i}
        {stops[i] if place == "beside its branch" else ""}
        ^next{i}:"""
        for i in range(count)
    )
    sums = "".join(
        f"%s{i + 2} = arith.addi {f'%s{i}' if i else '%t0'}, %t{i + 2} : {kind}\n" for i in range(0, count, 2)
    )
    calls = "".join(
        f"""%n{i} = arith.constant {i} : i64
        %r{i} = call @stop(%ones, %n{i}) : ({kind}, i64) -> {kind}
        %e{i} = tensor.extract %r{i}[%c0] : {kind}\n"""
        for i in range(count + 1)
    )
    types = ", ".join(["i64"] * (count + 1))
    text = f"""func.func private @stop(%t0: {kind}, %n: i64) -> {kind} {{
      {stretches} {sums} return %s{count} : {kind}
      {"" if place == "beside its branch" else "".join(stops)}
    }}
    func.func @cases(%n: index, %flag: i1) -> ({types}) {{
      %c0 = arith.constant 0 : index
      %ones = arith.constant dense<1> : {kind}
      {calls} return {", ".join(f"%e{i}" for i in range(count + 1))} : {types}
    }}"""
    assert imported(text).count("memref.dealloc") < 4 * count
    check_results_and_frees(text, tmp_path)


def test_slices_of_slices_are_updated_in_place_but_for_a_few_copies() -> None:
    def part(depth: int) -> str:
        return f"tensor<{101 - depth}xi32>"

    down = [
        f"%x{i + 1} = tensor.extract_slice %x{i}[1] [{100 - i}] [1] : {part(i)} to {part(i + 1)}" for i in range(100)
    ]
    up = [
        f"%y{i} = tensor.insert_slice %y{i + 1} into %x{i}[1] [{100 - i}] [1] : {part(i + 1)} into {part(i)}"
        for i in reversed(range(100))
    ]
    start = f"%x0 = arith.addi %x, %x : {part(0)}"
    update = f"%y100 = linalg.mul ins(%x100, %x100 : {part(100)}, {part(100)}) outs(%x100 : {part(100)}) -> {part(100)}"
    body = "\n".join([start, *down, update, *up])
    text = f"func.func @main(%x: {part(0)}) -> {part(0)} {{ {body} return %y0 : {part(0)} }}"
    assert imported(text).count("memref.alloc") == 2
    assert "agrees" in sair("check", "-", "x=random", input=text).stdout


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.mlir")), ids=lambda path: path.stem)
def test_both_printed_forms_read_back(path: Path) -> None:
    custom = sair("opt", path).stdout
    assert sair("opt", "-", input=custom).stdout == custom
    assert sair("opt", "-", input=sair("opt", path, "--mlir-print-op-generic").stdout).stdout == custom
