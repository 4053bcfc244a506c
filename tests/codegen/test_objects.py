"""Objects, shared libraries and headers, as a C program uses them."""

import re
import signal
from pathlib import Path

import pytest
from harness import COMMAND, execute, sair

HERE = Path(__file__).parent
STRICT_C = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def build(folder: Path, name: str, *options: str, link: tuple[str, ...] = ()) -> Path:
    """Links NAME.c with the object of NAME.mlir. A driver tests with `assert`."""
    sair("compile", HERE / f"{name}.mlir", "-o", folder / "code.o", "--header", folder / "code.h", *options)
    execute("cc", *STRICT_C, "-I", folder, HERE / f"{name}.c", folder / "code.o", "-lm", *link, "-o", folder / name)
    return folder / name


def compile_text(folder: Path, text: str, output: str, *options: str, status: int = 0) -> str:
    (folder / "code.mlir").write_text(text)
    return sair("compile", "code.mlir", "-o", output, *options, cwd=folder, status=status).stderr


def test_values_cross_each_convention_in_both_directions(tmp_path: Path) -> None:
    execute(build(tmp_path, "conventions"))
    execute("c++", *STRICT_C, "-fsyntax-only", "-x", "c++", tmp_path / "code.h")


def test_many_values_cross_the_default_convention(tmp_path: Path) -> None:
    """The results are too many for registers, so C and LLVM both return them through a hidden pointer."""
    names, types = [f"%x{n}" for n in range(40)], ", ".join(["i64"] * 40)
    parameters = ", ".join(f"{name}: i64" for name in names)
    text = f"func.func @f({parameters}) -> ({types}) {{ return {', '.join(reversed(names))} : {types} }}"
    compile_text(tmp_path, text, "code.o")
    caller = f"""struct {{ long x[40]; }} f({", ".join(["long"] * 40)});
    int main(void) {{
      for (int n = 0; n < 40; n++)
        if (f({", ".join(map(str, range(40)))}).x[n] != 39 - n) return 1;
    }}"""
    execute("cc", "code.o", "-x", "c", "-", "-lm", input=caller, cwd=tmp_path)
    execute(tmp_path / "a.out")


def test_any_name_compiles_links_and_reaches_its_own_function(tmp_path: Path) -> None:
    execute(build(tmp_path, "names"))
    includes = [word for name in ("cmath", "cstdlib", "unistd.h", "sys/select.h") for word in ("-include", name)]
    execute("c++", *STRICT_C, "-fsyntax-only", *includes, "-x", "c++", tmp_path / "code.h")


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_fault_is_reported_and_frees_everything(tmp_path: Path, threads: str) -> None:
    driver = build(tmp_path, "faults", "--threads", threads, link=("-fopenmp", "-Wl,--wrap=malloc,--wrap=free"))
    aborted = execute(driver, status=-signal.SIGABRT)
    assert re.fullmatch(r".*faults.mlir:\d+:\d+: error: 100% wrong: 40 is not above 40\n", aborted.stderr)


@pytest.mark.parametrize("name", ["_sair_checked_f", "sair.report", ".Ltmp0", "g@version"])
def test_an_external_function_cannot_take_a_name_that_the_object_needs(tmp_path: Path, name: str) -> None:
    text = f'func.func private @"{name}"() func.func @f() {{ call @"{name}"() : () -> () return }}'
    assert f"'{name}': the object needs that name" in compile_text(tmp_path, text, "code.o", status=1)


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_a_library_is_linked_even_if_the_standard_streams_are_closed(tmp_path: Path, target: str) -> None:
    script = '"$0" compile "$1" -o code.so --target "$2" <&- >&- 2>&-'
    execute("sh", "-c", script, COMMAND, HERE / "faults.mlir", target, cwd=tmp_path)
    assert "_sair_checked_churn" in execute("nm", "--dynamic", tmp_path / "code.so").stdout


@pytest.mark.parametrize("extension", ["s", "ll", "bc"])
def test_other_tools_take_the_text_and_the_bitcode(tmp_path: Path, extension: str) -> None:
    sair("compile", HERE / "conventions.mlir", "-o", f"code.{extension}", "--header", "code.h", cwd=tmp_path)
    execute("clang-19", "-I.", HERE / "conventions.c", f"code.{extension}", "-lm", cwd=tmp_path)
    execute("./a.out", cwd=tmp_path)


