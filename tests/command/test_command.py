"""The command: its arguments, outputs, messages and exit statuses."""

import json
import os
import re
import resource
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import COMMAND, ROOT, execute, sair

MATMUL = ROOT / "examples/matmul.ix"
SMALL = ["A=random:3x4", "B=random:4x5", "C=zeros:3x5"]
AXPY = "def axpy(alpha: f32, X: f32[n], Y: f32[n]) { Y[i] = alpha * X[i] + Y[i] }"
FOREVER = """
func.func private @printNewline()
func.func @main() {
  scf.while : () -> () {
    %true = arith.constant true
    scf.condition(%true)
  } do {
    func.call @printNewline() : () -> ()
    scf.yield
  }
  return
}"""
SAVING = ["run --out f.npz", "compile --header f.h -o f.o", "compile -o f.so", "opt -o f", "tune --budget=0 -o f"]
PRINTING = ["run", "check", "opt", "bench", "explain", "tune --budget=0 -o -", "compile --help"]
INTERRUPTS = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM]

pytestmark = pytest.mark.usefixtures("scratch")


def identity(element: str) -> str:
    return f"func.func @f(%x: {element}) -> {element} {{ return %x : {element} }}"


def test_run_saves_written_arrays_and_results() -> None:
    text = "def f(X: i32[n], Y: i32[n]) -> i32 {\n Y[i] = 2 * X[i]\n total = sum[i](X[i])\n return total\n}"
    np.save("x.npy", np.arange(5, dtype=np.int32))
    sair("run", "-", "X=x.npy", "Y=zeros:5", "--out=out.npz", input=text)
    saved = {name: array.tolist() for name, array in np.load("out.npz").items()}
    assert saved == {"Y": [0, 2, 4, 6, 8], "result0": 10}


def test_only_memrefs_that_may_be_written_are_outputs() -> None:
    text = """
    func.func private @printMemrefF32(memref<*xf32>)
    func.func private @fill(%from: M, %to: M) {
      linalg.copy ins(%from : M) outs(%to : M)
      return
    }
    func.func @f(%read: M, %passed: M, %carried: M, %printed: M, %copied: M, %i: index) {
      call @fill(%read, %passed) : (M, M) -> ()
      %last = scf.for %j = %i to %i step %i iter_args(%m = %carried) -> M { scf.yield %m : M }
      memref.copy %copied, %last : M to M
      %unranked = memref.cast %printed : M to memref<*xf32>
      call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
      return
    }"""
    arrays = [f"{name}=zeros" for name in ("read", "passed", "carried", "printed", "copied")]
    sair("run", "-", *arrays, "i=1", "--out=out.npz", input=re.sub(r"\bM\b", "memref<2xf32>", text))
    assert np.load("out.npz").files == ["passed", "carried"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_last_member_of_a_name_counts_as_in_numpy() -> None:
    np.savez("in.npz", alpha=2.0, X=np.ones(2, np.float32), Y=np.ones(2, np.float32))
    with zipfile.ZipFile("in.npz", "a") as archive, archive.open("alpha.npy", "w") as member:
        np.save(member, 5.0)
    assert np.load("in.npz")["alpha"] == 5
    assert "[6, 6]" in sair("run", "-", "--inputs", "in.npz", input=AXPY).stdout


def test_an_archive_does_not_say_when_it_was_saved() -> None:
    sair("run", MATMUL, *SMALL, "--out=out.npz")
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.getinfo("C.npy").date_time == (1980, 1, 1, 0, 0, 0)


def test_a_function_without_outputs_saves_an_empty_archive() -> None:
    sair("run", "-", "--out", "out.npz", input="func.func @f() { return }")
    assert not np.load("out.npz").files


def test_run_lists_a_short_output_and_sums_up_a_long_one() -> None:
    np.save("short.npy", np.array([1, 0.1], np.float32))
    np.save("long.npy", np.array([*range(9), np.nan], np.float32))
    assert sair("run", "-", "alpha=1", "X=short.npy", "Y=zeros:2", input=AXPY).stdout == "Y: 2xf32 = [1, 0.1]\n"
    long = sair("run", "-", "alpha=1", "X=long.npy", "Y=zeros:10", input=AXPY).stdout
    assert long == "Y: 10xf32, min 0, mean 4, max 8, 1 NaN\n"


def test_an_assignment_overrides_the_archive() -> None:
    np.savez("in.npz", alpha=2.0, X=np.ones(2, np.float32), Y=np.ones(2, np.float32), unrelated=1)
    assert "[3, 3]" in sair("run", "-", "--inputs", "in.npz", input=AXPY).stdout
    assert "[6, 6]" in sair("run", "-", "--inputs", "in.npz", "alpha=5", input=AXPY).stdout


@pytest.mark.parametrize(
    ("element", "text", "shown"),
    [
        ("i1", "true", "true"),
        ("i8", "-128", "-128"),
        ("i8", "255", "-1"),
        ("i32", "0x10", "16"),
        ("i64", "18446744073709551615", "-1"),
        ("index", "010", "10"),
        ("f16", "0.1", "0.099976"),
        ("bf16", "3", "3"),
        ("f32", "-inf", "-inf"),
        ("f64", "1e-310", "1e-310"),
    ],
)
def test_a_scalar_arrives_as_written(element: str, text: str, shown: str) -> None:
    assert sair("run", "-", f"x={text}", input=identity(element)).stdout.endswith(f" = {shown}\n")


@pytest.mark.parametrize(
    ("element", "text"),
    [("i8", "256"), ("i8", "-129"), ("i1", "2"), ("i32", "1.5"), ("i64", "9" * 20), ("f32", ""), ("f64", "1e999")],
)
def test_a_scalar_that_does_not_fit_is_refused(element: str, text: str) -> None:
    assert "argument 'x'" in sair("run", "-", f"x={text}", input=identity(element), status=1).stderr


def test_random_arrays_follow_the_seed_and_the_range() -> None:
    def draw(*words: str) -> list[int]:
        sair("run", "-", "x=random:3..6", "--out", "out.npz", *words, input=identity("tensor<99xi32>"))
        return list(np.load("out.npz")["result0"])

    assert set(draw()) == {3, 4, 5}
    assert draw() == draw("--seed", "0") != draw("--seed", "1")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (SMALL[:2], "argument 'C' is missing"),
        ([*SMALL, "D=1"], "there is no argument 'D'"),
        ([*SMALL, "m=3"], "a call takes that size from its arrays"),
        (["A=random", *SMALL[1:]], "argument 'A' needs a shape"),
        (["A=random:3x", *SMALL[1:]], "argument 'A' is 'random:3x'"),
        (["A=random:12", *SMALL[1:]], "argument 'A' is f32[12], expected f32[m, k]"),
        (["A=zeros:9999999999x9999999999", *SMALL[1:]], "out of memory"),
        (["A=absent.npy", *SMALL[1:]], "absent.npy: error: cannot read"),
        ([*SMALL, "--entry", "other"], "no function 'other' is defined; the public ones are 'matmul'"),
        ([*SMALL, "--out", "absent/out.npz"], "absent/out.npz: error: cannot write"),
        ([*SMALL, "--out", "."], "cannot write"),
    ],
)
def test_a_refusal_says_what_is_wrong(words: list[str], message: str) -> None:
    assert message in sair("run", MATMUL, *words, status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["walk", MATMUL],
        ["run"],
        ["run", MATMUL, "stray"],
        ["run", MATMUL, "--colour"],
        ["run", MATMUL, "--entry"],
        ["run", MATMUL, "--threads", "0"],
        ["run", MATMUL, "--fp=fast"],
        ["run", MATMUL, "--check-bounds=yes"],
        ["run", MATMUL, "--header", "f.h"],
        ["run", MATMUL, *SMALL, "--out", "-"],
        ["compile", MATMUL, "-o", "f.o", "--header", "f.o"],
        ["help", "walk"],
        ["run", MATMUL, *SMALL, SMALL[0]],
        ["check", MATMUL, "--rtol", "-1"],
        ["compile", MATMUL],
    ],
)
def test_a_wrong_command_line_ends_with_status_2(words: list[str]) -> None:
    assert "sair --help" in sair(*words, status=2).stderr


def test_several_functions_need_an_entry() -> None:
    text = "func.func @f() { return }\nfunc.func @g() { return }"
    assert "name one of 'f', 'g'" in sair("run", "-", input=text, status=1).stderr
    sair("run", "-", "--entry", "g", input=text)


