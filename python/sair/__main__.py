"""`python -m sair`, and the script that pip installs: both hand the process over to the executable in the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).with_name("bin") / "sair", ["sair", *sys.argv[1:]])


if __name__ == "__main__":
    main()
