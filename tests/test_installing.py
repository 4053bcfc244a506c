"""Each way of installing gives something that runs a kernel, outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, execute

BUILD_SECONDS = 900
DOUBLE = "def double(x: i32) -> i32 {\n y = 2 * x\n return y\n}"

pytestmark = [pytest.mark.installs, pytest.mark.usefixtures("scratch")]


def check_command(command: Path | str, environment: dict[str, str] | None = None) -> None:
    assert execute(command, "run", "-", "x=21", input=DOUBLE, env=environment).stdout == "result0: i32 = 42\n"


def check_pip_installs(*requirement: object) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    execute(sys.executable, "-m", "venv", "--without-pip", "fresh")
    pip = [sys.executable, "-m", "pip", "--python", "fresh/bin/python"]
    execute(*pip, "install", "--no-compile", *requirement, env=environment, timeout=BUILD_SECONDS)
    script = "import sair; print(sair.einsum('i,i', [1, 2], [3, 4]))"
    assert execute("fresh/bin/python", "-c", script, env=environment).stdout == "11\n"
    check_command("fresh/bin/sair", environment)


@pytest.fixture
def sources(scratch: Path) -> Path:
    """A repository that holds the checkout as it is now, without what git ignores."""
    folder = scratch / "sources"
    ignored = shutil.ignore_patterns(".git", ".venv", ".cache", "build", "build-*", "dist")
    shutil.copytree(ROOT, folder, ignore=ignored)
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        execute("git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *words, cwd=folder)
    return folder


def test_the_library_exports_only_its_own_names() -> None:
    names = execute("nm", "--dynamic", "--defined-only", "--just-symbols", BUILD / "lib/libsair.so").stdout.split()
    header = (ROOT / "include/sair.h").read_text()
    assert names and all(name.startswith("sair_") and f"{name}(" in header for name in names)


def test_the_installed_command_runs(installed: dict[str, str]) -> None:
    check_command("sair", installed)


def test_pkg_config_serves_c_and_the_header_is_also_cpp(installed: dict[str, str]) -> None:
    flags = execute("pkg-config", "--cflags", "--libs", "sair", env=installed).stdout.split()
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    execute("cc", "-std=c99", *strict, ROOT / "examples/c/jit.c", *flags, env=installed)
    assert execute("./a.out").stdout == "6 15\n"
    execute("c++", *strict, "-xc++", "-", *flags, input="#include <sair.h>\nint main() { return !sair_version(); }")


def test_a_cmake_project_finds_the_package(installed: dict[str, str]) -> None:
    execute("cmake", "-S", shutil.copytree(ROOT / "examples", "examples") + "/c", "-B", "build", env=installed)
    execute("cmake", "--build", "build")
    assert execute("build/jit").stdout == "6 15\n"
    assert execute("build/ahead_of_time").stdout == "19 22\n43 50\n"


def test_the_debian_package_runs() -> None:
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", timeout=BUILD_SECONDS)
    (package,) = Path().glob("*.deb")
    assert "libzip" in execute("dpkg-deb", "--field", package, "Depends").stdout
    execute("dpkg-deb", "--extract", package, "root")
    check_command("root/usr/bin/sair")


def test_pip_builds_a_wheel_from_a_git_url_and_installs_it(sources: Path) -> None:
    """`pip install URL` is these two steps; apart, one build tests the wheel as a file too."""
    pip_wheel = [sys.executable, "-m", "pip", "wheel", "--no-deps"]
    unoptimized = "--config-settings=cmake.build-type=None"  # It builds in a third of the time.
    execute(*pip_wheel, unoptimized, f"git+{sources.as_uri()}", timeout=BUILD_SECONDS)
    shutil.rmtree(sources)
    (wheel,) = Path().glob("sair-*-cp311-abi3-*.whl")
    check_pip_installs(wheel)