def test_a_diagnostic_shows_the_line_and_a_caret() -> None:
    lines = sair("opt", "-", input="func.func @f() {\n  return %x : f32\n}", status=1).stderr.splitlines()
    assert lines[0].startswith("<stdin>:2:10: error: ")
    assert lines[1:3] == ["  return %x : f32", "         ^"]


def test_a_failed_check_names_the_first_and_the_worst_element() -> None:
    np.save("x.npy", np.arange(4, dtype=np.float32))
    np.savez("want.npz", Y=[0, 1.5, 2, 7])
    words = ["check", "-", "alpha=1", "X=x.npy", "Y=zeros:4", "--expect", "want.npz"]
    assert sair(*words, input=AXPY, status=1).stderr == (
        "sair: error: 'Y' differs in 2 of 4 elements\n"
        "  first at [1]: got 1, expected 1.5\n"
        "  worst at [3]: got 3, expected 7\n"
    )
    assert "1 of 4" in sair(*words, "--atol", "0.5", input=AXPY, status=1).stderr
    sair(*words, "--rtol", "0.6", "--atol", "0", input=AXPY)


@pytest.mark.parametrize(
    ("got", "want", "flags", "agrees"),
    [
        (np.nan, np.nan, [], True),
        (np.nan, 1, [], False),
        (np.inf, np.inf, [], True),
        (1e38, np.inf, [], False),
        (1.00001, 1, [], True),
        (1.001, 1, [], False),
        (-0.0, 0.0, [], True),
        (-0.0, 0.0, ["--rtol=0", "--atol=0"], False),
    ],
)
def test_check_judges_special_values(got: float, want: float, flags: list[str], agrees: bool) -> None:
    np.savez("want.npz", result0=np.float32(want))
    sair("check", "-", f"x={got}", "--expect=want.npz", *flags, input=identity("f32"), status=int(not agrees))


@pytest.mark.parametrize(("name", "message"), [("C", "'C' is 3x5xf32, expected 2xf64"), ("D", "not an output")])
def test_check_refuses_an_archive_of_other_arrays(name: str, message: str) -> None:
    np.savez("want.npz", allow_pickle=False, **{name: np.zeros(2)})
    assert message in sair("check", MATMUL, *SMALL, "--expect", "want.npz", status=1).stderr


def test_verify_diagnostics_reports_both_kinds_of_difference() -> None:
    text = "// expected-error @+1 {{never}}\nfunc.func @f() { return }\n// -----\nfunc.func @g() { return %x : f32 }"
    errors = sair("opt", "-", "-split-input-file", "-verify-diagnostics", input=text, status=1).stderr
    assert '<stdin>:1:1: error: expected error "never" was not produced' in errors
    assert "<stdin>:4:25: error: unexpected error" in errors


def test_a_warning_is_shown_once_and_fails_nothing() -> None:
    text = "func.func @expf(%x: f32) -> f32 { %y = math.exp %x : f32 return %y : f32 }"
    assert sair("compile", "-", "-o", "f.o", "--fp=strict", input=text).stderr.count("<stdin>:1:1: warning: ") == 1


def test_markers_above_and_below_skip_other_markers() -> None:
    text = "// expected-error@below {{}}\n// expected-note @below {{}}\nfunc.func @f(%x: f32, %x: f32) { return }"
    sair("opt", "-", "--verify-diagnostics", input=text)
    sair("opt", "-", "--verify-diagnostics", input="nonsense\n// expected-error @above {{}}")


@pytest.mark.parametrize("extension", [".o", ".so", ".s", ".ll", ".bc"])
def test_compile_gives_the_same_bytes_every_time(extension: str) -> None:
    paths = [Path(name + extension) for name in ("first", "it's “the” sécond one")]
    for path in paths:
        sair("compile", MATMUL, "-o", path, "--threads", "all")
    assert b"_mlir_ciface_matmul" in paths[0].read_bytes()
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_a_failure_leaves_existing_files_alone() -> None:
    Path("old.o").write_text("old")
    sair("compile", "-", "-o", "old.o", input="nonsense", status=1)
    sair("compile", MATMUL, "-o", "old.o", "--header", "absent/f.h", status=1)
    sair("opt", "-", "-o", "old.o", input="nonsense", status=1)
    assert "expected .o" in sair("compile", MATMUL, "-o", "f.exe", status=1).stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"old.o": "old"}


