"""Lets tests import the harness, and the Python package as it was built."""

import os
import sys

import pytest
from harness import BUILD

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--update", action="store_true", help="rewrite the .out files of tests/rewrites")
