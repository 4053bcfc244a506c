"""The cache on disk. An entry that is compiled is renamed into place, so a new inode shows that it was not found."""

import os
import resource
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, COMMAND, execute
from harness import sair as command

import sair

SCALE = "def scale(X: f32[64], Y: f32[64]) { Y[i] = 2 * X[i] }"
RUN = "run", "scale.ix", "X=random", "Y=zeros"
X = np.arange(64, dtype=np.float32)


@pytest.fixture(autouse=True)
def cache(scratch: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("SAIR_CACHE", str(scratch / "cache"))
    Path("scale.ix").write_text(SCALE)
    return scratch / "cache" / f"code-{os.geteuid()}"


def entries() -> dict[Path, int]:
    return {path: path.stat().st_ino for path in Path().rglob("code-*/*/*")}


def table(values: np.ndarray) -> str:
    kind = f"tensor<{len(values)}xf32>"
    return f"""func.func @at(%i: index) -> f32 {{
      %table = arith.constant dense<"0x{values.tobytes().hex()}"> : {kind}
      %x = tensor.extract %table[%i] : {kind}
      return %x : f32
    }}"""


def test_a_second_process_compiles_nothing(cache: Path) -> None:
    first, before = command(*RUN).stdout, entries()
    assert (command(*RUN).stdout, entries()) == (first, before) and len(before) == 1
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache.parent, cache, *before)] == [0o700, 0o700, 0o600]


def test_no_entry_serves_another_program_or_option() -> None:
    changes = [{}, {"threads": 2}, {"fp": "strict"}, {"schedule": "naive"}, {"check_bounds": False}]
    for count, change in enumerate(changes, 1):
        assert sair.compile(SCALE, **{"threads": 1} | change)(X)[5] == 10
        assert len(entries()) == count
    assert sair.compile(SCALE.replace("2 *", "3 *"), threads=1)(X)[5] == 15
    for size in 3, 3000:
        sair.compile(SCALE.replace("64", "n"), threads=1, sizes={"n": size})
    assert len(entries()) == len(changes) + 3


@pytest.mark.parametrize("count", [8, 4096], ids=["in_the_code", "apart"])
def test_no_entry_serves_other_weights(count: int) -> None:
    values = np.arange(count, dtype=np.float32)
    assert sair.compile(table(values))(count - 1) == count - 1
    values[-1] = -1
    assert sair.compile(table(values))(count - 1) == -1
    assert len(entries()) == 2


def test_weights_that_differ_only_in_signs_have_different_entries() -> None:
    values = np.arange(4096, dtype=np.float32)
    assert sair.compile(table(values))(16) == 16
    values[[1, 16, 17]] *= -1
    assert sair.compile(table(values))(16) == -16
    assert len(entries()) == 2


def test_the_code_of_an_entry_does_not_serve_a_group() -> None:
    group = "func.func private @group() attributes {sair.group} { return }"
    sair.compile(group, entry="group")()
    before = len(entries())
    sair.compile(f"{group}\nfunc.func @main() {{ call @group() : () -> ()\nreturn }}")()
    assert len(entries()) == before + 2


def test_a_fault_has_the_line_of_its_own_text() -> None:
    for blank_lines in range(2):
        with pytest.raises(sair.Error, match=f"<text>:{3 + blank_lines}:"):
            sair.compile("\n" * blank_lines + table(X))(64)


@pytest.mark.skipif(os.uname().machine != "x86_64" or "SAIR_PRELOAD" in os.environ, reason="needs plain x86-64 code")
def test_no_entry_serves_another_processor() -> None:
    outputs = {execute("qemu-x86_64", "-cpu", cpu, COMMAND, *RUN).stdout for cpu in ("Haswell", "Nehalem")}
    assert len(outputs) == 1 and len(entries()) == 2


def test_no_entry_serves_another_build(scratch: Path) -> None:
    library = Path(shutil.copy(BUILD / "lib/libsair.so.1", scratch))
    with library.open("r+b") as file:
        file.seek(file.read(4096).index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12)  # Where the linker put the build's hash.
        file.write(b"next")
    command(*RUN)
    command(*RUN, env=os.environ | {"LD_LIBRARY_PATH": str(scratch)})
    library.unlink()
    assert len(entries()) == 2


def test_a_damaged_entry_is_replaced() -> None:
    sair.compile(SCALE.replace("2 *", "3 *"))
    (other,) = entries()
    sair.compile(SCALE)
    (entry,) = entries().keys() - {other}
    whole = entry.read_bytes()
    for damaged in b"", whole[:-1], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:], other.read_bytes():
        entry.write_bytes(damaged)
        assert sair.compile(SCALE)(X)[5] == 10
        assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(cache: Path) -> None:
    command(*RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    for bucket in range(32):
        (cache / f"{bucket:02x}").write_text("in the way")
    assert sair.compile(SCALE)(X)[5] == 10
    command(*RUN, env=os.environ | {"SAIR_CACHE": "scale.ix/no/folder"})
    assert not entries()


def test_a_folder_that_others_can_write_is_not_used(cache: Path) -> None:
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    sair.compile(SCALE)
    assert not entries()


def test_the_least_recently_used_entries_make_room(cache: Path) -> None:
    for bucket in range(32):
        (cache / f"{bucket:02x}").mkdir(parents=True, mode=0o700)
        for age, name in enumerate(["newer", "older"], 1):
            with (cache / f"{bucket:02x}" / name).open("wb") as file:
                file.truncate(4 << 20)
            os.utime(file.name, (1000 - age, 1000 - age))
    cache.chmod(0o700)
    before = entries().keys()
    sair.compile(SCALE)
    (added,) = entries().keys() - before
    assert before - entries().keys() == {added.with_name("older")}


def test_processes_may_share_it() -> None:
    runs = [subprocess.Popen([COMMAND, *RUN], stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert {run.communicate()[0] for run in runs} == {command(*RUN).stdout}
    assert len(entries()) == 1


def test_the_environment_chooses_the_folder(scratch: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(scratch / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch / "caches"))
    monkeypatch.setenv("SAIR_CACHE", "")
    for variable in "SAIR_CACHE", "XDG_CACHE_HOME", "HOME":
        sair.compile(SCALE)
        monkeypatch.delenv(variable)
    assert sorted(str(path.parents[2]) for path in entries()) == ["caches/sair", "home/.cache/sair"]