def test_an_input_is_never_the_output() -> None:
    np.savez("in.npz", A=np.ones((3, 4), np.float32))
    assert "is an input" in sair("run", MATMUL, *SMALL[1:], "--inputs=in.npz", "--out=./in.npz", status=1).stderr
    assert np.load("in.npz").files == ["A"]


@pytest.mark.parametrize("header", ["./f.o", "here/f.o"])
@pytest.mark.parametrize("exists", [False, True])
def test_the_code_and_the_header_cannot_share_a_file(header: str, exists: bool) -> None:
    Path("here").symlink_to(".")
    if exists:
        Path("f.o").touch()
    assert "cannot hold both" in sair("compile", MATMUL, "-o", "f.o", "--header", header, status=1).stderr
    assert {path.name: path.stat().st_size for path in Path().glob("*f.o")} == ({"f.o": 0} if exists else {})


def test_an_output_keeps_its_link_and_its_mode() -> None:
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    sair("opt", MATMUL, "-o", "link")
    assert Path("link").is_symlink()
    assert Path("real").read_text() == sair("opt", MATMUL, "-o", "/dev/stdout").stdout
    assert Path("real").stat().st_mode & 0o777 == 0o600


def test_a_file_behind_standard_output_keeps_what_it_holds() -> None:
    execute("sh", "-c", '{ echo before; "$0" opt "$1" -o /dev/stdout; echo after; } > log', COMMAND, MATMUL)
    assert Path("log").read_text() == f"before\n{sair('opt', MATMUL).stdout}after\n"


@pytest.mark.parametrize("words", SAVING)
def test_a_full_disk_leaves_no_part_of_a_file(words: str) -> None:
    def limit_files() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command, *options, output = words.split()
    Path(output).write_text("old")
    assert "cannot write" in sair(command, MATMUL, *SMALL, *options, output, preexec_fn=limit_files, status=1).stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {output: "old"}


@pytest.mark.parametrize("words", PRINTING)
def test_a_full_or_closed_standard_output_is_an_error_and_no_signal(words: str) -> None:
    command, *options = words.split()
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:
        assert "No space left" in sair(command, MATMUL, *SMALL, *options, stdout=full, status=1).stderr
        assert "the pipe is closed" in sair(command, MATMUL, *SMALL, *options, stdout=closed, status=1).stderr


def test_a_closed_pipe_ends_a_function_that_prints_for_ever() -> None:
    reader, writer = os.pipe()
    os.close(reader)
    assert "the pipe is closed" in sair("run", "-", input=FOREVER, stdout=writer, status=1).stderr
    os.close(writer)


def test_a_text_without_end_is_refused() -> None:
    assert "longer than the limit of 1 GiB" in sair("opt", "/dev/zero", status=1).stderr


def hear_interrupts() -> None:
    for number in INTERRUPTS:
        signal.signal(number, signal.SIG_DFL)


