"""An object gets along with the program that it is linked into, and with the processor under it."""

import re
import signal
from pathlib import Path

import pytest
from harness import execute, sair

pytestmark = pytest.mark.usefixtures("scratch")

HALVES = """memref.global @calls : memref<i32> = dense<0>
func.func @square(%A: memref<?xf16>, %B: memref<?xf32>) {
  linalg.mul ins(%B, %B : memref<?xf32>, memref<?xf32>) outs(%B : memref<?xf32>)
  linalg.add ins(%A, %A : memref<?xf16>, memref<?xf16>) outs(%A : memref<?xf16>)
  %calls = memref.get_global @calls : memref<i32>
  %one = arith.constant 1 : i32
  memref.store %one, %calls[] : memref<i32>
  return
}"""
CALLS_HALVES = """extern int calls;
int main(int count, char **words) {
  uint16_t a[99] = {[98] = 0x3C00};
  float b[99] = {[98] = 3};
  SairMemref_1d_f16 A = sair_memref_1d_f16(a, 99);
  SairMemref_1d_f32 B = sair_memref_1d_f32(b, 99);
  SairFault fault;
  if (count > 1) _mlir_ciface_square(&A, &B);
  if (_sair_checked_square(&fault, &A, &B)) puts(fault.message);
  else printf("%x %g %d", a[98], b[98], calls);
}"""


def compile_text(text: str, *options: str, output: str = "code.o", status: int = 0) -> str:
    Path("code.txt").write_text(text)
    return sair("compile", "code.txt", "-o", output, "--header", "code.h", *options, status=status).stderr


def link(source: str, *words: str, compiler: str = "cc") -> str:
    includes = "".join(f"#include <{name}.h>\n" for name in ("assert", "math", "stdio", "stdlib", "string"))
    Path("main.c").write_text(f'{includes}#include "code.h"\n{source}')
    execute(compiler, "-Wall", "-Werror", "-fno-builtin", "main.c", *(words or ["code.o"]), "-lm")
    return "./a.out"


def exported(file: str = "code.o") -> set[str]:
    return set(execute("nm", "--extern-only", "--defined-only", "--format=just-symbols", file).stdout.split())


def run_on(target: str, processor: str, *options: str) -> str:
    compile_text(HALVES, f"--target={target}", *options)
    program = link(CALLS_HALVES, "code.o", "-static", compiler=f"{target}-linux-gnu-gcc")
    return execute(f"qemu-{target}", "-cpu", processor, program).stdout.strip()


@pytest.mark.parametrize(
    ("target", "processor", "options"),
    [
        ("x86_64", "qemu64", []),
        ("x86_64", "qemu64", ["--cpu=x86-64-v4,x86-64,haswell"]),
        ("x86_64", "max", ["--cpu=znver4,haswell"]),
        ("aarch64", "cortex-a53", []),
        ("aarch64", "cortex-a53", ["--cpu=generic,neoverse-v2"]),
        ("aarch64", "neoverse-n1", ["--cpu=neoverse-v2,cortex-a76"]),
        ("aarch64", "max", ["--cpu=neoverse-v2"]),
    ],
)
def test_an_object_runs_where_one_of_its_versions_can(target: str, processor: str, options: list[str]) -> None:
    assert run_on(target, processor, *options) == "4000 9 1"


@pytest.mark.parametrize(
    ("target", "processor", "cpus", "missing"),
    [
        ("x86_64", "Nehalem", "x86-64-v4,sandybridge", "avx"),
        ("x86_64", "max,-avx2,-bmi2", "haswell", "avx2 bmi2"),
        ("aarch64", "cortex-a53", "neoverse-n1", "fullfp16 dotprod"),
    ],
)
def test_otherwise_it_names_what_is_missing(target: str, processor: str, cpus: str, missing: str) -> None:
    message = f"this processor lacks features that the code needs: {missing}"
    assert run_on(target, processor, f"--cpu={cpus}") == message
    aborted = execute(f"qemu-{target}", "-cpu", processor, "a.out", "abort", status=-signal.SIGABRT)
    assert f"code.txt:2:1: error: {message}" in aborted.stderr


@pytest.mark.parametrize(("processor", "is_fused"), [("max", True), ("Nehalem", False)])
@pytest.mark.parametrize("cpus", ["x86-64,x86-64-v3", "x86-64-v3,x86-64"])
def test_the_best_version_runs(cpus: str, processor: str, is_fused: bool) -> None:
    """Only the better one has an instruction that fuses a product into a sum, which changes the last bits."""
    compile_text("def dot(X: f32[n], Y: f32[n], S: f32[1]) { S[k] = sum[i](X[i] * Y[i]) }", "--target=x86_64",
                 f"--cpu={cpus}", output="code.s")  # fmt: skip
    assert "vfmadd" in Path("code.s").read_text()
    source = """int main(void) {
      float x[4096] = {-1, [2048] = 1 + 0x1p-13}, y[4096] = {1, [2048] = 1 - 0x1p-13}, s;
      for (int at = 2048; at > 1; at /= 2) {
        SairMemref_1d_f32 X = sair_memref_1d_f32(x, 4096), Y = sair_memref_1d_f32(y, 4096);
        SairMemref_1d_f32 S = sair_memref_1d_f32(&s, 1);
        _mlir_ciface_dot(&X, &Y, &S);
        if (s) return puts("fused"), 0;
        x[at / 2] = x[at], y[at / 2] = y[at], x[at] = 0;
      }
    }"""
    program = link(source, "code.s", compiler="x86_64-linux-gnu-gcc")
    assert bool(execute("qemu-x86_64", "-cpu", processor, program).stdout) == is_fused


