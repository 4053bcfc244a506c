"""Builds the manylinux wheel, which needs nothing of a machine but glibc, libgcc and zlib.

    build_wheel.py SOURCE BUILD_FOLDER OUTPUT_FOLDER [OPTIONS FOR PIP]

SOURCE is what pip can build: a checkout, or a git URL. `auditwheel` copies the shared libraries that the wheel needs
into it, under names that no other package uses, and refuses a wheel that needs a newer system than its tag says. The
libraries stay separate files, so that a user can replace GMP, as the LGPL demands. Last, the wheel gets their notices.
"""

import os
import platform
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import notices

PLATFORM = f"manylinux_2_34_{platform.machine()}"
REPLACING = """
The shared libraries among them are separate files in sair.libs, changed only in the names by which they find each
other. You may replace one with your own build of that library, under the same file name.
"""


def run(module: str, *words: object) -> None:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])  # For the patchelf that pip installed.
    subprocess.run([sys.executable, "-m", module, *map(str, words)], env=os.environ | {"PATH": path}, check=True)


def only_entry(folder: Path, pattern: str = "*") -> Path:
    (entry,) = folder.glob(pattern)
    return entry


def originals(copies: Path, library: Path) -> list[Path]:
    """The system's files behind `auditwheel`'s copies, which have names like libgmp-1a2b3c4d.so.10.4.1."""
    paths = re.findall(r"=> (/\S+)", subprocess.check_output(["ldd", library], text=True))
    by_name = {path.name: path for path in (Path(path).resolve() for path in paths)}
    return [by_name[re.sub(r"-[0-9a-f]{8}\.", ".", copy.name)] for copy in copies.iterdir()]


def add_notices(tree: Path, build: Path) -> None:
    shared = originals(tree / "sair.libs", build / "lib/libsair.so")
    first_line, _, rest = notices.gather([*notices.static_libraries(build / "libsair.inputs"), *shared]).partition("\n")
    folder = only_entry(tree, "*.dist-info") / "licenses"
    folder.mkdir(exist_ok=True)
    (folder / "NOTICE").write_text(first_line + REPLACING + rest + notices.cited_licenses(rest))


def build_wheel(source: str, build: Path, output: Path, pip_options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plain, repaired, unpacked = (Path(scratch, name) for name in ("plain", "repaired", "unpacked"))
        settings = [f"--config-settings={each}" for each in (f"build-dir={build}", "cmake.define.SAIR_MANYLINUX=ON")]
        run("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", plain, *settings, *pip_options, source)
        uncompressed = ["--zip-compression-level", 0]  # It is packed again below.
        run("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", *uncompressed, "-w", repaired, only_entry(plain))
        run("wheel", "unpack", "--dest", unpacked, only_entry(repaired))
        add_notices(only_entry(unpacked), build)
        output.mkdir(parents=True, exist_ok=True)
        run("wheel", "pack", "--dest-dir", output, only_entry(unpacked))


if __name__ == "__main__":
    build_wheel(sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]), sys.argv[4:])