def start(*words: object, stderr: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
    command = [str(word) for word in (COMMAND, *words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, preexec_fn=hear_interrupts)


@pytest.mark.parametrize("interrupt", INTERRUPTS)
@pytest.mark.parametrize("words", ["run --out out.npz", "check", "bench", "tune -o tuned.sair"])
def test_an_interrupt_ends_a_call_and_writes_nothing(words: str, interrupt: signal.Signals) -> None:
    Path("forever.mlir").write_text(FOREVER)
    with start(*words.split(), "forever.mlir") as process:
        assert process.stdout and process.stdout.read(1)
        process.send_signal(interrupt)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (1, b"sair: error: interrupted\n")
    assert os.listdir() == ["forever.mlir"]


@pytest.mark.parametrize("interrupt", INTERRUPTS)
def test_an_interrupt_while_linking_leaves_nothing(scratch: Path, interrupt: signal.Signals) -> None:
    Path("cc").write_text(f"#!/bin/sh\nkill -{interrupt.value} $PPID")
    Path("cc").chmod(0o755)
    here = os.environ | {"PATH": str(scratch), "TMPDIR": str(scratch)}
    assert "interrupted" in sair("compile", MATMUL, "-o", "f.so", env=here, preexec_fn=hear_interrupts, status=1).stderr
    assert os.listdir() == ["cc"]


def test_a_stray_access_is_located_unless_checks_are_off() -> None:
    text = (
        "func.func @f(%X: memref<4xf32>, %i: index) -> f32 { %x = memref.load %X[%i] : memref<4xf32> return %x : f32 }"
    )
    words = ["run", "-", "X=zeros", f"i={2**58}"]
    assert "--no-check-bounds" in sair(*words, "--no-check-bounds", input=text, status=1).stderr
    for flags in [], ["--check-bounds"]:
        assert "<stdin>:1:" in sair(*words, *flags, input=text, status=1).stderr


def test_bench_prints_json() -> None:
    begun = time.monotonic()
    times = json.loads(sair("bench", MATMUL, *SMALL, "--json").stdout)
    assert 0 < times["best_seconds"] <= times["median_seconds"]
    assert 0 < times["compile_seconds"] + times["best_seconds"] * times["calls"] < time.monotonic() - begun


def test_tune_writes_a_scheduled_program_that_is_right() -> None:
    sizes = ["A=random:40x50", "B=random:50x60", "C=zeros:40x60"]
    assert "tried" in sair("tune", MATMUL, *sizes, "-o", "tuned.sair", "--budget", "0.5").stdout
    assert "loop_nest" in Path("tuned.sair").read_text()
    sair("run", MATMUL, *SMALL, "--engine=interpreter", "--out=want.npz")
    sair("check", "tuned.sair", *SMALL, "--expect=want.npz")


def test_ctrl_c_makes_tune_write_the_best_so_far() -> None:
    terminal, its_other_end = os.openpty()
    sizes = ["A=random:90x90", "B=random:90x90", "C=zeros:90x90"]
    with start("tune", MATMUL, *sizes, "-o", "tuned.sair", "--budget=100", stderr=its_other_end) as process:
        os.close(its_other_end)
        assert b"[" in os.read(terminal, 100), "a terminal gets a progress bar"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    os.close(terminal)
    sair("check", "tuned.sair", *SMALL)


def test_explain_shows_loops_buffers_and_reasons() -> None:
    sizes = ["A=zeros:2000x2000", "B=zeros:2000x2000", "C=zeros:2000x2000"]
    text = sair("explain", MATMUL, *sizes, "--cpu=x86-64-v3").stdout
    assert all(words in text for words in ("256 bits", "on threads", " lanes", "unrolled by", "buffer ", "KiB", "// "))
    assert re.search(
        r", scalar +// the naive schedule", sair("explain", MATMUL, "--schedule=naive", "--threads=1").stdout
    )


def test_explain_says_why_a_recurrence_stays_scalar() -> None:
    text = "def f(X: f32[n], Y: f32[n]) { Y[i] = tanh((Y[i - 1] else 0) + X[i]) }"
    assert re.search(r", serial, scalar +// .*iteration", sair("explain", "-", input=text).stdout)


def test_explain_draws_a_cluster_for_each_loop() -> None:
    graph, tree = (sair("explain", MATMUL, *flags).stdout for flags in (["--dot"], []))
    assert graph.startswith("digraph {") and graph.count("{") == graph.count("}") and " -> " in graph
    assert graph.count("subgraph cluster") == sum(line.lstrip().startswith("for ") for line in tree.splitlines())


@pytest.mark.parametrize("command", ["run", "check", "compile", "opt", "bench", "explain", "tune"])
def test_the_examples_in_the_help_work(command: str) -> None:
    Path("softmax.ix").symlink_to(ROOT / "examples/softmax.ix")
    zeros = np.zeros((4, 1000), np.float32)
    np.save("x.npy", zeros)
    np.savez("in.npz", X=zeros, Y=zeros)
    np.savez("want.npz", Y=zeros + 0.001)
    examples = sair(command, "--help").stdout.split("Examples:\n")[1].splitlines()
    assert examples[0] in sair("--help").stdout
    for example in examples:
        sair(*example.split()[1:])


def test_help_takes_a_command() -> None:
    assert sair("help", "run").stdout == sair("run", "--help").stdout
