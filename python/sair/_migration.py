"""Brings the text of a pickle of the first format up to date.

In that format every subscript on the left of a statement was an index. Today a name that is in scope there means its
value, so an index that hides such a name is renamed:
    def f(A: f32[m, n], Y: f32[p]) { Y[m] = f32(m) }      becomes      … { Y[m_] = f32(m_) }
"""

import itertools
import re
from collections.abc import Iterator

_TOKEN = re.compile(r"//.*|\d\w*|\w+|\S|\n", re.ASCII)
_Token = re.Match[str]


def _statements(text: str) -> Iterator[list[_Token]]:
    """The tokens of each statement. The head of a function counts as a statement."""
    tokens: list[_Token] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([") - (token[0] in ")]")
        if token[0] not in "{}\n" and not token[0].startswith("//"):
            tokens.append(token)
        elif tokens and not depth and (tokens[0][0] != "def" or token[0] == "{"):
            yield tokens
            tokens = []


def _bare_indices(words: list[str]) -> Iterator[int]:
    """The places of the subscripts on the left that are a name alone."""
    depth = 0
    for place, word in enumerate(words[1:-1], 1):
        depth += (word in "([") - (word in ")]")
        if not depth:
            return
        if depth == 1 and words[place - 1] in "[," and words[place + 1] in ",]":
            yield place


def rename_hiding_indices(stored: bytes) -> bytes:
    text = stored.decode("utf-8-sig", errors="surrogateescape")
    taken = set(re.findall(r"\w+", text))
    in_scope: set[str] = set()
    renamed: dict[int, str] = {}  # The suffix to add, by the position at which a name ends.
    for number, tokens in enumerate(_statements(text)):
        words = [token[0] for token in tokens]
        if words[0] == "def":
            in_scope = {word for before, word in itertools.pairwise(words[2:]) if before != ":"}
        elif not number:
            return stored  # It is MLIR.
        elif words[0] != "return":
            for place in (place for place in _bare_indices(words) if words[place] in in_scope):
                suffix = "_"
                while words[place] + suffix in taken:
                    suffix += "_"
                for token, following in zip(tokens[place:], [*words[place + 1 :], "\n"], strict=True):
                    if token[0] == words[place] and following not in "([":  # Not an array or a function.
                        renamed[token.end()] = suffix
            in_scope.add(words[0])
    pieces = (character + renamed.get(end, "") for end, character in enumerate(text, 1))
    return "".join(pieces).encode(errors="surrogateescape") if renamed else stored
