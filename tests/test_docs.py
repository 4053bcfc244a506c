"""Runs what the docs show. The blocks of one page run in order, in one folder that holds a copy of examples/.

console    each `$ ` line is run, and must print the lines after it, in which `...` stands for anything
sh         is run, and must succeed; unless it builds or installs, which tests/test_installing.py and CI do
python     is run, after the page's earlier Python; with `>>>`, as a doctest
any other  is saved as a file if its first line is a comment that holds only the file's name
"""

import doctest
import functools
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest
from harness import BUILD, ROOT, SECONDS, execute

INDEX = ROOT / "docs/README.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN_HERE = [page for page in PAGES if page.name != "pytorch.md"]  # That one runs in tests/torch.
SOURCE_FOLDERS = [
    *("api", "bench", "cli", "cmake", "codegen", "docs", "embedded", "examples"),
    *("frontend", "include", "lowering", "python", "runtime", "sair", "tests", "tools"),
]
BUILDS = r"^(make|pip|sudo|cmake|\.ci/|\.venv/)"


def name_of(page: Path) -> str:
    return str(page.relative_to(ROOT))


def run_console(block: str, environment: dict[str, str]) -> None:
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=environment,
            timeout=SECONDS,
            check=False,
        )
        story = f"$ {command}\n{done.stdout}"
        assert done.returncode == ("error: " in shown), story
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, done.stdout, flags), story


def run_python(block: str, names: dict[str, Any]) -> None:
    if not block.startswith(">>>"):
        exec(block, names)
        return
    examples = doctest.DocTestParser().get_doctest(block, names, "block", None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False).failed
    names.update(examples.globs)


@pytest.mark.parametrize("page", RUN_HERE, ids=name_of)
@pytest.mark.usefixtures("scratch")
def test_what_a_page_shows_works(page: Path, installed: dict[str, str]) -> None:
    shutil.copytree(ROOT / "examples", "examples")
    Path("build").mkdir()
    Path("build/bin").symlink_to(BUILD / "bin")
    names: dict[str, Any] = {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "console":
            run_console(block, installed)
        elif language == "sh" and not re.search(BUILDS, block, re.MULTILINE):
            execute("bash", "-e", "-o", "pipefail", "-c", block, env=installed)
        elif language == "python":
            run_python(block, names)
        elif name := re.match(r"(?://|#) ([\w-]+\.\w+)\n", block):
            Path(name[1]).write_text(block)


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links_of(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each relative link."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`.*?`", "", prose_of(page), flags=re.DOTALL))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in links]


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page: Path) -> None:
    for file, anchor in links_of(page):
        assert file.exists()
        assert not anchor or anchor in anchors_of(file), f"{file} has no such heading"


@functools.cache
def tails_of_sources() -> set[str]:
    """The path of each source file, with and without its leading folders."""
    files = [*ROOT.glob("*.*"), *(file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*.*"))]
    paths = [file.relative_to(ROOT).parts for file in files]
    return {"/".join(parts[first:]) for parts in paths for first in range(len(parts))}


def missing_files(text: str) -> set[str]:
    """A name in capitals, such as OUT.h, stands for the user's own file."""
    names = re.findall(r"(?<![\w./<*-])(?:[a-z_]\w*/)*[a-z_]\w*\.(?:c|h|py|cmake|md)\b(?![.(]\w)", text)
    return set(names) - tails_of_sources()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_page_names_only_files_that_exist(page: Path) -> None:
    prose = prose_of(page)
    assert not missing_files(prose)
    folders = re.findall(rf"`((?:{'|'.join(SOURCE_FOLDERS)})(?:/[a-z_]+)+)/?`", prose)
    assert not [folder for folder in folders if not (ROOT / folder).exists()]


@pytest.mark.parametrize("folder", [folder for folder in SOURCE_FOLDERS if folder != "examples"])
def test_comments_name_only_files_that_exist(folder: str) -> None:
    comments = {name_of(file): re.findall(r"// .*", file.read_text()) for file in (ROOT / folder).rglob("*.[ch]")}
    assert not [(file, name) for file, lines in comments.items() for name in missing_files("\n".join(lines))]


def test_a_name_of_a_missing_file_is_noticed() -> None:
    text = "`api/pipeline.c` and pipeline.h, but not `cli/pipeline.c` or nowhere.h. OUT.h"
    assert missing_files(text) == {"cli/pipeline.c", "nowhere.h"}


def test_the_index_lists_every_page() -> None:
    assert set(PAGES) - {file for file, _ in links_of(INDEX)} == {ROOT / "README.md", INDEX}