def test_what_llvm_cannot_take_is_refused(tmp_path: Path) -> None:
    vector = "func.func @f(%v: vector<9000xf32>) { return }"
    assert "the limit is 8192 elements" in compile_text(tmp_path, vector, "code.o", status=1)
    data = """memref.global @g : memref<1000000000xf32> = dense<1.0>
      func.func @f() -> memref<1000000000xf32> {
        %g = memref.get_global @g : memref<1000000000xf32>
        return %g : memref<1000000000xf32>
      }"""
    assert "more than 1536 MiB" in compile_text(tmp_path, data, "code.o", status=1)


def test_a_missing_linker_is_named(tmp_path: Path) -> None:
    done = sair("compile", HERE / "faults.mlir", "-o", tmp_path / "code.so", status=1, env={"PATH": str(tmp_path)})
    assert "cannot run 'cc'" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("option", ["--cpu=i386", "--cpu=", "--cpu=k8 core2", "--target=i686", "--target=arm64-coff"])
def test_a_bad_target_is_refused(tmp_path: Path, option: str) -> None:
    refusal = compile_text(tmp_path, "func.func @f() { return }", "code.o", option, status=1)
    assert f"'{option.partition('=')[2]}' is not" in refusal


def test_a_long_function_is_split_into_its_nests(tmp_path: Path) -> None:
    """Each nest carries a mask out, and has a stack array of its own."""
    nest = """%cell{n} = memref.alloca() : memref<2xi32>
    %m{n} = scf.for %i = %c0 to %size step %c1 iter_args(%mask = %m{previous}) -> vector<8xi1> {{
      %x = vector.load %A[%c0] : memref<?xi32>, vector<8xi32>
      %y = arith.muli %x, %x : vector<8xi32>
      %z = arith.select %mask, %x, %y : vector<8xi1>, vector<8xi32>
      %sum = vector.reduction <add>, %z : vector<8xi32> into i32
      %odd = arith.andi %i, %c1 : index
      memref.store %sum, %cell{n}[%c0] : memref<2xi32>
      memref.store %sum, %cell{n}[%c1] : memref<2xi32>
      %kept = memref.load %cell{n}[%odd] : memref<2xi32>
      memref.store %kept, %A[%i] : memref<?xi32>
      %less = arith.cmpi slt, %x, %y : vector<8xi32>
      scf.yield %less : vector<8xi1>
    }}\n"""
    text = """func.func @f(%A: memref<?xi32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %size = memref.dim %A, %c0 : memref<?xi32>
      %m0 = vector.create_mask %c1 : vector<8xi1>\n"""
    text += "".join(nest.format(n=n + 1, previous=n) for n in range(140)) + "return\n}"
    compile_text(tmp_path, text, "code.ll")
    assert (tmp_path / "code.ll").read_text().count("define internal") >= 140
    sair("check", tmp_path / "code.mlir", "A=random:9")


def test_thousands_of_checks_in_a_row_keep_their_order(tmp_path: Path) -> None:
    stores = "".join(
        f"%i{n} = arith.constant {n} : index\nmemref.store %x, %A[%i{n}] : memref<?xf32>\n" for n in range(2500)
    )
    (tmp_path / "code.mlir").write_text(f"func.func @f(%A: memref<?xf32>, %x: f32) {{\n{stores}return\n}}")
    sair("check", tmp_path / "code.mlir", "A=zeros:2500", "x=3")
    assert "index 2400 is out" in sair("run", tmp_path / "code.mlir", "A=zeros:2400", "x=3", status=1).stderr


def test_only_an_aligned_store_bypasses_the_caches(tmp_path: Path) -> None:
    text = """func.func @f(%A: memref<?xf32>, %i: index, %j: index, %v: vector<8xf32>) {
      vector.store %v, %A[%i] {nontemporal = true} : memref<?xf32>, vector<8xf32>
      vector.store %v, %A[%j] {nontemporal = true, alignment = 32} : memref<?xf32>, vector<8xf32>
      return
    }"""
    compile_text(tmp_path, text, "code.s", "--target=x86_64", "--cpu=x86-64-v3")
    assert re.findall("vmovnt|sfence", (tmp_path / "code.s").read_text()) == ["vmovnt", "sfence"]


def test_a_perf_map_names_the_code() -> None:
    script = '"$0" run "$1" n=3 bad=-1 --perf-map >/dev/null & wait; cat /tmp/perf-$!.map; rm /tmp/perf-$!.map'
    listing = execute("sh", "-c", script, COMMAND, HERE / "faults.mlir").stdout
    assert re.search(r"^[0-9a-f]{8,} [0-9a-f]+ _sair_checked_churn$", listing, re.MULTILINE)
