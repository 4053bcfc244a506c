"""Each way of installing gives something that runs a kernel and a model, outside the checkout."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import BUILD, ROOT, execute

BUILD_SECONDS = 900
DOUBLE = "def double(x: i32) -> i32 {\n y = 2 * x\n return y\n}"
NEGATE = '<ir_version: 10, opset_import: ["" : 20]> negate (int32 x) => (int32 y) { y = Neg(x) }'
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
# All that the wheel may take from the system: a part of what manylinux allows.
SYSTEM_LIBRARIES = r"(ld-linux.*|lib(c|m|gcc_s|z))\.so\.\d"

pytestmark = [pytest.mark.installs, pytest.mark.usefixtures("scratch")]


def check_command(command: Path | str, environment: dict[str, str] | None = None) -> None:
    assert execute(command, "run", "-", "x=21", input=DOUBLE, env=environment).stdout == "result0: i32 = 42\n"
    onnx.save(onnx.parser.parse_model(NEGATE), "negate.onnx")
    execute(command, "run", "negate.onnx", "x=21", "--out", "y.npz", env=environment)
    assert np.load("y.npz")["y"] == -21


def check_pkg_config(environment: dict[str, str]) -> list[str]:
    """Builds and runs the example, and returns the flags for that."""
    flags = [*STRICT, *execute("pkg-config", "--cflags", "--libs", "sair", env=environment).stdout.split()]
    execute("cc", "-std=c99", ROOT / "examples/c/jit.c", *flags, env=environment)
    assert execute("./a.out").stdout == "6 15\n"
    return flags


def check_notices(notices: str, libraries: list[str]) -> None:
    """Each library heads a section that has a copyright in it."""
    sections = re.findall(r"^=+\n(Library: .*?)\n=+\n(.*?)(?=^=+\nLibrary: |\Z)", notices, re.MULTILINE | re.DOTALL)
    covered = "\n".join(title for title, text in sections if "copyright" in text.lower())
    assert libraries and [name for name in libraries if f"Library: {name}\n" not in covered] == []


def linked_archives(build: Path) -> list[str]:
    """The static libraries of others in libsair, by the command that links it."""
    link = execute("ninja", "-C", build, "-t", "commands", "-s", "lib/libsair.so.1").stdout
    return re.findall(r"[/:](lib(?!sair)[^/\s]+\.a)\s", link)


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
    flags = check_pkg_config(installed)
    execute("c++", "-xc++", "-", *flags, input="#include <sair.h>\nint main() { return !sair_version(); }")


def test_a_cmake_project_finds_the_package(installed: dict[str, str]) -> None:
    execute("cmake", "-S", shutil.copytree(ROOT / "examples", "examples") + "/c", "-B", "build", env=installed)
    execute("cmake", "--build", "build")
    assert execute("build/jit").stdout == "6 15\n"
    assert execute("build/ahead_of_time").stdout == "19 22\n43 50\n"


def test_the_debian_package_installs_runs_and_is_removed(scratch: Path) -> None:
    """dpkg gets a root of its own, which lists the system's packages that ours depends on, and a harmless ldconfig."""
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", timeout=BUILD_SECONDS)
    (package,), root = Path().glob("*.deb"), scratch / "root"
    depends = [each.split()[0] for each in execute("dpkg-deb", "--field", package, "Depends").stdout.split(",")]
    assert any(name.startswith("libzip") for name in depends)
    (root / "var/lib/dpkg").mkdir(parents=True)
    (root / "var/lib/dpkg/status").write_text(execute("dpkg-query", "--status", *depends).stdout)
    Path("ldconfig").write_text(f"#!/bin/sh\ntouch '{scratch}/ldconfig.ran'\n")
    Path("ldconfig").chmod(0o755)
    dpkg = ["env", f"PATH={scratch}:/usr/bin:/usr/sbin", "dpkg", f"--root={root}", f"--log={scratch}/dpkg.log"]
    dpkg += ["--force-not-root", "--force-script-chrootless", "--path-include=*"]
    execute(*dpkg, "--install", package)
    assert Path("ldconfig.ran").exists()

    usr = root / "usr"
    libraries = next(usr.rglob("libsair.so")).parent
    check_command(usr / "bin/sair")
    check_pkg_config(os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig"), "LD_RUN_PATH": str(libraries)})
    check_notices((usr / "share/doc/sair/copyright").read_text(), linked_archives(BUILD))
    for name in "man/man1/sair.1.gz", "bash-completion/completions/sair", "zsh/vendor-completions/_sair":
        assert (usr / "share" / name).stat().st_size

    execute(*dpkg, "--purge", "sair")
    assert not usr.exists()


def test_a_wheel_from_a_git_url_needs_nothing_else(sources: Path, scratch: Path) -> None:
    """`pip install URL` builds a wheel and installs it. With the two steps apart, one build tests both ways."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    unoptimized = "--config-settings=cmake.build-type=None"  # It builds in a third of the time.
    build_wheel = [sys.executable, "-B", ROOT / "tools/build_wheel.py", f"git+{sources.as_uri()}", "build", "dist"]
    execute(*build_wheel, unoptimized, timeout=BUILD_SECONDS)
    archives = linked_archives(scratch / "build")
    shutil.rmtree(sources)
    shutil.rmtree("build")
    (wheel,) = Path("dist").glob("sair-*-cp311-abi3-manylinux_2_34_*.whl")
    execute(sys.executable, "-m", "venv", "--without-pip", "fresh")
    pip = [sys.executable, "-m", "pip", "--python", "fresh/bin/python"]
    execute(*pip, "install", "--no-compile", wheel, env=environment, timeout=BUILD_SECONDS)

    check_command("fresh/bin/sair", environment)
    script = (
        "import numpy, sair; print(sair.einsum('i,i', [1, 2], [3, 4]), sair.compile('negate.onnx')(numpy.int32(21)))"
    )
    assert execute("fresh/bin/python", "-c", script, env=environment).stdout == "11 -21\n"
    assert Path("fresh/share/man/man1/sair.1").read_text() == execute("fresh/bin/sair", "--manual").stdout

    (packages,) = scratch.glob("fresh/lib/python*/site-packages")
    for binary in "sair/_native.abi3.so", "sair/bin/sair":
        needed = re.findall(r"=> (\S+)", execute("ldd", packages / binary).stdout)
        outside = [Path(path).name for path in needed if not path.startswith(str(packages))]
        assert [name for name in outside if not re.fullmatch(SYSTEM_LIBRARIES, name)] == []

    shared = [re.sub(r"-\w{8}\.", ".", path.name) for path in (packages / "sair.libs").iterdir()]
    assert any(name.startswith("libgmp.so") for name in shared), "the LGPL lets users replace it"
    notices = next(packages.glob("sair-*.dist-info/licenses/NOTICE")).read_text()
    check_notices(notices, shared + archives)
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices
