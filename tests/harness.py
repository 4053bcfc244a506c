"""Where the build is, and how tests run the `sair` command."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SAIR_BUILD", ROOT / "build")).resolve()
COMMAND = BUILD / "bin" / "sair"
SECONDS = 120
# Set by `make sanitize`: the libraries that Python must load first, to be able to load a sanitized libsair.
PRELOAD = os.environ.get("SAIR_PRELOAD")
PYTHON = [ROOT / "tests/sanitized", sys.executable] if PRELOAD else [sys.executable]

Finished = subprocess.CompletedProcess[str]


def execute(*words: object, status: int = 0, **options: Any) -> Finished:
    """Runs any command, and fails the test unless it ends with `status`. The options go to `subprocess.run`."""
    __tracebackhide__ = True
    command = [str(word) for word in words]
    defaults: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": SECONDS}
    done = subprocess.run(command, text=True, errors="replace", check=False, **defaults | options)
    story = f"{subprocess.list2cmdline(command)}\nended with status {done.returncode}:\n{done.stdout}{done.stderr}"
    assert done.returncode == status, story
    # These end with status 1 too, and must not pass for a refusal.
    assert not any(sign in done.stderr for sign in ("internal error", "Sanitizer", "runtime error")), story
    return done


def sair(*words: object, status: int = 0, **options: Any) -> Finished:
    __tracebackhide__ = True
    return execute(COMMAND, *words, status=status, **options)
