"""Lets tests import the harness, and the Python package as it was built."""

import ctypes
import math
import os
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import BUILD, PRELOAD, execute

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")
os.environ["SAIR_CACHE"] = ""  # A test of the cache names a folder of its own.
# Tests run side by side, and the idle threads of OpenBLAS spin for long.
os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--update", action="store_true", help="rewrite the .out files of tests/rewrites")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Takes the sanitizers' sample by a hash, since every third case might always have the same parameter."""
    cases = defaultdict(list)
    for item in items:
        if PRELOAD and not item.get_closest_marker("unsampled"):
            cases[item.nodeid.partition("[")[0]].append(item)
    for group in cases.values():
        group.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
    spared = {item for group in cases.values() for item in group[math.ceil(len(group) / 3) :]}
    config.hook.pytest_deselected(items=list(spared))
    items[:] = [item for item in items if item not in spared]


@pytest.fixture(scope="session", autouse=bool(PRELOAD))
def sanitized_python() -> Iterator[None]:
    """Spares the commands that tests run what `sanitized` set for this process, and at the end looks for leaks here."""
    del os.environ["LD_PRELOAD"], os.environ["LSAN_OPTIONS"]
    yield
    assert not ctypes.CDLL(None)["__lsan_do_recoverable_leak_check"]()


@pytest.fixture
def scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Runs the test in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """The environment of a user who has installed the build, and then moved it."""
    staged, prefix = tmp_path_factory.mktemp("staged"), tmp_path_factory.mktemp("moved")
    execute("cmake", "--install", BUILD, "--prefix", staged)
    staged.rename(prefix)
    libraries = next(prefix.rglob("libsair.so")).parent
    return os.environ | {
        "PATH": os.pathsep.join([str(prefix / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "CMAKE_PREFIX_PATH": str(prefix),
        "LD_RUN_PATH": str(libraries),
    }
