"""The C source keeps the order that docs/architecture.md gives, so each part can be read without those after it."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

from harness import BUILD, ROOT, execute

# Each top folder, and the others that it may use.
MAY_USE = {
    "include": [],
    "sair": [],
    "frontend": ["sair"],
    "lowering": ["sair"],
    "embedded": ["sair"],
    "codegen": ["sair", "embedded", "llvm-c"],
    "runtime": ["sair", "embedded", "include", "llvm-c"],
    "api": ["sair", "frontend", "lowering", "embedded", "codegen", "runtime", "include"],
    "cli": ["include"],
    "python": ["include"],
}
SOURCES = {path.relative_to(ROOT): path.read_text() for top in MAY_USE for path in (ROOT / top).rglob("*.[ch]")}
INCLUDES = [
    (source, Path(header))
    for source, text in SOURCES.items()
    for header in re.findall(r'^#include (?:"|<(?=llvm))([^">]+)', text, re.MULTILINE)
]
CROSSINGS = [(source, header) for source, header in INCLUDES if header in SOURCES and header.parent != source.parent]


def documented_folders() -> list[Path]:
    """The names in the first column of the architecture's table of folders."""
    section = (ROOT / "docs/architecture.md").read_text().partition("## Folders")[2].partition("\n## ")[0]
    cells = re.findall(r"^\|([^|]*)\|", section, re.MULTILINE)
    return [Path(name) for cell in cells for name in re.findall(r"`([^`]+)`", cell)]


def test_top_folders_use_only_what_they_may() -> None:
    def may_use(top: str) -> list[str]:
        return [top, *MAY_USE[top]]

    assert not [(source, header) for source, header in INCLUDES if header.parts[0] not in may_use(source.parts[0])]


def test_folders_include_only_those_that_the_architecture_lists_before_them() -> None:
    order = documented_folders()
    assert {source.parent for source in SOURCES} <= set(order)
    assert all((ROOT / folder).is_dir() for folder in order)
    assert not [pair for pair in CROSSINGS if order.index(pair[0].parent) < order.index(pair[1].parent)]


def test_a_folder_has_one_header_for_outsiders() -> None:
    headers = defaultdict(set)
    for _, header in CROSSINGS:
        headers[header.parent].add(header.name)
    assert not {folder: names for folder, names in headers.items() if len(names) > 1}


def test_no_files_depend_on_each_other() -> None:
    objects = {path: Path(str(path).partition(".dir/")[2][:-2]) for path in (BUILD / "CMakeFiles").rglob("*.c.o")}
    objects = {path: source for path, source in objects.items() if source in SOURCES}
    homes, needs = {}, defaultdict(set)
    for line in execute("nm", "--print-file-name", "--extern-only", *objects).stdout.splitlines():
        source, (*_, kind, symbol) = objects[Path(line.rpartition(":")[0])], line.split()
        if kind == "U":
            needs[source].add(symbol)
        else:
            homes[symbol] = source
    # The one true recursion: a compilation computes its constants by compiling and calling a kernel.
    needs[Path("api/constants.c")] -= {"sair_kernel_compile", "sair_kernel_call", "sair_kernel_free"}
    uses = {source: {homes[symbol] for symbol in symbols if symbol in homes} for source, symbols in needs.items()}
    assert Path("sair/ir/op.c") in uses[Path("sair/dialects/builder.c")]
    TopologicalSorter(uses).prepare()  # Raises an error that names a cycle.


def test_a_type_name_means_one_thing() -> None:
    definition = re.compile(
        r"^(?:\} |typedef (?!struct \w+ \w+;).* |struct (?=\w+ \{))([A-Z]\w+)(?:;| \{)", re.MULTILINE
    )
    homes = defaultdict(set)
    for source, text in SOURCES.items():
        for name in definition.findall(text):
            homes[name].add(source)
    assert "Op" in homes
    assert not {name: sources for name, sources in homes.items() if len(sources) > 1}


def test_only_the_dialects_know_operands_by_number() -> None:
    by_number = re.compile(r"op_operand\([^;()]*, \d\)|operands\[\d\]\.value")
    knowing = {source.parent for source, text in SOURCES.items() if by_number.search(text)}
    assert knowing <= {Path("sair/ir"), Path("sair/dialects")}


def test_each_file_opens_with_its_job() -> None:
    assert not [source for source, text in SOURCES.items() if not text.startswith("//")]