@pytest.mark.parametrize(("target", "key"), [("x86_64", "arch"), ("aarch64", "cpu")])
def test_llvm_knows_each_cpu_and_that_it_has_the_features_that_we_use(target: str, key: str) -> None:
    text = "func.func @f() { return }"
    cpus = compile_text(text, "--target", target, "--cpu=?", status=1).partition("are:")[2].split()
    assert len(cpus) > 50
    source = "".join(f'[[gnu::target("{key}={cpu}")]] void f{i}() {{}}' for i, cpu in enumerate(cpus))
    clang = execute(
        "clang-19", "-std=c23", "-target", target, "-S", "-emit-llvm", "-o-", "-xc", "-", input=source
    ).stdout
    known = dict(re.findall(r'"target-cpu"="([^"]*)" "target-features"="([^"]*)"', clang))
    for cpu in cpus:
        assert not compile_text(text, "--target", target, "--cpu", cpu, output="code.ll")
        ours = re.findall(r'"target-features"="([^"]*)" "tune-cpu"="' + cpu, Path("code.ll").read_text())
        assert set(max(ours, key=len).split(",")) <= set(known[cpu].split(",")) or cpu in ("generic", "x86-64"), cpu


def test_a_descriptor_that_does_not_fit_its_type_is_a_fault() -> None:
    compile_text("func.func @f(%A: memref<?x3xf32>) { return }")
    source = """static void try(SairMemref_2d_f32 A) {
        SairFault fault;
        puts(_sair_checked_f(&fault, &A) ? fault.message : "fine");
      }
      int main(void) {
        try((SairMemref_2d_f32){0, 0, 0, {2, 4}, {4, 1}});
        try((SairMemref_2d_f32){0, 0, 0, {2, 3}, {1, 2}});
        try((SairMemref_2d_f32){0, 0, 6, {2, 3}, {3, 1}});
        try((SairMemref_2d_f32){0, 0, 0, {1, 3}, {9, 1}});
        try((SairMemref_2d_f32){0, 0, 6, {0, 3}, {0, 0}});
      }"""
    wrongs = [("size 1", 4, 3), ("stride 0", 1, 3), ("the offset", 6, 0)]
    messages = [f"{what} of '%A' is {given}, but its type needs {needed}" for what, given, needed in wrongs]
    assert execute(link(source)).stdout.splitlines() == [*messages, "fine", "fine"]


def test_a_vector_reaches_any_version_from_the_same_registers() -> None:
    text = """func.func @f(%v: vector<4xi32>) -> i32 {
      %sum = vector.reduction <add>, %v : vector<4xi32> into i32
      return %sum : i32
    }"""
    compile_text(text, "--cpu=generic,native")
    source = """typedef int Vector __attribute__((vector_size(16)));
      int f(Vector);
      int main(void) { return f((Vector){1, 2, 3, 4}) != 10; }"""
    execute(link(source))


@pytest.mark.parametrize("name", ["tanh", "qsort", "environ", "atexit", "strlcpy", "rsqrtf", "_start", "__udivti3"])
def test_no_name_of_the_c_library_is_replaced(name: str) -> None:
    assert f"'_mlir_ciface_{name}'" in compile_text(f"func.func @{name}() {{ return }}")
    assert exported() == {f"_mlir_ciface_{name}", f"_sair_checked_{name}"}
    assert f"'{name}'" in compile_text(f"memref.global @{name} : memref<i32> = dense<1>")
    assert not exported()


@pytest.mark.parametrize("linker", ["bfd", "gold"])
@pytest.mark.parametrize("threads", ["1", "3"])
def test_an_object_carries_only_the_support_that_it_uses_and_keeps_it_private(threads: str, linker: str) -> None:
    compile_text(HALVES, "--threads", threads)
    assert exported() == {"calls", "square", "_mlir_ciface_square", "_sair_checked_square"}
    imports = execute("nm", "--undefined-only", "--format=just-symbols", "code.o").stdout.split()
    assert ("pthread_create" in imports) == (threads != "1") and "mmap" not in imports
    assert len(imports) == len(set(imports))
    assert execute(link(CALLS_HALVES, "code.o", f"-fuse-ld={linker}", "-Wl,--gc-sections")).stdout == "4000 9 1"


