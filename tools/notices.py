"""Gathers the copyright notices of the libraries inside a package, from the Debian packages that they came from.

    notices.py LINKER_INPUTS

prints the notices for the .deb. That file is the linker's own list of what went into libsair, so a library that is
newly linked in needs no entry anywhere. A library without a notice is an error.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

COMMON_LICENSES = Path("/usr/share/common-licenses")
# Every program that a C compiler links holds start-up code from these, and their licences ask for no notice of that.
TOOLCHAIN = re.compile(r"libc6-dev|libgcc-\d+-dev")


def owners(libraries: Iterable[Path]) -> dict[str, list[str]]:
    """The libraries' names, by the package that installed them."""
    paths = sorted(str(library.resolve()) for library in libraries)
    # dpkg knows /usr/lib/x either so or as /lib/x, which is the same file. It fails for the name that it does not know.
    search = ["dpkg-query", "--search", *paths, *(path.removeprefix("/usr") for path in paths)]
    lines = subprocess.run(search, capture_output=True, text=True, check=False).stdout.splitlines()
    owner_of = {Path(path).resolve(): package for package, _, path in (line.partition(": ") for line in lines)}
    found = defaultdict(list)
    for path in map(Path, paths):
        if path not in owner_of:
            sys.exit(f"notices: no Debian package owns {path}, so its notice is unknown")
        if not TOOLCHAIN.fullmatch(owner_of[path].partition(":")[0]):
            found[owner_of[path]].append(path.name)
    return dict(sorted(found.items()))


def static_libraries(linker_inputs: Path) -> set[Path]:
    """The archives that went into the library, without the project's own, whose paths are relative."""
    return set(map(Path, re.findall(r"(?<!\S)/\S+\.a(?![^\s:])", linker_inputs.read_text())))


def section(title: str, text: str) -> str:
    return f"\n{'=' * 79}\n{title}\n{'=' * 79}\n{text}"


def notice(package: str, libraries: list[str]) -> str:
    fields = "${Package} ${source:Package} ${source:Version}"
    name, source, version = subprocess.check_output(["dpkg-query", "-W", "-f", fields, package], text=True).split()
    title = [
        *(f"Library: {library}" for library in libraries),
        f"From Debian's package {name}. Source code: https://snapshot.debian.org/package/{source}/{version}/",
    ]
    return section("\n".join(title), Path("/usr/share/doc", name, "copyright").read_text())


def gather(libraries: Iterable[Path]) -> str:
    notices = (notice(package, names) for package, names in owners(libraries).items())
    return "This package of sair holds the libraries below, which come under their own terms.\n" + "".join(notices)


def cited_licenses(notices: str) -> str:
    """Debian's notices only point at the common licences, whose texts other systems do not have."""
    cited = set(re.findall(r"[\w-]+(?:\.\d+)?", " ".join(re.findall(rf"{COMMON_LICENSES}/(\S+)", notices))))
    paths = sorted({(COMMON_LICENSES / name).resolve() for name in cited})  # GPL is a link to the latest GPL.
    return "".join(section(str(path), path.read_text()) for path in paths)


if __name__ == "__main__":
    sys.stdout.write(gather(static_libraries(Path(sys.argv[1]))))
