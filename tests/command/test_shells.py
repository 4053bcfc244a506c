"""The manual page and the completions, as `man`, bash and zsh use them. The shells get a terminal and a Tab key."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import SECONDS, execute, sair

COMMANDS = ["run", "check", "compile", "opt", "bench", "explain", "tune"]
# What is typed before Tab, and the words that the command then gets.
COMPLETED = {
    "ex": "explain",
    "help tu": "help tune",
    "--compl": "--completion",
    "--completion z": "--completion zsh",
    "run ker": "run kernel.ix",
    "run kernel.ix A=arr": "run kernel.ix A=array.npy",
    "run kernel.ix --inputs arr": "run kernel.ix --inputs array.npy",
    "run kernel.ix --fp s": "run kernel.ix --fp strict",
    "run kernel.ix --engine=i": "run kernel.ix --engine=interpreter",
    "run kernel.ix --threads a": "run kernel.ix --threads all",
    "run kernel.ix --entry ker": "run kernel.ix --entry ker",
    "bench kernel.ix --js": "bench kernel.ix --json",
    "run kernel.ix --js": "run kernel.ix --js",
    "opt kernel.ix --canonicalize --canon": "opt kernel.ix --canonicalize --canonicalize",
}

pytestmark = pytest.mark.usefixtures("scratch")


def options_of(command: str) -> set[str]:
    return set(re.findall(r"^  (-[\w-]+)", sair(command, "--help").stdout, re.MULTILINE))


def type_into(shell: list[str], setup: str, environment: dict[str, str]) -> list[str]:
    """Types each line, Tab and Enter, where `sair` only shows its words. Keys are sent once the prompt is there."""
    terminal, device = pty.openpty()
    environment = environment | {"TERM": "dumb", "HOME": os.getcwd(), "INPUTRC": os.devnull, "PS1": "ready> "}
    streams = {"stdin": device, "stdout": device, "stderr": device}

    def read_until(pattern: str) -> re.Match[str]:
        shown = ""
        while not (match := re.search(pattern, shown, re.DOTALL)):
            assert select.select([terminal], [], [], SECONDS)[0], shown
            shown += os.read(terminal, 4096).decode(errors="replace")
        return match

    def enter(keys: str) -> str:
        os.write(terminal, f"{keys}\n".encode())
        return read_until(r"<<([^$]*?)>>.*ready> ")[1]

    with subprocess.Popen(["setsid", "--ctty", *shell], env=environment, **streams) as process:
        try:
            read_until("ready> ")
            enter(setup + '; sair() { echo "<<$*>>"; }; sair')
            return [enter(f"sair {line}\t") for line in COMPLETED]
        finally:
            process.kill()
            os.close(terminal)
            os.close(device)


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", "source $CMAKE_PREFIX_PATH/share/bash-completion/completions/sair"),
        ("zsh -f", "fpath+=$CMAKE_PREFIX_PATH/share/zsh/site-functions; autoload compinit; compinit -u -D"),
        ("zsh -f", "autoload compinit; compinit -u -D; source <(sair --completion zsh)"),
    ],
    ids=["bash", "zsh, installed", "zsh, sourced"],
)
def test_tab_completes(shell: str, setup: str, installed: dict[str, str]) -> None:
    Path("kernel.ix").touch()
    Path("array.npy").touch()
    assert dict(zip(COMPLETED, type_into(shell.split(), setup, installed))) == COMPLETED


def test_the_manual_is_found_beside_the_command_and_has_all_that_the_help_has(installed: dict[str, str]) -> None:
    environment = {"PATH": installed["PATH"], "MANWIDTH": "200", "LC_ALL": "C.UTF-8"}
    done = execute("man", "--warnings=w", "sair", env=environment)
    assert not done.stderr
    for command in COMMANDS:
        examples = sair(command, "--help").stdout.split("Examples:\n")[1].splitlines()
        assert all(example.strip() in done.stdout for example in examples)
        assert options_of(command) <= set(done.stdout.split())


@pytest.mark.parametrize("words", [["--completion"], ["--completion=fish"]])
def test_another_shell_is_refused(words: list[str]) -> None:
    assert "bash or zsh" in sair(*words, status=2).stderr