def test_main_yields_to_that_of_a_c_program() -> None:
    compile_text("func.func @main() -> i32 { %x = arith.constant 7 : i32\nreturn %x : i32 }")
    execute(link("int main(void) { return _mlir_ciface_main() + 1; }"), status=8)
    execute(link(""), status=7)


def test_a_prefix_goes_before_every_symbol() -> None:
    pair = "func.func @free(%x: i32) -> (i32, i32) { return %x, %x : i32, i32 }"
    assert not compile_text(HALVES + pair, "--prefix=my_", "--threads=2")
    entries = {f"{kind}my_{name}" for kind in ("", "_mlir_ciface_", "_sair_checked_") for name in ("square", "free")}
    assert exported() == {"my_calls", *entries}
    execute(link("int main(void) { SairResults_my_free r; _mlir_ciface_my_free(&r, 3); return r.result1; }"), status=3)
    compile_text(HALVES + pair, "--prefix=my_", "--threads=2", output="code.so")
    listed = execute("nm", "--dynamic", "--defined-only", "--format=just-symbols", "code.so").stdout
    assert set(listed.split()) == {"my_calls", *entries}
    for prefix in "1a", "a b", "a*/":
        assert f"the prefix '{prefix}'" in compile_text(HALVES, f"--prefix={prefix}", status=1)


@pytest.mark.parametrize("output", ["code.o", "./code.so"])
def test_a_public_global_is_one_variable_for_both_sides(output: str) -> None:
    text = """memref.global @scale : memref<i32> = dense<2>
      memref.global constant @unused : memref<2xi64> = dense<[5, 6]>
      memref.global "private" @hidden : memref<i32> = dense<2>
      func.func @get() -> i32 {
        %scale = memref.get_global @scale : memref<i32>
        %x = memref.load %scale[] : memref<i32>
        return %x : i32
      }"""
    compile_text(text, output=output)
    assert "hidden" not in exported(output)
    source = "extern int scale; extern const long unused[]; int main(void) { scale += unused[1]; return get(); }"
    execute(link(source, output), status=8)


def test_narrow_integers_are_extended_as_they_say() -> None:
    compile_text("""func.func private @take(memref<i8>, i8 {llvm.zeroext}, i16 {llvm.signext}, i16 {sair.unsigned})
      func.func @low(%m: memref<i8>, %x: i32) -> (i8 {llvm.zeroext}) {
        %byte = arith.trunci %x : i32 to i8
        %word = arith.trunci %x : i32 to i16
        call @take(%m, %byte, %word, %word) : (memref<i8>, i8, i16, i16) -> ()
        return %byte : i8
      }""")
    source = """void take(void *a, void *b, long c, int byte, int word, int bits) {
        assert(byte == 0xF0 && word == -16 && bits == 0xFFF0);
      }
      int wide(void *, void *, long, int) __asm__("low");
      int main(void) { return wide(0, 0, 0, 0x1234FFF0) != 0xF0 || low(0, 0, 0, 0x1234FFF0) != 0xF0; }"""
    execute(link(source))


def test_a_header_spells_unsigned_types() -> None:
    compile_text("def raise_by(step: u8, X: u8[n], Y: u16[n]) { Y[i] = u16(X[i]) + u16(step) }")
    source = """int main(void) {
      uint8_t x = 200;
      uint16_t y;
      SairMemref_1d_u8 X = sair_memref_1d_u8(&x, 1);
      SairMemref_1d_u16 Y = sair_memref_1d_u16(&y, 1);
      void (*entry)(uint8_t, const SairMemref_1d_u8 *, const SairMemref_1d_u16 *) = _mlir_ciface_raise_by;
      entry(250, &X, &Y);
      return y != 450;
    }"""
    execute(link(source))


def test_an_external_function_may_free_an_array_or_give_one_and_a_fault_then_frees_neither_twice() -> None:
    compile_text("""func.func private @swap(memref<?xi8>) -> memref<?xi8> attributes {llvm.emit_c_interface}
      func.func private @make(%n: index) -> memref<?xi8> {
        %mine = memref.alloc(%n) : memref<?xi8>
        return %mine : memref<?xi8>
      }
      func.func @trade(%n: index, %is_fine: i1) {
        %mine = call @make(%n) : (index) -> memref<?xi8>
        %theirs = call @swap(%mine) : (memref<?xi8>) -> memref<?xi8>
        memref.dealloc %theirs : memref<?xi8>
        cf.assert %is_fine, "no deal"
        return
      }""")
    source = """typedef struct { char *allocated, *aligned; long offset, size, stride; } Array;
      void _mlir_ciface_swap(Array *result, Array *given) {
        free(given->allocated);
        char *bytes = malloc(1);
        *result = (Array){bytes, bytes, 0, 1, 1};
      }
      int main(void) {
        SairFault fault;
        for (long size = 1; size < 1 << 24; size *= 30)
          assert(!_sair_checked_trade(&fault, size, true) && _sair_checked_trade(&fault, size, false));
      }"""
    execute(link(source, "code.o", "-fsanitize=address"))
